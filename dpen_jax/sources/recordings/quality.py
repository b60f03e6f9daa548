"""What the quality report says and shows of a session."""

import dataclasses
from typing import Any

import cv2
import numpy as np

from dpen_jax.sources.glasses.transfer import Verdict
from dpen_jax.sources.recordings.session import Session

_KEPT_EXAMPLES = 4
_SHOWN_REJECTIONS = (Verdict.CABIN, Verdict.DOUBTFUL, Verdict.NO_MATCH)
_PANEL_HEIGHT_PX = 270
_GREEN, _RED = (0, 230, 90), (255, 40, 40)


def session_quality(session: Session) -> dict[str, Any]:
    """Plain values, as report.json holds them."""
    clocks, verdicts = session.clocks, session.labels["verdict"]
    face_s, glasses_s = np.array(clocks.glasses_moments_s).T
    scene = dataclasses.asdict(clocks.scene)
    return {
        "tracker": session.tracker,
        "frames": len(verdicts),
        "verdicts": {verdict: int((verdicts == verdict).sum()) for verdict in Verdict},
        "unaligned": session.unaligned_count,
        "excluded": session.excluded_count,
        "scene": {"method": clocks.scene_method}
        | scene
        | ({} if clocks.scene_method == "sound" else {"confidence": None}),
        "glasses": {
            "method": clocks.glasses_method,
            "longest_gap_s": float(np.diff(face_s).max()) if len(face_s) > 1 else None,
            "face_times_s": face_s.round(3).tolist(),
            "offsets_s": (glasses_s - face_s).round(4).tolist(),
        },
    }


def contact_sheet(session: Session) -> list[tuple[float, str, np.ndarray]]:
    """(Face time, verdict, picture) for kept moments evenly spread, and for one of each kind of rejection."""
    picks = []
    for verdict, count in {Verdict.OK: _KEPT_EXAMPLES, **dict.fromkeys(_SHOWN_REJECTIONS, 1)}.items():
        if len(moments := np.flatnonzero(session.labels["verdict"] == verdict)):
            picks += moments[np.unique((np.arange(count) * 2 + 1) * len(moments) // (2 * count))].tolist()
    picks.sort()
    glasses = session.recording.glasses.pictures(session.moments["glasses"][picks])
    scenes = session.recording.scene.pictures(session.moments["scene"][picks])
    return [
        (
            session.face_times_s[i],
            session.labels["verdict"][i],
            _strip(view, scene, session.moments[i], session.labels[i]),
        )
        for i, view, scene in zip(picks, glasses, scenes, strict=True)
        if view is not None and scene is not None
    ]


def _strip(glasses: np.ndarray, scene: np.ndarray, moment: np.void, label: np.void) -> np.ndarray:
    """As in the paper's Figure 2: the glasses frame, that frame warped to the scene, and the scene frame."""
    warped = np.zeros_like(scene)
    if np.isfinite(label["homography"]).all():
        warped = cv2.warpPerspective(glasses, label["homography"], scene.shape[1::-1])
    return np.hstack(
        [_panel(glasses, moment["gaze_px"], _GREEN), _panel(warped), _panel(scene, label["point_px"], _RED)]
    )


def _panel(picture: np.ndarray, point_px: np.ndarray | None = None, colour: tuple[int, ...] = ()) -> np.ndarray:
    scale = _PANEL_HEIGHT_PX / picture.shape[0]
    panel = cv2.resize(picture, (round(picture.shape[1] * scale), _PANEL_HEIGHT_PX), interpolation=cv2.INTER_AREA)
    if point_px is not None and np.isfinite(point_px).all():
        centre = np.floor(point_px * scale).astype(int).tolist()
        cv2.circle(panel, centre, 10, colour, 2, cv2.LINE_AA)
        cv2.circle(panel, centre, 1, colour, -1, cv2.LINE_AA)
    return np.pad(panel, ((0, 0), (2, 2), (0, 0)), constant_values=255)
