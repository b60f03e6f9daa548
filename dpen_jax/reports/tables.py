"""Tables that are shown both on a page and in the terminal."""

import dataclasses
from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from dpen_jax.reports.page import UNKNOWN


@dataclasses.dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    # These first columns are set left, and the rest right.
    text_columns: int = 1

    def print(self) -> None:
        """As Markdown, unwrapped, so that it can be pasted."""
        columns = [Column(h, justify="left" if i < self.text_columns else "right") for i, h in enumerate(self.headers)]
        table = RichTable(*columns, box=box.MARKDOWN)
        for row in self.rows:
            table.add_row(*row)
        Console(width=1000, markup=False, emoji=False, highlight=False).print(table)


def interval(bounds: Sequence[float] | None, show: Callable[[float], str]) -> str:
    return f"{show(bounds[0])} to {show(bounds[1])}" if bounds else UNKNOWN
