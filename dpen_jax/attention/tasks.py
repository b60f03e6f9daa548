"""Task intervals: when the driver was asked to do something, such as entering a destination."""

import dataclasses
import math
from collections.abc import Collection

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.sheets import read_sheet


@dataclasses.dataclass(frozen=True)
class Task:
    name: str
    start_s: float
    end_s: float
    session: str = ""


def read_tasks(path: PathLike, sessions: Collection[str]) -> list[Task]:
    """Reads start_s, end_s and optional task (or name). A track of several `sessions` needs session too."""
    sheet = read_sheet(path, required=("start_s", "end_s"), optional=("task", "name", "session"))
    if not len(sheet):
        raise UserError(f"{path} has a header but no tasks.")
    names = sheet.text("task" if "task" in sheet else "name")
    columns = zip(
        names, sheet.numbers("start_s").tolist(), sheet.numbers("end_s").tolist(), sheet.text("session"), strict=True
    )
    tasks = []
    for row, (name, start_s, end_s, session) in enumerate(columns):
        if math.isnan(start_s + end_s) or end_s <= start_s:
            raise sheet.error(row, "a task needs a start_s and a later end_s, on the track's clock.")
        if not session and len(sessions) == 1:
            (session,) = sessions
        if session not in sessions:
            known = ", ".join(map(repr, sessions))[:200]
            raise sheet.error(row, f"session is {session!r}. Name one of the track's sessions: {known}.")
        tasks.append(Task(name or f"task {row + 1}", start_s, end_s, session))
    return tasks
