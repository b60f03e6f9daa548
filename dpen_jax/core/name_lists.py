"""Counts and lists of names, as a message words them."""

from collections.abc import Sequence


def some_of(names: Sequence[str], shown: int) -> str:
    """'a, b and 5 more'."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def counted(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
