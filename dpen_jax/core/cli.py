"""What every command shares: flag parsing, help, and errors without a traceback."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import flags

from dpen_jax.core.errors import UserError

_CONFIG_PREFIX = "--config."


def run(main: Callable[[], None], *, subcommands: Sequence[str] = ()) -> NoReturn:
    """Parses the flags, calls `main` and exits. `--help` shows the entry module's docstring and flags."""
    if {"--help", "-h"} & set(sys.argv):
        sys.stdout.write(f"{sys.modules['__main__'].__doc__}\n{flags.FLAGS.main_module_help()}\n")
        sys.exit(0)
    # Names from a user's table may hold characters that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Otherwise an installed TensorFlow is imported just to open files.
    os.environ.setdefault("EPATH_USE_TF", "0")
    _show_own_log_messages()
    # As on Ctrl-C, unfinished outputs are removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _parse_flags(subcommands)
        main()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except UnicodeEncodeError as error:
        if sys.getfilesystemencoding() == "utf-8":
            raise
        sys.exit(f"error: this locale cannot spell {error.object[:200]!a}. Set PYTHONUTF8=1 and run it again.")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)


def config_overrides() -> dict[str, str]:
    """The command line's `--config.a.b=v` arguments, as {"a.b": "v"}."""
    return _split_overrides(sys.argv)[0]


def subcommand() -> str | None:
    """The command line's first argument, unless it is a flag."""
    return next((word for word in sys.argv[1:2] if not word.startswith("-")), None)


def _parse_flags(subcommands: Sequence[str]) -> None:
    overrides, arguments = _split_overrides(sys.argv)
    if overrides and "config" not in flags.FLAGS:
        raise UserError(f"this command takes no {_CONFIG_PREFIX}{next(iter(overrides))}. See --help.")
    try:
        leftover = flags.FLAGS(arguments)[1:]
    except flags.Error as error:
        raise UserError(f"{error} (see --help)") from error
    if subcommand() in subcommands:
        leftover = leftover[1:]
    if leftover:
        choices = f" The first argument may be one of: {', '.join(subcommands)}." if subcommands else ""
        raise UserError(f"unexpected argument {leftover[0]!r}.{choices} See --help.")


def _split_overrides(argv: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    overrides, others = {}, []
    remaining = list(argv)
    while remaining:
        argument = remaining.pop(0)
        if not argument.startswith(_CONFIG_PREFIX):
            others.append(argument)
            continue
        field, equals, value = argument.removeprefix(_CONFIG_PREFIX).partition("=")
        if not equals:
            value = remaining.pop(0) if remaining and not remaining[0].startswith("--") else "true"
        overrides[field] = value
    return overrides, others


def _show_own_log_messages() -> None:
    for package in ("dpen_jax", "tfds_dpog", "launch"):
        logger = logging.getLogger(package)
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
