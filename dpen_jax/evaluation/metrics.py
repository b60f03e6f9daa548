"""The papers' measures, on arrays with one entry for each frame."""

import numpy as np


def error_px(points_px: np.ndarray, truths_px: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points_px - truths_px, axis=-1)


def pixels_to_degrees(lengths_px: np.ndarray, widths_px: np.ndarray, field_of_view_deg: float) -> np.ndarray:
    """The DPEN paper's conversion: every pixel spans the same angle, so 127° over 1280 px is 10.08 px a degree."""
    return lengths_px * field_of_view_deg / widths_px


def point_auc(points_px: np.ndarray, truths_px: np.ndarray, sizes_px: np.ndarray) -> np.ndarray:
    """Each frame's area under the ROC curve for a Gaussian map round the point, against all the scene's pixels.

    Such a map ranks pixels by their distance from the point, whatever its width. So the area is the share of the
    scene that lies further from the point than the truth does, and no map needs to be drawn.
    """
    radii = error_px(points_px, truths_px)
    (left, top), (right, bottom) = -points_px.T, (sizes_px - points_px).T
    nearer = (
        _disc_area_to_corner(right, bottom, radii)
        - _disc_area_to_corner(left, bottom, radii)
        - _disc_area_to_corner(right, top, radii)
        + _disc_area_to_corner(left, top, radii)
    )
    return np.clip(1 - nearer / sizes_px.prod(axis=-1), 0, 1)


def confusion_matrix(truths: np.ndarray, answers: np.ndarray, zone_count: int) -> np.ndarray:
    """Counts with a row for each true zone and a column for each answer. Answer -1, for none, has the last column."""
    counts = np.zeros((zone_count, zone_count + 1), np.int64)
    np.add.at(counts, (truths, answers), 1)
    return counts


def zone_accuracies(confusion: np.ndarray) -> np.ndarray:
    """The share of each true zone's frames that were answered rightly; NaN for a zone with no frames."""
    with np.errstate(invalid="ignore"):
        return np.diagonal(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=-1)


def macro_accuracy(confusion: np.ndarray) -> np.ndarray:
    """The mean accuracy of the zones that occur. Leading axes are kept."""
    return np.nanmean(zone_accuracies(confusion), axis=-1)


def micro_accuracy(confusion: np.ndarray) -> np.ndarray:
    """The share of all frames that were answered rightly. Leading axes are kept."""
    return np.trace(confusion, axis1=-2, axis2=-1) / confusion.sum(axis=(-2, -1))


def normalised_entropy(counts: np.ndarray) -> float:
    """0 when every answer is one zone, 1 when the answers are spread evenly over all the zones."""
    if not counts.any():
        return np.nan
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log(1 / shares) / np.log(max(len(counts), 2)))


def _disc_area_to_corner(x: np.ndarray, y: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The signed area that a disc round the origin shares with the rectangle from the origin to (x, y)."""
    radius = np.maximum(radius, 1e-9)
    # In radii. The rectangle's full height lies inside the disc up to `inside`; from there the arc bounds the area.
    width, height = np.minimum(np.abs(x) / radius, 1), np.minimum(np.abs(y) / radius, 1)
    inside = np.minimum(width, np.sqrt(1 - height**2))
    return np.sign(x * y) * radius**2 * (inside * height + _area_under_arc(width) - _area_under_arc(inside))


def _area_under_arc(x: np.ndarray) -> np.ndarray:
    return (x * np.sqrt(1 - x**2) + np.arcsin(x)) / 2
