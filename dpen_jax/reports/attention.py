"""The attention report: from a track to a page and its JSON."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pydantic_core

from dpen_jax.attention.analysis import analyse_session
from dpen_jax.attention.objects import ObjectVerdict, Sighting, follow_objects, judge_objects
from dpen_jax.attention.profiles import Settings, load_settings
from dpen_jax.attention.sessions import Session, read_sessions
from dpen_jax.attention.summary import Data, summarise
from dpen_jax.attention.tasks import read_tasks
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, check_output, staged
from dpen_jax.core.frames_table import FrameSource
from dpen_jax.core.progress import progress_bar
from dpen_jax.reports import attention_charts
from dpen_jax.reports.attention_frames import Footage, event_cards, object_cards
from dpen_jax.reports.page import percent, write_page
from dpen_jax.scenes.boxes import read_boxes

_log = logging.getLogger(__name__)
_LOW_COVERAGE = 0.9
_MAX_SESSIONS_DRAWN = 8


def write_attention_report(
    track: PathLike,
    out: PathLike,
    *,
    face: PathLike | None = None,
    scene: PathLike | None = None,
    tasks: PathLike | None = None,
    session: str | None = None,
    settings: Settings | None = None,
    boxes: PathLike | None = None,
    detector: str | bool = False,
    overwrite: bool = False,
) -> Data:
    """Writes the page to `out` and its numbers beside it as .json, and returns those numbers.

    `face` and `scene` are the videos of one session. Objects come from a `boxes` file or from a `detector`:
    a hub name, a folder, or True for the default.
    """
    out, settings = Path(out), settings or load_settings()
    _check_request(out, scene, boxes, detector)
    for output in (out, out.with_suffix(".json")):
        check_output(output, inputs=(track, face, scene, tasks, boxes), overwrite=overwrite)
    footage = Footage(face, scene)
    sessions, notes = read_sessions(track, settings)
    task_list = read_tasks(tasks, [each.name for each in sessions]) if tasks else []
    sessions = _chosen(sessions, session, track, has_videos=bool(face or scene))
    analyses = [analyse_session(each, settings, task_list) for each in sessions]
    summary = summarise(analyses, settings, _object_verdicts(sessions[0], footage, boxes, detector, settings))
    notes += footage.notes(sessions[0]) + _coverage_notes(summary)
    summary = {"track": Path(track).name, "notes": notes, **summary}
    colors = attention_charts.zone_colors(summary["overall"]["zones"])
    drawn = [
        (
            each.session.name,
            attention_charts.timeline(each, summary["rules"], colors),
            attention_charts.gaze_maps(each, settings, footage.background(each.session)),
        )
        for each in analyses[:_MAX_SESSIONS_DRAWN]
    ]
    with staged(out.with_suffix(".json")) as draft:
        draft.write_bytes(pydantic_core.to_json(summary, indent=1, inf_nan_mode="null"))
        write_page(
            out,
            "attention.html",
            title="Driver attention report",
            subtitle=Path(track).name,
            report=summary,
            json_name=draft.name,
            colors=colors,
            drawn=drawn,
            event_cards=event_cards(summary["events"], sessions[0], footage),
            object_cards=object_cards(summary["objects"].get("items", []), sessions[0], footage),
        )
    _log_outcome(summary, out)
    return summary


def _check_request(out: Path, scene: PathLike | None, boxes: PathLike | None, detector: str | bool) -> None:
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out is {out}. Give the name of the page, such as report.html.")
    if boxes and detector:
        raise UserError("give either --boxes or --detect, not both.")
    if (boxes or detector) and not scene:
        raise UserError(f"{'--boxes' if boxes else '--detect'} needs --scene, the road video.")


def _chosen(sessions: list[Session], name: str | None, track: PathLike, has_videos: bool) -> list[Session]:
    names = ", ".join(repr(each.name) for each in sessions)[:200]
    chosen = [each for each in sessions if name in (None, each.name)]
    if not chosen:
        raise UserError(f"{track} has no timed session named {name!r}. It has: {names}.")
    if has_videos and len(chosen) > 1:
        raise UserError(f"{track} has {len(chosen)} sessions. Say which the videos show, with --session: {names}.")
    return chosen


def _object_verdicts(
    session: Session, footage: Footage, boxes: PathLike | None, detector: str | bool, settings: Settings
) -> Sequence[ObjectVerdict] | str:
    if not (footage.scene and (boxes or detector)):
        return "needs --boxes or --detect"
    if np.isnan(session.x_px).all():
        return "needs x_px and y_px in the track"
    if boxes:
        sightings = _listed(boxes, footage.scene_chapters(session))
    else:
        sightings = _detected(detector, session, footage, settings)
    return judge_objects(session, follow_objects(sightings), settings)


def _listed(path: PathLike, chapters: Mapping[str, float]) -> list[Sighting]:
    boxes = read_boxes(path)
    sightings: list[Sighting] = [
        (start_s + time_s, boxes.at(FrameSource(scene, time_s)))
        for scene, start_s in chapters.items()
        for time_s in boxes.times_s(scene).tolist()
    ]
    if not sightings:
        scene = next(iter(chapters))
        raise UserError(f"{path} has no boxes for {scene}. Its scene column must name that video, relative to itself.")
    return sightings


def _detected(name: str | bool, session: Session, footage: Footage, settings: Settings) -> list[Sighting]:
    from dpen_jax.scenes.detector import ObjectDetector

    detector = ObjectDetector(name) if isinstance(name, str) else ObjectDetector()
    times_s = footage.scene_times_s(session, settings.objects.detect_every_s)
    return [
        (time_s, [found for found in detector.detect(image) if found.label in settings.objects.detected_labels])
        for time_s, image in zip(progress_bar("finding objects", times_s), footage.scenes(times_s), strict=True)
        if image is not None
    ]


def _coverage_notes(summary: Data) -> list[str]:
    notes = []
    if (coverage := summary["overall"]["coverage"]) < _LOW_COVERAGE:
        notes.append(f"The gaze is known for only {percent(coverage)} of the time. The rest may hide events.")
    if outside := [task["name"] for task in summary["tasks"] if not task["coverage"]]:
        notes.append(f"The track has no known gaze during these tasks: {', '.join(outside)[:200]}. Check their times.")
    return notes


def _log_outcome(summary: Data, out: Path) -> None:
    for note in summary["notes"]:
        _log.warning(note)
    overall = summary["overall"]
    _log.info(
        "Eyes off the road: %s. Gaze known: %s. Events: %d. Wrote %s and %s.",
        percent(overall["eyes_off_road"]["share"]),
        percent(overall["coverage"]),
        len(summary["events"]),
        out,
        out.with_suffix(".json"),
    )
