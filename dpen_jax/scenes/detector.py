"""Finds vehicles, people, lights and signs in a scene image."""

import numpy as np

from dpen_jax.core.sheets import canonical
from dpen_jax.scenes.hub import load_vision_model, run_vision_model
from dpen_jax.scenes.objects import SceneObject

DEFAULT_DETECTOR = "facebook/detr-resnet-50"


class ObjectDetector:
    """Any object detection model of transformers, by hub name or folder. Needs the "scenes" extra."""

    def __init__(self, model_name: str = DEFAULT_DETECTOR, min_score: float = 0.7) -> None:
        self._processor, self._model = load_vision_model(model_name, "AutoModelForObjectDetection", "object detection")
        self._min_score = min_score

    def detect(self, image: np.ndarray) -> list[SceneObject]:
        """The objects in an RGB image, surest first."""
        height, width = image.shape[:2]
        outputs = run_vision_model(self._processor, self._model, image)
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=self._min_score, target_sizes=[(height, width)]
        )
        boxes_px = np.clip(found["boxes"].cpu().numpy(), 0, [width, height, width, height]).tolist()
        objects = [
            SceneObject(canonical(self._model.config.id2label[label]), tuple(box_px), score)
            for label, box_px, score in zip(found["labels"].tolist(), boxes_px, found["scores"].tolist(), strict=True)
        ]
        return sorted(objects, key=lambda found_object: -found_object.score)
