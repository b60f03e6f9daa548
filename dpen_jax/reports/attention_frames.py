"""The video frames that the attention page shows beside its events and objects."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from dpen_jax.attention.objects import VERDICTS
from dpen_jax.attention.sessions import Session
from dpen_jax.attention.summary import Data
from dpen_jax.core.files import PathLike
from dpen_jax.core.progress import progress_bar
from dpen_jax.reports import plots

if TYPE_CHECKING:
    from dpen_jax.media.recording import Recording

# More would make a page too large to send or to scroll. The JSON lists everything.
_MAX_EVENT_CARDS = 200
_MAX_CARDS_OF_A_VERDICT = dict(zip(VERDICTS, (8, 4, 24, 0), strict=True))
_BOX_COLORS = dict(zip(VERDICTS, (plots.GREEN, plots.ORANGE, plots.RED, plots.GREY), strict=True))
_CARD_PX = 420
_LENGTH_SLACK_S = 1.0


@dataclasses.dataclass(frozen=True)
class Card:
    """Events or an object, with pictures as `data:` addresses."""

    entries: list[Data]
    pictures: list[str]


class Footage:
    """The videos of one session. Either may be missing."""

    def __init__(self, face: PathLike | None, scene: PathLike | None) -> None:
        self.face, self.scene = _recording(face), _recording(scene)

    def faces(self, times_s: Sequence[float]) -> Iterator[np.ndarray | None]:
        return _frames(self.face, times_s)

    def scenes(self, times_s: Sequence[float]) -> Iterator[np.ndarray | None]:
        return _frames(self.scene, times_s)

    def scene_times_s(self, session: Session, step_s: float) -> list[float]:
        """Even steps through the part of the road video that the session covers."""
        if not self.scene:
            return []
        end_s = min(np.nanmax(session.scene_time_s), self.scene.info.duration_s or np.inf)
        return np.arange(max(np.nanmin(session.scene_time_s), 0), end_s, step_s).tolist()

    def scene_chapters(self, session: Session) -> dict[str, float]:
        """The files of the road video that the session covers, and when each starts."""
        if not self.scene:
            return {}
        sources = {time_s: self.scene.source_at(time_s) for time_s in (0.0, *self.scene_times_s(session, 1.0))}
        return {source.path: time_s - (source.time_s or 0.0) for time_s, source in sources.items()}

    def background(self, session: Session) -> np.ndarray | None:
        """A road frame from the middle of the session."""
        times_s = self.scene_times_s(session, 1.0)
        return next(self.scenes([times_s[len(times_s) // 2]])) if times_s else None

    def notes(self, session: Session) -> list[str]:
        """Signs that these are not the track's videos."""
        notes = []
        for video, times_s in ((self.face, session.time_s), (self.scene, session.scene_time_s)):
            if video and 0 < (duration_s := video.info.duration_s) < np.nanmax(times_s) - _LENGTH_SLACK_S:
                notes.append(
                    f"{Path(video.name).name} ends at {duration_s:.1f} s, but the track goes on to "
                    f"{np.nanmax(times_s):.1f} s. Later events have no frame from it."
                )
        if self.scene:
            info = self.scene.info
            if ((session.x_px > info.width) | (session.y_px > info.height)).sum() > np.isfinite(session.x_px).sum() / 2:
                notes.append(f"Most gaze points lie outside the {info.width}×{info.height} road video. Is it resized?")
        return notes


def event_cards(events: Sequence[Data], session: Session, footage: Footage) -> list[Card]:
    """One card for the events of each glance, with the frames of its first alert. None without videos."""
    if not (footage.face or footage.scene):
        return []
    groups = collections.defaultdict(list)
    for event in events:
        groups[event["start_s"], event["rule"] in ("time_sharing", "task_total")].append(event)
    longest = sorted(groups.values(), key=lambda group: group[0]["start_s"] - group[0]["end_s"])[:_MAX_EVENT_CARDS]
    shown = sorted(longest, key=lambda group: group[0]["alert_s"])
    # The alert's time is rounded, and must not slip past the glance's last row.
    rows = [session.row_at(group[0]["alert_s"] - 1e-3) for group in shown]
    frames = zip(
        footage.faces(session.time_s[rows].tolist()), footage.scenes(session.scene_time_s[rows].tolist()), strict=True
    )
    cards = []
    for group, row, (face, scene) in zip(progress_bar("event frames", shown, delay=2), rows, frames, strict=True):
        pictures = [face, None if scene is None else _marked(scene, session, row)]
        cards.append(Card(group, [plots.image_uri(picture, _CARD_PX) for picture in pictures if picture is not None]))
    return cards


def object_cards(objects: Sequence[Data], session: Session, footage: Footage) -> list[Card]:
    """Of each verdict, the objects that were in view longest. Missed ones come first."""
    longest = sorted(objects, key=lambda item: -item["visible_s"])
    shown = [
        item
        for verdict, count in _MAX_CARDS_OF_A_VERDICT.items()
        for item in [item for item in longest if item["verdict"] == verdict][:count]
    ]
    shown.sort(key=lambda item: item["example_s"])
    cards = []
    for item, scene in zip(shown, footage.scenes([item["example_s"] for item in shown]), strict=True):
        if scene is not None:
            row = int(np.nanargmin(np.abs(session.scene_time_s - item["example_s"])))
            cards.append(Card([item], [plots.image_uri(_marked(scene, session, row, item), _CARD_PX)]))
    return sorted(cards, key=lambda card: -VERDICTS.index(card.entries[0]["verdict"]))


def _marked(scene: np.ndarray, session: Session, row: int, item: Data | None = None) -> np.ndarray:
    """The scene with the row's point of gaze, its radius, and an object's box."""
    picture = Image.fromarray(scene)
    draw, line_px = ImageDraw.Draw(picture), max(picture.width // 200, 1)
    if item:
        box_px = np.add(item["example_box_px"], [-line_px, -line_px, line_px, line_px])
        draw.rectangle(box_px.tolist(), outline=_BOX_COLORS[item["verdict"]], width=line_px)
    point_px = (session.x_px[row], session.y_px[row])
    if np.abs(point_px).max() < 2 * picture.width:
        draw.circle(point_px, 1.5 * line_px, fill=plots.YELLOW)
        if 0 < session.radius_px[row] < 2 * picture.width:
            draw.circle(point_px, session.radius_px[row], outline=plots.YELLOW, width=max(line_px // 2, 1))
    return np.asarray(picture)


def _recording(path: PathLike | None) -> "Recording | None":
    if not path:
        return None
    from dpen_jax.media.recording import Recording
    from dpen_jax.media.video import probe_video

    # A wrong path should fail before the long work.
    probe_video(path)
    return Recording.starting_with(path)


def _frames(video: "Recording | None", times_s: Sequence[float]) -> Iterator[np.ndarray | None]:
    """None where there is no video, no time or no such frame."""
    if not video:
        yield from [None] * len(times_s)
        return
    from dpen_jax.media.frames import read_frames

    frames = read_frames(video.source_at(time_s) for time_s in times_s if not np.isnan(time_s))
    for time_s in times_s:
        frame = None if np.isnan(time_s) else next(frames)
        yield frame if isinstance(frame, np.ndarray) else None
