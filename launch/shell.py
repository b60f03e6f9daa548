"""Runs the launchers' commands or, in a dry run, prints them."""

import dataclasses
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence

from dpen_jax.core.errors import UserError


class CommandFailedError(UserError):
    pass


@dataclasses.dataclass(frozen=True)
class Shell:
    """Commands are lists of words and never pass through a local shell. What a dry run prints can be pasted."""

    dry_run: bool = False

    def run(self, command: Sequence[str], stdin: str | None = None) -> None:
        if self.dry_run:
            print(shlex.join(command) + _here_document(stdin))
        else:
            _check(command, subprocess.run(_found(command), input=stdin, text=True))

    def read(self, command: Sequence[str], *, in_dry_run: str) -> str:
        """What the command prints."""
        if self.dry_run:
            self.run(command)
            return in_dry_run
        result = subprocess.run(_found(command), stdin=subprocess.DEVNULL, capture_output=True, text=True)
        _check(command, result)
        return result.stdout

    def sleep(self, seconds: float) -> None:
        if not self.dry_run:
            time.sleep(seconds)


def _found(command: Sequence[str]) -> Sequence[str]:
    if not shutil.which(command[0]):
        raise UserError(f"{command[0]} is not on PATH. Install it, or pass --dry_run to see the commands.")
    return command


def _check(command: Sequence[str], result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode:
        name = " ".join(word for word in command[:5] if not word.startswith("-"))
        reason = " ".join(result.stderr.split())[-400:] if result.stderr else "Its own message is above."
        raise CommandFailedError(f"`{name}` exited with {result.returncode}. {reason}")


def _here_document(text: str | None) -> str:
    if text is None:
        return ""
    end = "END"
    while end in text:
        end += "_"
    return f" <<'{end}'\n{text.rstrip()}\n{end}"
