"""Flags of the form NAME=PATH, given several times."""

from collections.abc import Iterable
from pathlib import Path

from dpen_jax.core.errors import UserError


def named_paths(arguments: Iterable[str]) -> dict[str, str]:
    """Each path by its name. A path alone is named after its file."""
    paths: dict[str, str] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or Path(argument).exists():
            name, path = Path(argument).stem, argument
        if not name or not path or name in paths:
            raise UserError(f"{argument!r} needs a name of its own and a path. Write NAME=PATH.")
        paths[name] = path
    return paths
