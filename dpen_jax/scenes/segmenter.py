"""Gives every pixel of a scene image a class."""

import numpy as np

from dpen_jax.core.sheets import canonical
from dpen_jax.scenes.hub import load_vision_model, run_vision_model


class Segmenter:
    """Any semantic segmentation model of transformers, by hub name or folder. Needs the "scenes" extra."""

    def __init__(self, model_name: str) -> None:
        self._processor, self._model = load_vision_model(model_name, "AutoModelForSemanticSegmentation", "segmentation")
        self.classes = {number: canonical(name) for number, name in self._model.config.id2label.items()}

    def segment(self, image: np.ndarray) -> np.ndarray:
        """Class ids, as [height, width]."""
        outputs = run_vision_model(self._processor, self._model, image)
        (ids,) = self._processor.post_process_semantic_segmentation(outputs, target_sizes=[image.shape[:2]])
        return ids.cpu().numpy()
