"""What the user can tell about the camera that faces the driver."""

import dataclasses

import cv2
import numpy as np


@dataclasses.dataclass(frozen=True)
class FaceCamera:
    # The picture is flipped left to right, as selfie cameras often save it.
    mirrored: bool = False
    # Roughly where the driver's face is, in fractions of the saved picture's width and height.
    driver_at: tuple[float, float] | None = None

    def unmirrored(self, image: np.ndarray) -> np.ndarray:
        """Faces are found, and crops cut, in this picture."""
        return cv2.flip(image, 1) if self.mirrored else image

    @property
    def unmirrored_driver_at(self) -> tuple[float, float] | None:
        return (1 - self.driver_at[0], self.driver_at[1]) if self.driver_at and self.mirrored else self.driver_at
