"""One frame of the overlay video: the road with the point of gaze, the driver, the zone and any alert."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dpen_jax.core.track import Status, TrackRow

_MIN_SIDE_PX, _MAX_SIDE_PX = 640, 1280
# The driver's picture fits in this share of the road's width and of its height.
_INSET_SHARE = 0.33
_LINE_HEIGHT_PX, _MARGIN_PX = 36, 12
_YELLOW, _RED, _WHITE, _BLACK, _DARK = (255, 214, 0), (190, 30, 30), (255, 255, 255), (0, 0, 0), (28, 28, 32)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_STATUS_TEXTS = {
    Status.NO_FACE: "no face",
    Status.NO_SCENE: "no road picture",
    Status.OUTSIDE_WINDOW: "face outside the model's window",
}


def draw_overlay(
    row: TrackRow,
    face_image: np.ndarray,
    scene_image: np.ndarray | None,
    scene_size_px: tuple[int, int] | None,
    alerts: Sequence[str] = (),
    mirrored: bool = False,
) -> np.ndarray:
    """With `scene_size_px` the road fills the frame (dark while `scene_image` is None); otherwise the driver does."""
    width, height = scene_size_px or (face_image.shape[1], face_image.shape[0])
    scale = min(max(max(width, height), _MIN_SIDE_PX), _MAX_SIDE_PX) / max(width, height)
    if scene_size_px is None:
        canvas = _driver(row, face_image, scale, mirrored)
    else:
        size = (round(width * scale), round(height * scale))
        canvas = _resized(np.full((1, 1, 3), _DARK, np.uint8) if scene_image is None else scene_image, size)
        inset_scale = _INSET_SHARE * min(size[0] / face_image.shape[1], size[1] / face_image.shape[0])
        inset = _driver(row, face_image, inset_scale, mirrored)
        canvas[-inset.shape[0] :, : inset.shape[1]] = inset
        _mark_point(canvas, row, scale)
    zone = (row.zone or "").replace("_", " ")
    state = ", ".join(filter(None, [zone, _STATUS_TEXTS.get(Status(row.status))])) or "unknown"
    _write_line(canvas, 0, f"{row.time_s or 0:.1f} s   {state}", _DARK)
    for line, alert in enumerate(alerts, start=1):
        _write_line(canvas, line, alert, _RED)
    return canvas


def _driver(row: TrackRow, image: np.ndarray, scale: float, mirrored: bool) -> np.ndarray:
    """The driver, with an arrow from each eye that shows how far the gaze is from forward."""
    picture = _resized(image, (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)))
    if row.left_eye_x_px is None:
        return picture
    eyes = scale * np.array([[row.left_eye_x_px, row.left_eye_y_px], [row.right_eye_x_px, row.right_eye_y_px]])
    apart_px = math.dist(*eyes)
    thickness = max(round(apart_px / 30), 1)
    for eye in eyes:
        cv2.circle(picture, _pixel(eye), max(round(apart_px / 4), 2), _YELLOW, thickness, cv2.LINE_AA)
        if row.yaw_deg is not None and row.pitch_deg is not None:
            # In a true picture the driver's right is on the left.
            direction = np.sin(np.radians([row.yaw_deg if mirrored else -row.yaw_deg, -row.pitch_deg]))
            tip = _pixel(eye + 2 * apart_px * direction)
            cv2.arrowedLine(picture, _pixel(eye), tip, _YELLOW, thickness, cv2.LINE_AA, tipLength=0.2)
    return picture


def _mark_point(canvas: np.ndarray, row: TrackRow, scale: float) -> None:
    if row.x_px is None or row.y_px is None:
        return
    centre = _pixel(scale * np.array([row.x_px, row.y_px]))
    # A dark rim keeps the marks visible against sky and lane paint.
    for colour, rim_px in ((_BLACK, 2), (_YELLOW, 0)):
        cv2.circle(canvas, centre, 6 + rim_px, colour, cv2.FILLED, cv2.LINE_AA)
        if row.radius_px:
            cv2.circle(canvas, centre, round(row.radius_px * scale), colour, 2 + rim_px, cv2.LINE_AA)


def _write_line(canvas: np.ndarray, line: int, text: str, background: tuple[int, int, int]) -> None:
    size = min(0.75, (canvas.shape[1] - 4 * _MARGIN_PX) / cv2.getTextSize(text, _FONT, 1, 1)[0][0])
    top, width = _MARGIN_PX + line * (_LINE_HEIGHT_PX + 4), cv2.getTextSize(text, _FONT, size, 1)[0][0]
    cv2.rectangle(canvas, (_MARGIN_PX, top, width + 2 * _MARGIN_PX, _LINE_HEIGHT_PX), background, cv2.FILLED)
    cv2.putText(canvas, text, (2 * _MARGIN_PX, top + _LINE_HEIGHT_PX * 7 // 10), _FONT, size, _WHITE, 1, cv2.LINE_AA)


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Always a copy. Halving first avoids aliasing, at a fraction of the cost of area averaging at an odd ratio."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)


def _pixel(point: np.ndarray) -> tuple[int, int]:
    return round(point[0]), round(point[1])
