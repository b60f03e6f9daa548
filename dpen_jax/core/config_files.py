"""Loads a config file, by path or by name, and applies overrides."""

import difflib
import functools
import re
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike

_PACKAGE = Path(__file__).parent.parent
# Inside the package once installed, beside it in a checkout.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def load_config(name_or_path: PathLike, overrides: Mapping[str, Any] | None = None) -> Config:
    """Runs a Python file's `get_config()`. "dpen" and "configs/dpen.py" both find the shipped config."""
    path = _find(Path(name_or_path))
    try:
        config = runpy.run_path(str(path)).get("get_config", lambda: None)()
    except pydantic.ValidationError as error:
        raise UserError(f"{path}: {_describe(error)}") from error
    if not isinstance(config, Config):
        raise UserError(f"{path} must define get_config(), returning a dpen_jax.core.config.Config.")
    return override(config, overrides or {})


def override(config: Config, overrides: Mapping[str, Any]) -> Config:
    """A copy with fields replaced by dotted name. Text is converted to the field's type."""
    config = config.model_copy(deep=True)
    fields = config.flat()
    if "train.epochs" in overrides:
        # The config's own steps would win, and the override would silently do nothing.
        overrides = {"train.steps": None, **overrides}
    for name, value in overrides.items():
        if name not in fields:
            close = difflib.get_close_matches(name, fields, n=1)
            raise UserError(f"the config has no field {name}." + (f" Did you mean {close[0]}?" if close else ""))
        if isinstance(value, str) and isinstance(fields[name], tuple):
            value = re.findall(r"[^\s,()\[\]]+", value)
        elif value in ("None", "none") and not isinstance(fields[name], str):
            value = None
        *sections, field = name.split(".")
        try:
            setattr(functools.reduce(getattr, sections, config), field, value)
        except pydantic.ValidationError as error:
            raise UserError(f"--config.{name}={value}: {error.errors()[0]['msg']}.") from error
    return config


def _find(path: Path) -> Path:
    if path.is_file():
        if path.suffix != ".py":
            raise UserError(f"{path} is not a config. A config is a Python file that defines get_config().")
        return path
    shipped = {file.stem: file for file in sorted(_SHIPPED.glob("[!_]*.py"))}
    if path.parent in (Path(), Path("configs")) and path.stem in shipped:
        return shipped[path.stem]
    raise UserError(f"no config {path}. Give a file, or one of: {', '.join(shipped)}.")


def _describe(error: pydantic.ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
