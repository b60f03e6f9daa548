"""The charts of an evaluation, each as a `data:` address."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from dpen_jax.reports.plots import BLUE, INK, PALETTE, RED, chart, chart_uri

_DOTS_A_SESSION = 200
_NAME_LENGTH = 28
_MAX_SESSIONS_SHOWN = 32
_MAX_ZONES_WITH_NUMBERS = 20


def error_curves(metrics: Mapping[str, Any]) -> str:
    curves = metrics["error_curves"]
    with chart(10, 3.4) as figure:
        density, cumulative = figure.subplots(1, 2)
        density.stairs(curves["density"], curves["edges_px"], fill=True, color=BLUE, alpha=0.55)
        for name, colour in (("mean", RED), ("median", INK)):
            value_px = metrics[f"{name}_error_px"]
            density.axvline(value_px, color=colour, linestyle="--", linewidth=1, label=f"{name} {value_px:.1f} px")
        density.set(title="Density of the model's error", xlabel="error (px)", ylabel="share of frames for each px")
        density.legend()
        lines = [
            cumulative.plot(curves["edges_px"], shares, linewidth=1.2 if position else 2.4)[0]
            for position, shares in enumerate(curves["cumulative"].values())
        ]
        cumulative.set(title="Frames within an error", xlabel="error (px)", ylim=(0, 1))
        cumulative.yaxis.set_major_formatter(PercentFormatter(1))
        cumulative.grid()
        figure.legend(lines, short(list(curves["cumulative"])), loc="outside right upper")
        for axes in (density, cumulative):
            axes.set_xlim(0, curves["edges_px"][-1])
        return chart_uri(figure)


def calibration_vectors(by_session: Mapping[str, np.ndarray]) -> str:
    shown = dict(itertools.islice(by_session.items(), _MAX_SESSIONS_SHOWN))
    samples = [vectors[:: -(-len(vectors) // _DOTS_A_SESSION)] for vectors in shown.values()]
    centre = np.concatenate(samples).mean(axis=0)
    centred = np.concatenate(samples) - centre
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-3:-1]
    with chart(10, max(3.6, 0.2 * len(shown))) as figure:
        dots, means = figure.subplots(1, 2)
        styles = itertools.product("os^D", PALETTE)
        for vectors, (marker, colour) in zip(samples, styles, strict=False):
            dots.scatter(*((vectors - centre) @ directions).T, s=12, marker=marker, color=colour, alpha=0.6, lw=0)
        dots.set(title="Frames, on the first two principal axes")
        dots.legend(dots.collections, short(list(shown)), loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)
        image = means.imshow([v.mean(axis=0) for v in shown.values()], cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        means.set(title="Each session's mean", xlabel="component")
        means.set_yticks(range(len(shown)), short(list(shown)))
        figure.colorbar(image)
        return chart_uri(figure)


def confusion(counts: Sequence[Sequence[int]], zones: Sequence[str]) -> str:
    matrix = np.array(counts)
    occurs = [any(row) for row in counts]
    shares = matrix[occurs] / matrix[occurs].sum(axis=1, keepdims=True)
    with chart(5.4, 4.8) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(zones) + 1), [*short(zones), "no answer"], rotation=45, ha="right")
        axes.set_yticks(range(len(shares)), short(list(itertools.compress(zones, occurs))))
        axes.set(xlabel="answer", ylabel="true zone")
        for row, column in np.argwhere(shares) if len(zones) <= _MAX_ZONES_WITH_NUMBERS else ():
            share = shares[row, column]
            text = f"{100 * share:.0f}" if share >= 0.005 else "<1"
            axes.text(column, row, text, ha="center", va="center", color="white" if share > 0.55 else INK, fontsize=8)
        return chart_uri(figure)


def zone_histograms(analysis: Mapping[str, Any]) -> str:
    """A stacked bar for each combination, in side-by-side panels."""
    groups, zones = analysis["groups"], analysis["zones"]
    panels = np.array_split(np.arange(len(groups)), min(3, -(-len(groups) // 20)))
    colours = PALETTE if len(zones) <= len(PALETTE) else matplotlib.colormaps["tab20"](np.arange(len(zones)) % 20)
    with chart(10, 1.3 + 0.16 * len(panels[0])) as figure:
        for axes, members in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            shares, places = np.array([groups[at]["shares"] for at in members]), np.arange(len(members))
            starts = np.cumsum(shares, axis=1) - shares
            for widths, lefts, colour in zip(shares.T, starts.T, colours, strict=False):
                axes.barh(places[widths > 0], widths[widths > 0], left=lefts[widths > 0], color=colour)
            axes.set_yticks(places, short([", ".join(groups[at]["values"]) for at in members]), fontsize=7)
            axes.set(xlim=(0, 1), ylim=(len(panels[0]) - 0.4, -0.6))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        keys = [Patch(color=colour) for colour in colours[: len(zones)]]
        figure.legend(keys, short(zones), loc="outside upper center", ncols=min(len(zones), 6))
        return chart_uri(figure)


def short(names: Sequence[str]) -> list[str]:
    """Long names would squeeze a chart out of its figure."""
    return [name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…" for name in names]
