"""Describes a frames table: its counts, and the classes in its scenes and under its points of gaze."""

import collections
import contextlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, staged
from dpen_jax.core.frame_lookup import file_key
from dpen_jax.core.frames_table import (
    FrameRow,
    FrameSource,
    FramesTable,
    frame_sources,
    read_frames_table,
    resolve_path,
)
from dpen_jax.core.name_lists import counted
from dpen_jax.core.progress import progress_bar
from dpen_jax.core.protocols import assign_splits, protocol_name
from dpen_jax.core.sheets import Sheet, read_sheet
from dpen_jax.evaluation.results_folder import check_folder, plain, write_json
from dpen_jax.evaluation.table_counts import EXTRA_COLUMNS, count_table
from dpen_jax.media.frames import frame_size, read_frames
from dpen_jax.media.images import UnreadableMedia
from dpen_jax.reports.description_page import write_description_page
from dpen_jax.scenes.masks import read_classes, read_masks
from dpen_jax.scenes.segmenter import Segmenter
from dpen_jax.scenes.statistics import SceneStatistics

STATISTICS, PAGE = FILES = "statistics.json", "statistics.html"

_log = logging.getLogger(__name__)
Points = Mapping[int, tuple[float, float]]


def describe(
    table: PathLike,
    out: PathLike,
    *,
    config: Config | None = None,
    classes: PathLike | None = None,
    segmenter: str = "",
    max_frames: int = 2000,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes statistics.json and statistics.html into `out`, and returns the statistics.

    With a `config`, the splits are its protocol's. Classes come from `segmenter`, else from the table's masks and
    `classes` (by default the classes.csv beside the table), else from the config's segmenter. They are counted on
    `max_frames` evenly spaced frames; 0 means all.
    """
    out, frames = Path(out), read_frames_table(table)
    identity = {"table": file_key(table)}
    check_folder(out, FILES, identity, [table, classes], overwrite)
    extras = read_sheet(
        table, required=("subject", "session", "face"), optional=("mask", "mask_time_s", *EXTRA_COLUMNS)
    )
    splits = assign_splits(frames, config) if config else [row.split for row in frames.rows]
    points = _points_in_scene(frames.rows)
    if config and not segmenter and not any(extras.text("mask")):
        segmenter = config.evaluation.segmenter
    statistics = identity | {
        "simulated": frames.is_simulated,
        "protocol": protocol_name(frames, config) if config else "table" if frames.has_splits else None,
        "counts": count_table(frames.rows, splits, extras, points),
        "scenes": _scene_statistics(frames, extras, points, classes, segmenter, max_frames),
    }
    statistics = plain(statistics)
    with staged(out / STATISTICS) as draft:
        write_json(draft, statistics)
        write_description_page(out / PAGE, statistics, np.array(list(points.values())))
    return statistics


def _points_in_scene(rows: Sequence[FrameRow]) -> Points:
    """The labels that lie inside a readable scene, as fractions of it, by row index."""
    sizes_px = {}
    scenes = {row.scene.path: row.scene for row in rows if row.scene and row.point_px}
    for path, scene in progress_bar("scene sizes", scenes.items(), unit="file", delay=2):
        with contextlib.suppress(UnreadableMedia):
            sizes_px[path] = frame_size(scene)
    if unreadable := scenes.keys() - sizes_px:
        _log.warning("%s cannot be read, such as %s.", counted(len(unreadable), "scene file"), min(unreadable))
    points = {}
    for row in rows:
        if row.point_px and row.scene and (size_px := sizes_px.get(row.scene.path)):
            x, y = row.point_px[0] / size_px[0], row.point_px[1] / size_px[1]
            if 0 <= x <= 1 and 0 <= y <= 1:
                points[row.index] = (x, y)
    return points


def _scene_statistics(
    table: FramesTable, extras: Sheet, points: Points, classes: PathLike | None, segmenter: str, max_frames: int
) -> dict[str, Any] | None:
    looks: dict[FrameSource, list[tuple[float, float]]] = collections.defaultdict(list)
    sources = [row.scene for row in table.rows] if segmenter else frame_sources(extras, "mask")
    for row, source in zip(table.rows, sources, strict=True):
        if source and not row.duplicate:
            looks[source] += [points[row.index]] if row.index in points else []
    if not looks:
        if segmenter or classes:
            raise UserError(f"{table.path} has no {'scene' if segmenter else 'mask'} column to count classes in.")
        return None
    ordered = sorted(looks, key=lambda source: source.playing_order)
    count = min(len(ordered), max_frames or len(ordered))
    chosen = [ordered[(2 * step + 1) * len(ordered) // (2 * count)] for step in range(count)]
    masks: Iterable[np.ndarray | UnreadableMedia]
    if segmenter:
        model = Segmenter(segmenter)
        names = model.classes
        masks = (model.segment(image) if isinstance(image, np.ndarray) else image for image in read_frames(chosen))
    else:
        names, masks = _class_names(table, classes), read_masks(chosen)
    statistics, problems = SceneStatistics(names), []
    for source, mask in zip(progress_bar("scene classes", chosen, unit="frame"), masks, strict=True):
        if isinstance(mask, UnreadableMedia):
            problems.append(mask)
        else:
            statistics.add(mask, looks[source])
    if len(problems) == count:
        raise problems[0]
    if problems:
        _log.warning("Left out %s. The first: %s", counted(len(problems), "frame"), problems[0])
    return {
        "segmenter": segmenter or None,
        "available": len(ordered),
        "unreadable": len(problems),
    } | statistics.summary()


def _class_names(table: FramesTable, classes: PathLike | None) -> dict[int, str]:
    beside = resolve_path(table.path, "classes.csv")
    if classes or epath.Path(beside).exists():
        return read_classes(classes or beside)
    _log.warning("There is no %s, so classes are shown by their ids. Name them with --classes.", beside)
    return {}
