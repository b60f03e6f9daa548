"""The views that networks see, cut the same way for records and for prediction."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from dpen_jax.faces.face import Face

# (x0, y0, x1, y1) as fractions of the face camera's frame, so that sessions may differ in resolution.
Window = tuple[float, float, float, float]
WHOLE_FRAME: Window = (0.0, 0.0, 1.0, 1.0)

FACE_VIEWS = frozenset({"face", "upper_face", "face_context", "left_eye", "right_eye"})
_STORED_SIZES = {"left_eye": 96, "right_eye": 96, "surround_625": 625}
_EYE_WIDTHS = 1.5
_CONTEXT_MARGIN = 0.35
_SURROUND_MARGIN = 0.2
# The mesh's box runs from mid-forehead to chin, and the window is tight round the training faces.
_COVERED_SHARE = 0.7


def stored_size(view: str) -> int:
    """The side, in pixels, at which records hold a view."""
    return _STORED_SIZES.get(view, 224)


def cut_views(
    views: Iterable[str],
    face_image: np.ndarray | None,
    scene_image: np.ndarray | None,
    face: Face | None,
    window: Window,
) -> dict[str, np.ndarray]:
    """Each view at its stored size. One whose face or scene is missing is black."""
    cuts = {}
    for view in views:
        size = stored_size(view)
        source = scene_image if view == "scene" else face_image
        if source is None or (face is None and view in FACE_VIEWS):
            cuts[view] = np.zeros((size, size, 3), np.uint8)
        else:
            cuts[view] = _cut(source, _box_px(view, source, face, window), size)
    return cuts


def resize_views(cuts: Mapping[str, np.ndarray], sizes: Mapping[str, int]) -> dict[str, np.ndarray]:
    return {view: _resize(cuts[view], size) for view, size in sizes.items()}


def window_around(faces: Iterable[tuple[Face, tuple[int, int]]]) -> Window:
    """The smallest window that holds every face, each given with its frame's (width, height)."""
    boxes = np.array([_box_in_frame(face, frame_size) for face, frame_size in faces])
    if not len(boxes):
        return WHOLE_FRAME
    (x0, y0), (x1, y1) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    return x0, y0, x1, y1


def covers(window: Window, face: Face, frame_size: tuple[int, int]) -> bool:
    """Whether enough of the face lies in the window for a model trained on that window."""
    box = _box_in_frame(face, frame_size)
    shared = np.minimum(box[2:], window[2:]) - np.maximum(box[:2], window[:2])
    return bool(shared.clip(0).prod() >= _COVERED_SHARE * (box[2:] - box[:2]).prod())


def surround(window: Window) -> Window:
    x0, y0, x1, y1 = _grow(np.array(window), _SURROUND_MARGIN).clip(0, 1).tolist()
    return x0, y0, x1, y1


def _box_in_frame(face: Face, frame_size: tuple[int, int]) -> np.ndarray:
    return (np.asarray(face.box_px, float) / np.tile(frame_size, 2)).clip(0, 1)


def _box_px(view: str, image: np.ndarray, face: Face | None, window: Window) -> np.ndarray:
    if face is None or view not in FACE_VIEWS:
        fixed = surround(window) if view.startswith("surround") else window if view == "face_window" else WHOLE_FRAME
        return np.array(fixed) * np.tile(image.shape[1::-1], 2)
    if view.endswith("_eye"):
        corners = face.left_eye_corners_px if view == "left_eye" else face.right_eye_corners_px
        return _square(corners.mean(axis=0), _EYE_WIDTHS * float(np.linalg.norm(corners[0] - corners[1])))
    box = np.asarray(face.box_px, float)
    if view == "upper_face":
        return np.array([box[0], box[1], box[2], (box[1] + box[3]) / 2])
    square = _square((box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max())
    return _grow(square, _CONTEXT_MARGIN) if view == "face_context" else square


def _square(centre: np.ndarray, side: float) -> np.ndarray:
    return np.concatenate([centre - side / 2, centre + side / 2])


def _grow(box: np.ndarray, margin: float) -> np.ndarray:
    extent = margin * (box[2:] - box[:2])
    return box + np.concatenate([-extent, extent])


def _cut(image: np.ndarray, box: np.ndarray, size: int) -> np.ndarray:
    """The box as a square picture, black beyond the image's edge."""
    scale = (box[2:] - box[:2]).clip(1) / size
    x0, y0, x1, y1 = box.round().astype(int)
    if scale.max() > 1.5 and min(x0, y0) >= 0 and x1 <= image.shape[1] and y1 <= image.shape[0] and scale.min() > 0.1:
        return _resize(image[y0:y1, x0:x1], size)
    # Small crops are placed to a fraction of a pixel: a degree of gaze moves the iris by less than one.
    oversampling = int(np.clip(round(scale.max()), 1, 4))
    scale /= oversampling
    to_image = np.column_stack([np.diag(scale), box[:2] + scale / 2 - 0.5])
    side = size * oversampling
    return _resize(cv2.warpAffine(image, to_image, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP), size)


def _resize(image: np.ndarray, size: int) -> np.ndarray:
    """Shrinks in steps of at most two, where bilinear sampling skips no pixel. INTER_AREA is several times slower."""
    while image.shape[:2] != (size, size):
        height, width = (max(size, -(-side // 2)) for side in image.shape[:2])
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return image
