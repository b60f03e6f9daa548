"""The shell of every HTML page: one file that runs no script and fetches nothing.

A page is a template in `templates/` that extends `base.html` and uses the macros of `macros.html`.
Everything passed to a template is escaped, so users' names stay text.
"""

import functools
import math
from typing import Any

import jinja2

from dpen_jax import __version__
from dpen_jax.core.files import PathLike, staged
from dpen_jax.core.frames_table import SIMULATED_NOTE

UNKNOWN = "–"


def write_page(path: PathLike, template: str, *, title: str, subtitle: str = "", **context: Any) -> None:
    """Renders `templates/<template>`; the file appears when it is complete."""
    page = _environment().get_template(template).render(title=title, subtitle=subtitle, **context)
    with staged(path) as draft:
        # File names that are not valid Unicode must not lose the page.
        draft.write_text(page, encoding="utf-8", errors="replace")


def number(value: float | None, decimals: int = 1, unit: str = "") -> str:
    """1234.56 as '1,234.6', with its unit; a dash for None and NaN. Also a template filter."""
    if value is None or math.isnan(value):
        return UNKNOWN
    space = "" if unit in ("", "°", "%") else "\u00a0"
    return f"{value:z,.{decimals}f}{space}{unit}"


def percent(fraction: float | None, decimals: int = 1) -> str:
    """0.256 as '25.6%'. Also a template filter."""
    return number(None if fraction is None else 100 * fraction, decimals, "%")


def clock(time_s: float | None, decimals: int = 1) -> str:
    """A time as a video player shows it: 83.25 as '1:23.2', 3723 as '1:02:03.0'. Also a template filter."""
    if time_s is None or math.isnan(time_s):
        return UNKNOWN
    minutes, seconds = divmod(round(abs(time_s), decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{'-' if time_s < 0 else ''}{start}:{seconds:0{decimals + 3 if decimals else 2}.{decimals}f}"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dpen_jax.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, clock=clock)
    environment.globals.update(version=__version__, UNKNOWN=UNKNOWN, SIMULATED_NOTE=SIMULATED_NOTE)
    return environment
