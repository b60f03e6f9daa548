"""Progress bars that also suit log files."""

import sys
from collections.abc import Iterable
from typing import Any

import tqdm


def progress_bar(label: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm.tqdm:
    """A tqdm bar on stderr that redraws rarely when no one is watching."""
    return tqdm.tqdm(items, desc=label, mininterval=0.2 if sys.stderr.isatty() else 10, dynamic_ncols=True, **options)
