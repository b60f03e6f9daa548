"""Fine alignment: where exactly the surroundings of the gaze point lie in the scene, and whether they do at all.

Sizes are in pixels of the scene as it is matched, where a degree covers about ten.
"""

import dataclasses

import cv2
import numpy as np

from dpen_jax.sources.glasses.view_matching import ViewMatch, flatten, project

# The small patch follows the object looked at; the large one keeps it from jumping to a look-alike.
_PATCH_RADII_PX = (8, 18)
_SEARCH_PX = 56
_FLOW_RADIUS_PX, _MAX_FLOW_PX = 24, 3
_FLATTEN_MARGIN_PX = 8
# Similarity given up at the edge of the search. Parallax is mostly sideways, so moving up or down costs more.
_DISTANCE_COST, _VERTICAL_COST = 0.2, 1.5
# The variance that noise alone leaves in a flattened patch.
_NOISE = 60.0
_NEIGHBOURS = 5
_SKY_PERCENTILE = 95
_SAME_PIXELS = np.eye(3)


@dataclasses.dataclass(frozen=True)
class Place:
    """The best place for the gaze in the scene, and the evidence for it. Pairs are for the small and large patch."""

    point_px: np.ndarray
    # Near 1 only for matching detail.
    similarity: tuple[float, ...]
    # Near 1 also for two blank patches, such as asphalt.
    agreement: tuple[float, ...]
    # The radius round the point that holds three of the places seen by both cameras.
    support_px: float
    # In grey levels of the scene, with the two exposures matched.
    brightness_difference: float
    # Brighter in both pictures than nearly all that they share, as only the sky is.
    is_sky: bool


def locate(glasses: np.ndarray, scene: np.ndarray, match: ViewMatch, gaze_px: np.ndarray) -> Place:
    """Starts from the parallax of the nearest matches, searches by correlation, and ends with dense flow."""
    coarse_px, neighbours_px = project(match.homography, gaze_px), project(match.homography, match.glasses_px)
    distances_px = np.linalg.norm(neighbours_px - coarse_px, axis=1)
    nearest = np.argsort(distances_px)[:_NEIGHBOURS]
    guess_px = coarse_px + np.median((match.scene_px - neighbours_px)[nearest], axis=0)

    radius = max(_PATCH_RADII_PX)
    template = _flat_patch(glasses, match.homography, coarse_px, _FLOW_RADIUS_PX)
    region = _flat_patch(scene, _SAME_PIXELS, guess_px, radius + _SEARCH_PX)
    maps = np.array([_compare(_middle(template, r), _middle(region, r + _SEARCH_PX)) for r in _PATCH_RADII_PX])
    down, right = np.ogrid[-_SEARCH_PX : _SEARCH_PX + 1, -_SEARCH_PX : _SEARCH_PX + 1]
    scores = maps[:, 0].mean(axis=0) - _DISTANCE_COST * np.hypot(right, _VERTICAL_COST * down) / _SEARCH_PX
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    point_px = guess_px + np.subtract((column, row), _SEARCH_PX)
    flow_px = _flow_at_middle(template, _flat_patch(scene, _SAME_PIXELS, point_px, _FLOW_RADIUS_PX))
    # A longer flow has slid off a small object onto its background.
    point_px += flow_px * (np.linalg.norm(flow_px) <= _MAX_FLOW_PX)

    similarity, agreement = maps[:, :, row, column].T.tolist()
    brightness = _compare_brightness(glasses, scene, match, gaze_px, point_px)
    return Place(point_px, tuple(similarity), tuple(agreement), float(distances_px[nearest[2]]), *brightness)


def _flat_patch(grey: np.ndarray, to_scene: np.ndarray, centre_px: np.ndarray, radius_px: int) -> np.ndarray:
    """The picture round a place in the scene, in the scene's geometry."""
    reach = radius_px + _FLATTEN_MARGIN_PX
    to_patch = np.array([[1, 0, reach - centre_px[0]], [0, 1, reach - centre_px[1]], [0, 0, 1]]) @ to_scene
    patch = cv2.warpPerspective(grey, to_patch, (2 * reach + 1,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return _middle(flatten(patch), radius_px)


def _middle(patch: np.ndarray, radius_px: int) -> np.ndarray:
    span = slice(len(patch) // 2 - radius_px, len(patch) // 2 + radius_px + 1)
    return np.ascontiguousarray(patch[span, span])


def _compare(template: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Place.similarity` and `Place.agreement` for every position of the template in the region."""
    template, region = template.astype(np.float32) - 128, region.astype(np.float32) - 128
    shared = cv2.matchTemplate(region, template, cv2.TM_CCORR) / template.size
    own = float(np.square(template).mean()) + _NOISE
    theirs = _middle(cv2.blur(np.square(region), template.shape), _SEARCH_PX) + _NOISE
    return shared / np.sqrt(own * theirs), 2 * (shared + _NOISE) / (own + theirs)


def _flow_at_middle(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    flow.setPatchSize(12)
    flow.setPatchStride(6)
    flow.setVariationalRefinementIterations(2)
    return flow.calc(before, after, None)[_FLOW_RADIUS_PX, _FLOW_RADIUS_PX]  # type: ignore[call-overload]


def _compare_brightness(
    glasses: np.ndarray, scene: np.ndarray, match: ViewMatch, gaze_px: np.ndarray, point_px: np.ndarray
) -> tuple[float, bool]:
    *seen, at_gaze = _brightness(glasses, np.vstack([match.glasses_px, gaze_px]))
    *shown, at_point = _brightness(scene, np.vstack([match.scene_px, point_px]))
    gain = np.std(shown) / (np.std(seen) + 1)
    expected = np.clip(np.mean(shown) + gain * (at_gaze - np.mean(seen)), 0, 255)
    is_sky = at_gaze >= np.percentile(seen, _SKY_PERCENTILE) and at_point >= np.percentile(shown, _SKY_PERCENTILE)
    return float(abs(expected - at_point)), bool(is_sky)


def _brightness(grey: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    around = np.mgrid[-3:4:2, -3:4:2].reshape(2, -1).T
    samples_px = (points_px[:, None] + around).astype(np.float32)
    return cv2.remap(grey, samples_px[..., 0], samples_px[..., 1], cv2.INTER_LINEAR).mean(axis=1)
