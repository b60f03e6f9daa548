"""The one method behind every timing of a step or a call."""

import statistics
import time
from collections.abc import Callable
from typing import Any

_TIMINGS = 5
_WARM_UP_CALLS = 3


def time_calls(name: str, run: Callable[[int], None], count: int, batch_size: int) -> dict[str, Any]:
    """The median of five timings of `run(count)`, which makes that many calls and waits for them."""

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        run(calls)
        return time.perf_counter() - start

    warm_up_s = seconds(_WARM_UP_CALLS)
    each_s = statistics.median(seconds(count) / count for _ in range(_TIMINGS))
    return {
        name: round(1000 * each_s, 2),
        "batch": batch_size,
        "samples_per_s": round(batch_size / each_s, 1),
        "warm_up_s": round(warm_up_s, 1),
    }
