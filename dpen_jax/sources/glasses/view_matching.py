"""Coarse alignment: the homography that lays the glasses' view over the scene picture.

SIFT finds it from nothing, at some cost. While the pictures keep matching it is instead carried along with the
head's motion and corrected by tracking corners, which is ten times cheaper.
"""

import dataclasses

import cv2
import numpy as np

_SIFT_FEATURES = 1500
_SIFT_RATIO = 0.8
_MIN_SIFT_MATCHES = 6
_MIN_MATCHES = 14
# Loose, because parallax and the wide lens bend what a homography keeps straight.
_INLIER_PX = 10.0
_CORNERS = 160
_WINDOW = (15, 15)
# The mean difference, in grey levels of `flatten`, above which two tracked windows show different things.
_MAX_WINDOW_ERROR = 17.0
_SHORT_SEARCH = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05)
_HALVE = np.diag([0.5, 0.5, 1.0])


@dataclasses.dataclass(frozen=True)
class ViewMatch:
    """`homography` takes glasses pixels to scene pixels. The points are places seen in both, parallax included."""

    homography: np.ndarray
    glasses_px: np.ndarray
    scene_px: np.ndarray

    @property
    def magnification(self) -> float:
        """How many scene pixels a glasses pixel covers."""
        return float(np.sqrt(self.scene_px.var(axis=0).sum() / self.glasses_px.var(axis=0).sum()))


def find_view(glasses: np.ndarray, scene: np.ndarray) -> ViewMatch | None:
    """Matches two grey pictures with no prior guess."""
    sift = cv2.SIFT.create(_SIFT_FEATURES, contrastThreshold=0.02)
    (glasses_px, glasses_codes), (scene_px, scene_codes) = (_features(sift, grey) for grey in (glasses, scene))
    if min(len(glasses_px), len(scene_px)) < _MIN_MATCHES:
        return None
    candidates = cv2.BFMatcher().knnMatch(glasses_codes, scene_codes, k=2)
    # Several features that claim one place would pass as a homography that shrinks everything to a point.
    pairs = {best.trainIdx: best.queryIdx for best, rival in candidates if best.distance < _SIFT_RATIO * rival.distance}
    if len(pairs) < _MIN_SIFT_MATCHES:
        return None
    sources, targets = glasses_px[list(pairs.values())], scene_px[list(pairs)]
    for guess in (_fit_homography(sources, targets)[0], _fit_similarity(sources, targets, 2 * _INLIER_PX)[0]):
        if guess is not None and (match := follow_view(glasses, scene, guess)):
            return match
    return None


def follow_view(glasses: np.ndarray, scene: np.ndarray, guess: np.ndarray) -> ViewMatch | None:
    """Corrects a homography that is within some 30 scene pixels. None if the pictures do not bear it out."""
    small = cv2.pyrDown(scene)
    to_small, size = _HALVE @ guess @ np.linalg.inv(_HALVE), small.shape[::-1]
    warped = cv2.warpPerspective(cv2.pyrDown(glasses), to_small, size)
    covered = cv2.erode((warped > 0).astype(np.uint8), np.ones((7, 7), np.uint8))
    x, y, width, height = cv2.boundingRect(covered)
    if min(width, height) < 2 * _WINDOW[0]:
        return None
    region = np.s_[y : y + height, x : x + width]
    corners = cv2.goodFeaturesToTrack(small[region], _CORNERS, 0.01, 9, mask=covered[region])
    if corners is None:
        return None
    moved, good = _track(flatten(small[region]), flatten(warped[region]), corners, _MAX_WINDOW_ERROR, levels=2)
    scene_px, warped_px = (2 * (points[good, 0] + (x, y)) for points in (corners, moved))
    if len(scene_px) < _MIN_MATCHES:
        return None
    correction, agreeing = _fit_homography(warped_px, scene_px)
    # A homography fitted to a small cluster goes wild outside it.
    if correction is None or scene_px[agreeing].std(axis=0).min() < 0.04 * scene.shape[0]:
        correction, agreeing = _fit_similarity(warped_px, scene_px, _INLIER_PX)
    if correction is None or agreeing.sum() < max(_MIN_MATCHES, len(scene_px) / 3):
        return None
    return ViewMatch(correction @ guess, project(np.linalg.inv(guess), warped_px), scene_px)


def view_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The homography between two frames of the glasses: the head's turn, as the cabin and far things show it."""
    before, after = cv2.pyrDown(before), cv2.pyrDown(after)
    corners = cv2.goodFeaturesToTrack(before, 60, 0.005, before.shape[1] / 25)
    if corners is None:
        return None
    moved, good = _track(before, after, corners, max_error=20, levels=3)
    if good.sum() < _MIN_SIFT_MATCHES:
        return None
    return _fit_similarity(2 * corners[good, 0], 2 * moved[good, 0], 3.0)[0]


def scaled_grey(picture: np.ndarray, longest_px: int) -> tuple[np.ndarray, float]:
    """The picture in grey with its longer side at `longest_px`, and the factor by which it was scaled."""
    grey, scale = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), longest_px / max(picture.shape)
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=interpolation), scale


def flatten(grey: np.ndarray, radius_px: int = 7) -> np.ndarray:
    """The same local mean and contrast everywhere, so that two cameras' exposures no longer differ."""
    box = (2 * radius_px + 1,) * 2
    detail = cv2.subtract(grey, cv2.boxFilter(grey, cv2.CV_32F, box), dtype=cv2.CV_32F)
    contrast = cv2.blur(np.abs(detail), box) + 2
    return cv2.convertScaleAbs(np.maximum(detail / contrast, -3.5), alpha=36, beta=128)


def project(homography: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    """One point [2] or many [n, 2] through a homography."""
    mapped = points_px @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def _features(sift: cv2.SIFT, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # SIFT doubles the picture itself, so half the size loses little and takes a quarter of the time.
    keypoints, codes = sift.detectAndCompute(cv2.pyrDown(grey), None)
    return 2 * np.array([keypoint.pt for keypoint in keypoints], np.float32), codes


def _track(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray, max_error: float, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    moved, found, errors = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=_WINDOW, maxLevel=levels, criteria=_SHORT_SEARCH
    )
    return moved, (found[:, 0] == 1) & (errors[:, 0] < max_error)


def _fit_homography(sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    homography, inliers = cv2.findHomography(sources, targets, cv2.USAC_MAGSAC, _INLIER_PX, maxIters=1000)
    if homography is None or not abs(np.linalg.det(homography)) > 1e-6:
        return None, np.zeros(len(sources), bool)
    return homography, inliers[:, 0] == 1


def _fit_similarity(sources: np.ndarray, targets: np.ndarray, inlier_px: float) -> tuple[np.ndarray | None, np.ndarray]:
    affine, inliers = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=inlier_px)
    if affine is None or not np.linalg.det(affine[:, :2]) > 1e-3:
        return None, np.zeros(len(sources), bool)
    return np.vstack([affine, (0, 0, 1)]), inliers[:, 0] == 1
