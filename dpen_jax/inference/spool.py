"""A list on disk, so that a long drive needs no more memory than a short one."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

_ITEMS_IN_BLOCK = 256


class Spool(Generic[Item]):
    """Items in a nameless temporary file, which no one else can write to. It can be read any number of times."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._block_starts: list[int] = []
        self._latest: list[Item] = []

    def extend(self, items: Iterable[Item]) -> None:
        self._latest += items
        if len(self._latest) >= _ITEMS_IN_BLOCK:
            self._block_starts.append(self._file.seek(0, 2))
            pickle.dump(self._latest, self._file)
            self._latest = []

    def __iter__(self) -> Iterator[Item]:
        for start in self._block_starts:
            self._file.seek(start)
            yield from pickle.load(self._file)
        yield from self._latest

    def close(self) -> None:
        self._file.close()
