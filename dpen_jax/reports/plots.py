"""Charts in the pages' style, and pictures as `data:` addresses for the `figure` macro.

with chart() as figure:
    figure.subplots().plot(x, y)
    address = chart_uri(figure)
"""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

INK, MUTED, RULE = "#1c2430", "#5d6878", "#dde2e9"
# Okabe and Ito's colours, which people with the common colour deficiencies can tell apart.
BLUE, ORANGE, GREEN, RED, PINK, SKY, YELLOW, GREY = PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#f0e442",
    "#98a2b0",
)

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": RULE,
    "legend.frameon": False,
    "text.color": INK,
    # Users' names may hold dollar signs, which would start a formula.
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


@contextlib.contextmanager
def chart(width_in: float = 10.0, height_in: float = 3.5) -> Iterator[Figure]:
    """An empty figure. Draw on it and call `chart_uri` inside the block. 10 inches fill the page's width."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Tables beside a chart show the names that its font cannot.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def chart_uri(figure: Figure) -> str:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=160, metadata={"Software": None})
    return _data_uri("image/png", encoded.getvalue())


def image_uri(image: np.ndarray, max_side_px: int = 640) -> str:
    """A uint8 RGB image as a JPEG, shrunk to fit `max_side_px`."""
    picture = Image.fromarray(image)
    picture.thumbnail((max_side_px, max_side_px))
    encoded = io.BytesIO()
    picture.save(encoded, format="JPEG", quality=85)
    return _data_uri("image/jpeg", encoded.getvalue())


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode('ascii')}"
