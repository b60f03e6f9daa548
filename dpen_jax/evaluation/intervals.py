"""95% confidence intervals from resampling whole sessions, since the frames of one session are not independent."""

from collections.abc import Callable

import numpy as np

# None with a single session, which says nothing about how sessions differ.
Interval = list[float] | None

_RESAMPLES = 2000
# With more frames than this, a resample's median is rounded up to the next of this many quantiles.
_MEDIAN_CANDIDATES = 2001


def times_drawn(count: int, stream: int = 0) -> np.ndarray:
    """[resamples, count]: how often each item is drawn. The same arguments give the same draws."""
    return np.random.default_rng(stream).multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(np.float64)


def middle_95(resampled: np.ndarray) -> list[float]:
    return np.nanquantile(resampled, [0.025, 0.975]).tolist()


def interval_of_totals(totals: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray]) -> Interval:
    """For a statistic of sums. `totals` is [sessions, ...], and `statistic` maps [resamples, ...] to [resamples]."""
    return middle_95(statistic(np.tensordot(times_drawn(len(totals)), totals, axes=1))) if len(totals) > 1 else None


def interval_of_mean(values: np.ndarray, sessions: np.ndarray) -> Interval:
    totals = np.array([[values[members].sum(), len(members)] for members in groups(sessions).values()])
    return interval_of_totals(totals, lambda sums: sums[:, 0] / sums[:, 1])


def interval_of_median(values: np.ndarray, sessions: np.ndarray) -> Interval:
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MEDIAN_CANDIDATES)).round().astype(int)
    candidates = np.sort(values)[ranks]
    at_or_below = [np.searchsorted(np.sort(values[rows]), candidates, "right") for rows in groups(sessions).values()]

    def median(counts: np.ndarray) -> np.ndarray:
        half = counts[:, -1:] / 2
        return (candidates[(counts >= half).argmax(axis=1)] + candidates[(counts > half).argmax(axis=1)]) / 2

    return interval_of_totals(np.array(at_or_below), median)


def groups(names: np.ndarray) -> dict[str, np.ndarray]:
    """The positions that hold each name, with the names in sorted order."""
    order = np.argsort(names, kind="stable")
    distinct, starts = np.unique(names[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))
