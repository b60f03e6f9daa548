"""The attention page's timeline and heat maps. Their cost does not grow with the length of the drive."""

import itertools
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle
from matplotlib.ticker import FuncFormatter, MultipleLocator

from dpen_jax.attention.analysis import Analysis
from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.summary import Data
from dpen_jax.reports import plots
from dpen_jax.reports.page import clock

_COLUMNS = 1400
_ROLE_COLORS = {"road": plots.BLUE, "mirror": plots.ORANGE, "away": plots.RED}
_TICKS_S = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200)
_HEAT_BINS = 160
_HEAT_SIGMA_BINS = 2.0


def zone_colors(zones: Mapping[str, Data]) -> dict[str, str]:
    return {zone: _ROLE_COLORS[measures["role"]] for zone, measures in zones.items()}


def timeline(analysis: Analysis, rules: Sequence[Data], colors: Mapping[str, str]) -> str:
    """Zones, events, AttenD's buffer and PERCLOS on one time axis."""
    edges_s = np.linspace(analysis.start_s, analysis.end_s, _COLUMNS + 1)
    zones, events = _zone_lanes(analysis, colors, edges_s), _event_lanes(analysis, rules, edges_s)
    curves = _curves(analysis, edges_s)
    panels = [lanes for lanes in (zones, events) if lanes]
    heights_in = [0.21 * len(lanes) for lanes in panels] + [0.6] * len(curves)
    with plots.chart(height_in=sum(heights_in) + 0.1 * len(heights_in) + 0.4) as figure:
        axes = figure.subplots(len(heights_in), sharex=True, height_ratios=heights_in, squeeze=False)[:, 0]
        for axis, lanes in zip(axes, panels, strict=False):
            _draw_lanes(axis, lanes, edges_s)
        for axis, (label, values, top) in zip(axes[len(panels) :], curves, strict=True):
            axis.plot(edges_s[1:], values, linewidth=1, clip_on=False)
            axis.set_ylim(0, top)
            axis.set_ylabel(label, rotation=0, ha="right", va="center")
        duration_s = edges_s[-1] - edges_s[0]
        if tick_s := next((tick_s for tick_s in _TICKS_S if duration_s / tick_s <= 12), None):
            axes[-1].xaxis.set_major_locator(MultipleLocator(tick_s))
        axes[-1].xaxis.set_major_formatter(FuncFormatter(lambda time_s, _: clock(time_s, int(duration_s <= 6))))
        axes[-1].set_xlim(edges_s[0], edges_s[-1])
        return plots.chart_uri(figure)


def gaze_maps(analysis: Analysis, settings: Settings, scene: np.ndarray | None) -> list[tuple[str, str]]:
    """Heat maps of the point on the scene and of the direction, where the track has them, with captions."""
    session, maps = analysis.session, []
    points_px = session.x_px, session.y_px
    if (known := ~np.isnan(session.x_px + session.y_px)).any():
        size_px = scene.shape[1::-1] if scene is not None else [1.2 * np.quantile(px[known], 0.99) for px in points_px]
        with plots.chart(5, 3.1) as figure:
            axis = figure.subplots()
            extent = (0, max(size_px[0], 1), 0, max(size_px[1], 1))
            if scene is not None:
                axis.imshow(scene, origin="lower", extent=extent)
                axis.set_axis_off()
            _draw_heat(axis, *points_px, session.length_s, extent)
            axis.set(ylim=(extent[3], 0), xlabel="x (px)", ylabel="y (px)")
            backdrop = "" if scene is None else ", over one frame from the middle of the drive"
            maps.append((plots.chart_uri(figure), f"Time spent at each point of the scene{backdrop}."))
    if center := analysis.road_center:
        with plots.chart(5, 3.1) as figure:
            axis = figure.subplots()
            _draw_heat(axis, session.yaw_deg, session.pitch_deg, session.length_s, (-75, 75, -55, 30))
            radius_deg = settings.road_center.radius_deg
            axis.add_patch(Circle((center.yaw_deg, center.pitch_deg), radius_deg, fill=False, color=plots.INK))
            axis.set(xlabel="yaw (°), to the driver's right", ylabel="pitch (°), up")
            maps.append((plots.chart_uri(figure), "Time spent in each direction. The ring is the road centre."))
    return maps


Lane = tuple[str, str, np.ndarray]


def _zone_lanes(analysis: Analysis, colors: Mapping[str, str], edges_s: np.ndarray) -> list[Lane]:
    """In a long drive, a column's shade is the share of its time in the zone."""
    zones = np.array([span.zone if span.seen else None for span in analysis.spans], dtype=object)
    times_s = np.array([analysis.start_s, *(span.end_s for span in analysis.spans)])
    lanes = []
    for zone, color in [*colors.items(), (None, plots.GREY)]:
        total_s = np.append(0, np.cumsum(np.diff(times_s) * (zones == zone)))
        share = np.diff(np.interp(edges_s, times_s, total_s)) / np.diff(edges_s)
        lanes.append(((zone or "unknown").replace("_", " ")[:30], color, np.sqrt(np.clip(share, 0, 1))))
    return lanes


def _event_lanes(analysis: Analysis, rules: Sequence[Data], edges_s: np.ndarray) -> list[Lane]:
    lanes = []
    for (profile, title), outcomes in itertools.groupby(rules, lambda rule: (rule["profile"], rule["title"])):
        if any(outcome["events"] is not None for outcome in outcomes):
            marks = np.zeros(_COLUMNS)
            for event in analysis.events:
                if event.profile == profile:
                    first, last = np.searchsorted(edges_s[1:], [event.alert_s, event.end_s])
                    marks[max(first - 1, 0) : last + 1] = 1
            lanes.append((f"{title[:24]} events", plots.INK, marks))
    if analysis.tasks:
        during = [(edges_s[1:] > task.start_s) & (edges_s[:-1] < task.end_s) for task in analysis.tasks]
        lanes.append(("tasks", plots.GREEN, np.any(during, axis=0)))
    return lanes


def _curves(analysis: Analysis, edges_s: np.ndarray) -> list[tuple[str, np.ndarray, float]]:
    curves = []
    if trace := analysis.buffer:
        lowest_s = np.interp(edges_s[1:], trace.time_s, trace.level_s)
        np.minimum.at(lowest_s, np.searchsorted(edges_s[1:-1], trace.time_s), trace.level_s)
        curves.append(("AttenD\nbuffer (s)", lowest_s, trace.level_s[0]))
    if (closure := analysis.closure) and len(closure.window_share):
        share = np.interp(edges_s[1:], closure.window_end_s, closure.window_share, left=np.nan)
        if np.isfinite(share).sum() > _COLUMNS / 20:
            curves.append(("PERCLOS\n(%)", 100 * share, max(20, 110 * np.nanmax(share))))
    return curves


def _draw_lanes(axis: Axes, lanes: Sequence[Lane], edges_s: np.ndarray) -> None:
    paper = np.array(to_rgb("#f4f6f9"))
    image = np.stack([paper + shade[:, None] * (to_rgb(color) - paper) for _, color, shade in lanes])
    axis.imshow(image, aspect="auto", interpolation="nearest", extent=(edges_s[0], edges_s[-1], len(lanes), 0))
    axis.hlines(range(len(lanes) + 1), edges_s[0], edges_s[-1], color="white", linewidth=3)
    axis.set_yticks(np.arange(len(lanes)) + 0.5, [label for label, _, _ in lanes])
    axis.tick_params(axis="y", length=0)
    axis.spines[["left", "bottom"]].set_visible(False)


def _draw_heat(
    axis: Axes, x: np.ndarray, y: np.ndarray, weights: np.ndarray, extent: tuple[float, float, float, float]
) -> None:
    """Points that are unknown or outside `extent` fall in no bin."""
    left, right, bottom, top = extent
    rows = int(np.clip(_HEAT_BINS * (top - bottom) / (right - left), 2, 4 * _HEAT_BINS))
    heat = np.histogram2d(y, x, (rows, _HEAT_BINS), [(bottom, top), (left, right)], weights=weights)[0]
    blurred = cv2.GaussianBlur(heat, (0, 0), _HEAT_SIGMA_BINS, borderType=cv2.BORDER_CONSTANT)
    # The root keeps brief looks visible beside the road centre, which takes most of the time.
    heat = np.sqrt(blurred / (blurred.max() or 1))
    alpha = np.clip(4 * heat - 0.1, 0, 0.8)
    axis.imshow(heat, "plasma", alpha=alpha, origin="lower", extent=extent, interpolation="bilinear", vmin=0, vmax=1)
