"""What a camera does to a perfect picture: exposure, blur and noise, and how hard it compresses."""

import cv2
import numpy as np

from dpen_jax.simulator.geometry import Wander

_NOISE_MIDDLE = 128
# Each frame takes its noise from a random place in one longer run, since fresh noise costs more than rendering.
_NOISE_SLACK = 2**16


class Sensor:
    def __init__(self, rng: np.random.Generator, size_px: tuple[int, int], gains: tuple[float, float]) -> None:
        self._rng = rng
        self._gain = rng.uniform(*gains)
        self._gain_change = Wander(rng, 0.06, (4, 30))
        # The same lens blurs fewer pixels of a smaller picture, and a smaller picture averages noise away.
        scale = min(size_px[0] / 1280, 1)
        self._blur_px = rng.uniform(0.4, 1.0) * scale
        self._noise_level = rng.uniform(0.8, 3.5) * scale
        self.crf_change = int(rng.integers(-3, 4))
        self._noise = rng.binomial(64, 0.5, _NOISE_SLACK).astype(np.uint8) + (_NOISE_MIDDLE - 32)
        self._noise = np.resize(self._noise[:-15], 3 * size_px[0] * size_px[1] + _NOISE_SLACK)

    def expose(self, picture: np.ndarray, time_s: float) -> np.ndarray:
        blurred = cv2.GaussianBlur(picture, (3, 3), self._blur_px)
        start = self._rng.integers(_NOISE_SLACK)
        noise = self._noise[start : start + picture.size].reshape(picture.shape)
        gain, weight = self._gain * float(np.exp(self._gain_change(time_s))), self._noise_level / 4
        return cv2.addWeighted(blurred, gain, noise, weight, -weight * _NOISE_MIDDLE)
