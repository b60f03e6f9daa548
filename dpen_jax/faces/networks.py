"""Google's MediaPipe face networks (Apache-2.0), run with LiteRT on square windows of an image."""

import dataclasses
import functools
import math
import threading
from pathlib import Path

import cv2
import numpy as np

from dpen_jax.core.assets import WheelAssets

_ASSETS = WheelAssets(
    name="mediapipe",
    version="0.10.21",
    sha256="05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
    prefixes=(
        "mediapipe/modules/face_detection/face_detection_short_range.tflite",
        "mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite",
        "mediapipe/modules/face_landmark/face_landmark.tflite",
        "mediapipe/modules/iris_landmark/iris_landmark.tflite",
    ),
)
# Night and infrared pictures are brightened until their highlights reach this level.
_HIGHLIGHT = 160
_MAX_GAIN = 6

_per_thread = threading.local()


@dataclasses.dataclass(frozen=True, slots=True)
class Window:
    """A square of an image, turned clockwise by `angle_rad`. It may reach past the image's edges."""

    x_px: float
    y_px: float
    side_px: float
    angle_rad: float = 0.0
    mirrored: bool = False

    def to_image(self, size: int) -> np.ndarray:
        """The [2, 3] affine map to image pixels from a `size` x `size` picture of the window."""
        scale = self.side_px / size
        cos, sin = scale * math.cos(self.angle_rad), scale * math.sin(self.angle_rad)
        flip, half = -1 if self.mirrored else 1, size / 2
        return np.array(
            [
                [flip * cos, -sin, self.x_px - half * (flip * cos - sin)],
                [flip * sin, cos, self.y_px - half * (flip * sin + cos)],
            ]
        )


@dataclasses.dataclass(frozen=True)
class Network:
    file: str
    size: int
    # The input runs from this value (black) to 1 (white).
    black: float

    def run(self, image: np.ndarray, window: Window) -> list[np.ndarray]:
        """The network's outputs for one window. Each thread has its own interpreter."""
        interpreters = _per_thread.__dict__
        if self.file not in interpreters:
            interpreters[self.file] = _Interpreter(model_folder() / self.file)
        crop = self._crop(image, window)
        gain = min(max(_HIGHLIGHT / max(int(crop[::8, ::8].max()), 1), 1), _MAX_GAIN)
        scaled = cv2.addWeighted(crop, gain * (1 - self.black) / 255, crop, 0, self.black, dtype=cv2.CV_32F)
        return interpreters[self.file].run(scaled)

    def to_image(self, points: np.ndarray, window: Window) -> np.ndarray:
        """Takes [..., 2] points from the network's input pixels to the image's."""
        matrix = window.to_image(self.size)
        return points @ matrix[:, :2].T + matrix[:, 2]

    def _crop(self, image: np.ndarray, window: Window) -> np.ndarray:
        matrix = window.to_image(self.size)
        # OpenCV puts whole coordinates at the centres of pixels; the networks put them at the corners.
        matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
        return cv2.warpAffine(image, matrix, (self.size, self.size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


NEAR_DETECTOR = Network("face_detection/face_detection_short_range.tflite", 128, -1)
FAR_DETECTOR = Network("face_detection/face_detection_full_range_sparse.tflite", 192, -1)
MESH = Network("face_landmark/face_landmark.tflite", 192, 0)
IRIS = Network("iris_landmark/iris_landmark.tflite", 64, 0)


def load_networks() -> None:
    """The first use may download, and LiteRT prints a line. Call this before starting a progress bar."""
    NEAR_DETECTOR.run(np.zeros((1, 1, 3), np.uint8), Window(0, 0, 1))


@functools.cache
def model_folder() -> Path:
    return _ASSETS.folder() / "mediapipe" / "modules"


class _Interpreter:
    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._lite = Interpreter(str(path), num_threads=1)
        self._lite.allocate_tensors()
        self._input = self._lite.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._lite.get_output_details()]

    def run(self, picture: np.ndarray) -> list[np.ndarray]:
        self._lite.set_tensor(self._input, picture[None])
        self._lite.invoke()
        return [self._lite.get_tensor(index)[0] for index in self._outputs]
