"""From frames to a network's inputs. Needs no JAX."""

from collections.abc import Mapping, Sequence

import numpy as np
import pydantic

from dpen_jax.core.config import ModelConfig
from dpen_jax.faces import crops
from dpen_jax.faces.face import Face
from dpen_jax.faces.geometry_features import GEOMETRY_SIZE, geometry_features

Sample = dict[str, np.ndarray]


def stack_samples(samples: Sequence[Sample]) -> Sample:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}


class Preprocessing(pydantic.BaseModel):
    """Pictures stay uint8 RGB; each network normalises them itself."""

    view_sizes: dict[str, int]
    uses_geometry: bool = False
    face_window: crops.Window = crops.WHOLE_FRAME
    # The commonest size among the training scenes. Points are scaled to it when a scene's own size is unknown.
    scene_size_px: tuple[int, int] | None = None

    @classmethod
    def for_model(cls, config: ModelConfig) -> "Preprocessing":
        eyes = dict.fromkeys(("left_eye", "right_eye"), min(config.eye_size, config.image_size))
        if config.network == "dpen_plus":
            sizes = dict.fromkeys(["scene"] + ["face"] * ("face" in config.streams), config.image_size)
            sizes |= dict.fromkeys(eyes, config.eye_size) if "eyes" in config.streams else {}
            return cls(view_sizes=sizes, uses_geometry="geometry" in config.streams)
        if config.network == "dpen":
            views = ["frame"] * config.use_calibration + ["scene"] * (config.use_scene or config.use_calibration)
            return cls(view_sizes=dict.fromkeys([*views, "face_window"], config.image_size) | eyes)
        view: str = "frame" if config.input == "cropped" else config.input
        if view == "surround" and config.image_size > 1.05 * crops.stored_size(view):
            view = "surround_625"
        return cls(view_sizes={view: config.image_size})

    @property
    def needs_face(self) -> bool:
        return self.uses_geometry or not crops.FACE_VIEWS.isdisjoint(self.view_sizes)

    def sample(self, face_image: np.ndarray, scene_image: np.ndarray | None, face: Face | None) -> Sample:
        views = crops.cut_views(self.view_sizes, face_image, scene_image, face, self.face_window)
        return self.sample_from_views(views, face, (face_image.shape[1], face_image.shape[0]))

    def sample_from_views(
        self, views: Mapping[str, np.ndarray], face: Face | None, frame_size: tuple[int, int]
    ) -> Sample:
        """The second half of `sample`, for views that records already hold."""
        sample = crops.resize_views(views, self.view_sizes)
        if self.uses_geometry and face is not None:
            sample["geometry"] = geometry_features(face, frame_size)
        return sample

    def blank_sample(self) -> Sample:
        """Zeros with a sample's shapes and types."""
        sample = {view: np.zeros((size, size, 3), np.uint8) for view, size in self.view_sizes.items()}
        return sample | ({"geometry": np.zeros(GEOMETRY_SIZE, np.float32)} if self.uses_geometry else {})

    def covers(self, face: Face, frame_size: tuple[int, int]) -> bool:
        """False if the network looks through a fixed window and the face is not in it."""
        if "face_window" in self.view_sizes:
            return crops.covers(self.face_window, face, frame_size)
        if any(view.startswith("surround") for view in self.view_sizes):
            return crops.covers(crops.surround(self.face_window), face, frame_size)
        return True
