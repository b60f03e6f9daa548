"""Lists of names, kept short enough for a message."""

from collections.abc import Sequence


def some_of(names: Sequence[str], shown: int) -> str:
    """'a, b and 5 more'."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
