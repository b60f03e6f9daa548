"""The one reader and writer of delimited text: tables, tracks, recording lists and gaze exports."""

import array
import contextlib
import csv
import dataclasses
import functools
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableSequence, Sequence
from typing import Any

import numpy as np
from etils import epath

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, staged

MAX_BYTES = 2 * 2**30
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_MAX_HEADER_CHARACTERS = 2**16
_MAX_LINE_CHARACTERS = 2**20
_ROWS_IN_BLOCK = 256
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_FORMULA_STARTS = ("=", "+", "-", "@")
_ESCAPED_FORMULA_STARTS = tuple(f"'{start}" for start in _FORMULA_STARTS)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def canonical(name: str) -> str:
    """A header or label without regard to case, spaces or hyphens: ' Center Stack' is 'center_stack'."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name.strip().casefold()))


@dataclasses.dataclass(frozen=True)
class Sheet:
    """A file's cells by column. Column names are compared in their `canonical` form."""

    path: str
    delimiter: str
    lines: Sequence[int]
    cells: Mapping[str, Iterable[str]]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return canonical(column) in self.cells

    def error(self, row: int, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.lines[row]}: {problem}")

    def require_rows(self, *filled_columns: str) -> None:
        """Refuses a sheet with no rows, or with an empty cell in one of these columns."""
        if not len(self):
            raise UserError(f"{self.path} has a header but no rows.")
        for column in filled_columns:
            if "" in (cells := self.text(column)):
                raise self.error(cells.index(""), f"{column} is empty. Fill it in, or remove the row.")

    def require_pixels(self, values_px: np.ndarray, what: str, picture: str = "scene") -> None:
        """Refuses coordinates that were saved as fractions of the picture."""
        sizes = np.abs(values_px[np.isfinite(values_px)])
        if sizes.any() and np.mean(sizes <= 1.5) > 0.9:
            raise UserError(
                f"{self.path}: {what} lie in 0..1, but must be pixels. "
                f"Multiply them by the {picture}'s width and height."
            )

    def text(self, column: str, *, paths: bool = False) -> list[str]:
        """The column's cells, trimmed; all empty if the file has no such column.

        Accents are composed, so that a name pasted from a Mac's folder equals the typed one. `paths` keeps them as
        they are, since disks and buckets tell the two apart.
        """
        cells = self.cells.get(canonical(column), [""] * len(self))
        clean = {
            cell: _unescape((cell if paths else unicodedata.normalize("NFC", cell)).strip()) for cell in set(cells)
        }
        return [clean[cell] for cell in cells]

    def numbers(self, column: str) -> np.ndarray:
        """The column as float64, with NaN for empty cells. Reads decimal commas."""
        cells = self.cells.get(canonical(column), [""] * len(self))
        try:
            values = np.fromiter((float(cell) if cell else math.nan for cell in cells), np.float64, len(self))
        except ValueError:
            values = self._numbers_as_typed(column)
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), f"{column} is infinite. Give a number, or leave it empty.")
        return values

    def _numbers_as_typed(self, column: str) -> np.ndarray:
        cells = self.text(column)
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if with_comma and not self._comma_is_decimal(cells):
            raise self.error(
                with_comma[0],
                f"{column} is {cells[with_comma[0]]!r}, where the comma may mark decimals or thousands. "
                "Save the numbers with one kind of decimal mark and no thousands separator.",
            )
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if cell.casefold() not in _MISSING:
                try:
                    values[row] = float(cell.replace(",", ".").replace("−", "-"))
                except ValueError:
                    raise self.error(row, f"{column} is {cell!r}, which is not a plain number.") from None
        return values

    def _comma_is_decimal(self, cells: Sequence[str]) -> bool:
        if any("." in cell for cell in cells):
            return False
        # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
        return self.delimiter == ";" or any("," in c and not _THOUSANDS_OR_DECIMALS.fullmatch(c) for c in cells)


class _PackedCells:
    """A column in NUL-joined blocks. Millions of separate strings take four times the memory and twice the time."""

    def __init__(self) -> None:
        self._blocks: list[str] = []

    def extend(self, cells: Sequence[str]) -> None:
        self._blocks.append("\0".join(cells))
        if self._blocks[-1].count("\0") >= len(cells):
            raise csv.Error("it holds NUL characters")

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(block.split("\0") for block in self._blocks)


def read_sheet(path: PathLike, required: Collection[str], optional: Collection[str] | None = None) -> Sheet:
    """Reads UTF-8 delimited text. The header is the first line that names every `required` column.

    With `optional` given, only those columns and the required ones are kept.
    """
    with _open_text(path) as file:
        start = [file.readline(_MAX_HEADER_CHARACTERS) for _ in range(_LINES_ABOVE_HEADER)]
        header_index, delimiter, header = _find_header(str(path), start, required)
        wanted = set(header) if optional is None else {canonical(name) for name in (*required, *optional)}
        kept = [index for index, name in enumerate(header) if name and name in wanted]
        for index in kept:
            if header.count(header[index]) > 1:
                raise UserError(f"{path} has two columns named {header[index]}. Remove or rename one.")
        body = itertools.chain(filter(None, start[header_index + 1 :]), _bounded_lines(str(path), file))
        lines, cells = array.array("q"), {header[index]: _PackedCells() for index in kept}
        rows = _read_rows(str(path), body, delimiter, header, header_index + 1, lines)
        while columns := list(zip(*itertools.islice(rows, _ROWS_IN_BLOCK), strict=False)):
            for index in kept:
                cells[header[index]].extend(columns[index])
    return Sheet(str(path), delimiter, lines, cells)


@contextlib.contextmanager
def sheet_writer(path: PathLike, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Yields a function that writes one row. None and NaN become empty cells; the file appears when complete."""
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")

        def write_row(values: Iterable[Any]) -> None:
            writer.writerow(map(_format_cell, values))

        write_row(columns)
        yield write_row


@contextlib.contextmanager
def _open_text(path: PathLike) -> Iterator[io.TextIOWrapper]:
    source = epath.Path(path)
    if not source.exists() or source.is_dir():
        raise UserError(f"{path} is not a file. Check the path.")
    if source.stat().length > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES // 2**30} GiB, the limit for a table. Split it.")
    try:
        with source.open("rb") as raw:
            yield io.TextIOWrapper(raw, encoding="utf-8-sig", newline="")  # type: ignore[type-var]
    except UnicodeDecodeError as error:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise UserError(f"{path} is not a readable table: {error}. Look for an unclosed quote or damage.") from error


def _bounded_lines(path: str, file: io.TextIOWrapper) -> Iterator[str]:
    """A recorder that crashed may leave gigabytes without a line end, which must not be read into memory."""
    for line in iter(functools.partial(file.readline, _MAX_LINE_CHARACTERS), ""):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise UserError(f"{path} has a line of over a million characters, so it is damaged. Export it again.")
        yield line


def _find_header(path: str, start: Sequence[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    needed = {canonical(name) for name in required}
    candidates = [
        (index, delimiter, [canonical(cell) for cell in next(csv.reader([line], _dialect(delimiter)), [])])
        for index, line in enumerate(start)
        for delimiter in _DELIMITERS
        if line.strip()
    ]
    if not candidates:
        raise UserError(f"{path} is empty. It needs a header with {', '.join(required)}.")
    best = max(candidates, key=lambda candidate: len(needed & set(candidate[2])))
    missing = [name for name in required if canonical(name) not in best[2]]
    if missing:
        found = ", ".join(best[2])[:200]
        raise UserError(f"{path} has no column named {' or '.join(missing)}. Its header reads: {found}")
    return best


def _read_rows(
    path: str, body: Iterable[str], delimiter: str, header: list[str], offset: int, lines: MutableSequence[int]
) -> Iterator[list[str]]:
    """Yields the rows that hold data, and adds their line numbers to `lines`."""
    width = len(header)
    reader = csv.reader(body, _dialect(delimiter, checks_quotes=True))
    for cells in reader:
        if not any(map(str.strip, cells)):
            continue
        if len(cells) > width and any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {offset + reader.line_num}: {len(cells)} cells under a header of {width}. "
                f"Put quotes round values that contain {delimiter!r}."
            )
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        # Files joined end to end repeat their header.
        if cells[0][-1:].casefold() == header[0][-1:] and [canonical(c.lstrip("\ufeff")) for c in cells] == header:
            continue
        lines.append(offset + reader.line_num)
        yield cells


def _dialect(separator: str, checks_quotes: bool = False) -> type[csv.Dialect]:
    class Dialect(csv.excel):
        delimiter = separator
        skipinitialspace = True
        strict = checks_quotes

    return Dialect


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith(_ESCAPED_FORMULA_STARTS) else cell


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        # Spreadsheets would run such text as a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.6f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value)
