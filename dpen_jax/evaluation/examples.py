"""Frames for the report: the best, typical and worst points of gaze, and class activation maps."""

from collections.abc import Sequence

import cv2
import numpy as np

from dpen_jax.core.frames_table import FrameRow, FrameSource
from dpen_jax.evaluation.intervals import groups
from dpen_jax.evaluation.scored import Outcome, Scored, scored_point_px
from dpen_jax.evaluation.zones import single_frame_zone
from dpen_jax.faces.crops import WHOLE_FRAME, cut_views
from dpen_jax.inference.table import Prediction
from dpen_jax.media.frames import read_frames
from dpen_jax.models.bundle import Bundle
from dpen_jax.reports.evaluation_page import Examples, Picture

_EACH = 4
_SCENE_WIDTH_PX = 560
_CROP_PX = 256
# The colours of the DPEN paper's Figure 7.
_TRUTH_RGB, _PREDICTION_RGB, _OUTLINE_RGB = (235, 30, 30), (255, 225, 0), (0, 0, 0)


def gaze_examples(scored: Scored, errors_px: Sequence[float]) -> Examples:
    order = np.argsort(errors_px, kind="stable").tolist()
    middle = max(len(order) // 2 - _EACH // 2, 0)
    chosen = {"Best": order[:_EACH], "Typical": order[middle : middle + _EACH], "Worst": order[::-1][:_EACH]}
    galleries: dict[str, list[Picture]] = {}
    for title, positions in chosen.items():
        for at in positions:
            row, prediction = scored.rows[at], scored.predictions[at]
            if (scene := _read(row.scene)) is not None:
                caption = f"{errors_px[at]:.1f} px. {_place(row)}"
                galleries.setdefault(title, []).append(Picture(_draw_gaze(scene, row, prediction), caption))
    vectors = scored.output("calibration")
    by_session = {} if vectors is None else {name: vectors[at] for name, at in groups(scored.sessions).items()}
    return Examples(galleries, by_session)


def zone_examples(outcomes: Sequence[Outcome], bundle: Bundle) -> Examples:
    """For each zone, the rightly answered frame of middling confidence; then the surest mistakes."""
    answered = [outcome for outcome in outcomes if "probabilities" in outcome.prediction.outputs]
    answered.sort(key=lambda outcome: -outcome.prediction.outputs["probabilities"].max())
    right: dict[str | None, list[Outcome]] = {zone: [] for zone in bundle.zones}
    wrong = []
    for outcome in answered:
        answer = single_frame_zone(outcome.prediction, bundle.zones)
        if outcome.row.zone in (answer, None):
            right[answer].append(outcome)
        elif not outcome.skipped:
            wrong.append(outcome)
    chosen = {
        "A typical frame of each zone": [members[len(members) // 2] for members in right.values() if members],
        "The surest mistakes": wrong[: 2 * _EACH],
    }
    galleries = {title: _zone_pictures(members, bundle) for title, members in chosen.items() if members}
    return Examples(galleries, {})


def activation_overlay(crop: np.ndarray, activation: np.ndarray) -> np.ndarray:
    """The crop, and beside it the crop under the map, stretched between its own lowest and highest values."""
    crop = cv2.resize(crop, (_CROP_PX, _CROP_PX))
    levels = cv2.resize(activation.astype(np.float32), (_CROP_PX, _CROP_PX))
    levels = (levels - levels.min()) / max(np.ptp(levels), 1e-9)
    colours = cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return np.hstack([crop, (0.45 * crop + 0.55 * colours).astype(np.uint8)])


def _zone_pictures(outcomes: Sequence[Outcome], bundle: Bundle) -> list[Picture]:
    pictures = []
    for outcome in outcomes:
        if (frame := _read(outcome.row.face)) is None:
            continue
        sample = bundle.sample(frame, None, outcome.prediction.face)
        (crop,) = sample.values()
        probabilities = outcome.prediction.outputs["probabilities"]
        answer = int(probabilities.argmax())
        maps = bundle.predict([sample], activation_maps=True).get("activation_maps")
        truth = "" if outcome.row.zone in (bundle.zones[answer], None) else f", truly {outcome.row.zone}"
        caption = f"{bundle.zones[answer]} ({probabilities[answer]:.0%}){truth}. {_place(outcome.row)}"
        pictures.append(Picture(crop if maps is None else activation_overlay(crop, maps[0, ..., answer]), caption))
    return pictures


def _draw_gaze(scene: np.ndarray, row: FrameRow, prediction: Prediction) -> np.ndarray:
    scale = _SCENE_WIDTH_PX / scene.shape[1]
    canvas = cv2.resize(scene, (_SCENE_WIDTH_PX, max(round(scale * scene.shape[0]), 1)), interpolation=cv2.INTER_AREA)
    corner = np.array(canvas.shape[1::-1]) - 1
    # A point off the scene is drawn on its edge.
    truth, point = (
        (scale * np.array(p)).clip(0, corner).astype(int).tolist() for p in (row.point_px, scored_point_px(prediction))
    )
    _add_face(canvas, row, prediction, on_left=min(truth[0], point[0]) > corner[0] - max(truth[0], point[0]))
    if prediction.track.radius_px:
        cv2.circle(canvas, point, round(scale * prediction.track.radius_px), _PREDICTION_RGB, 1, cv2.LINE_AA)
    cv2.line(canvas, truth, point, (255, 255, 255), 1, cv2.LINE_AA)
    for centre, radius, colour in ((truth, 10, _TRUTH_RGB), (point, 6, _PREDICTION_RGB)):
        cv2.circle(canvas, centre, radius + 1, _OUTLINE_RGB, -1, cv2.LINE_AA)
        cv2.circle(canvas, centre, radius, colour, -1, cv2.LINE_AA)
    return canvas


def _add_face(canvas: np.ndarray, row: FrameRow, prediction: Prediction, on_left: bool) -> None:
    if (frame := _read(row.face)) is not None and prediction.face:
        side = min(canvas.shape[:2]) * 2 // 5 + 1
        face = cv2.resize(cut_views(["face"], frame, None, prediction.face, WHOLE_FRAME)["face"], (side, side))
        canvas[:side, slice(side) if on_left else slice(-side, None)] = face


def _read(source: FrameSource | None) -> np.ndarray | None:
    images = list(read_frames([source] if source else []))
    return next((image for image in images if isinstance(image, np.ndarray)), None)


def _place(row: FrameRow) -> str:
    return f"Session {row.session}, line {row.line}."
