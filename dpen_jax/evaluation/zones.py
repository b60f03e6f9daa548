"""Scores gaze zones: the zone paper's macro and micro accuracy and confusion matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpen_jax.core.frames_table import FrameRow
from dpen_jax.core.name_lists import counted
from dpen_jax.core.track import Status
from dpen_jax.core.zones import ZONE_PRESETS
from dpen_jax.evaluation import baselines, metrics
from dpen_jax.evaluation.intervals import groups, interval_of_totals
from dpen_jax.evaluation.other_methods import OtherMethods
from dpen_jax.evaluation.scored import MODEL, SINGLE_FRAME, Scored, Scores
from dpen_jax.inference.table import Prediction
from dpen_jax.models.bundle import Bundle


def skip_reason(row: FrameRow, prediction: Prediction, preset: str) -> str | None:
    """A frame with no face is not skipped: it counts as wrong."""
    if row.zone is None:
        return "unlabelled"
    if preset in ZONE_PRESETS and row.zone not in ZONE_PRESETS[preset]:
        return "zone_outside_preset"
    return str(Status.UNREADABLE) if prediction.track.status == Status.UNREADABLE else None


def score_zones(scored: Scored, bundle: Bundle, others: OtherMethods) -> Scores:
    """The model, its baselines and the other methods, all on the same rows. No answer is a wrong answer."""
    methods = _own_methods(scored, bundle)
    methods |= {name: [given.get(row.index) for row in scored.rows] for name, given in others.zones.items()}
    labels = [row.zone for row in scored.rows]
    named = {zone for answers in (labels, *methods.values()) for zone in answers if zone}
    zones = [*bundle.zones, *sorted(named - set(bundle.zones))]
    truths, answers = zone_numbers(labels, zones), {name: zone_numbers(given, zones) for name, given in methods.items()}
    table = {name: summarise(truths, given, scored.sessions, zones) for name, given in answers.items()}

    def summarise_part(at: np.ndarray) -> dict[str, Any]:
        figures = summarise(truths[at], answers[MODEL][at], scored.sessions[at], zones)
        return {key: value for key, value in figures.items() if key != "confusion"}

    figures = {**table[MODEL], "zones": zones, "methods": table, **scored.breakdowns(summarise_part)}
    notes = []
    if unknown := sorted({zone for zone in labels if zone and zone not in bundle.zones}):
        notes.append(f"The model has no zone named {', '.join(unknown)}, so those frames count as wrong.")
    if unanswered := table[MODEL]["unanswered"]:
        notes.append(f"Counted as wrong, for want of a usable face: {unanswered:,} of {counted(len(scored), 'frame')}.")
    return Scores(figures, {"correct": (truths == answers[MODEL]).astype(int).tolist()}, notes)


def zone_numbers(answers: Sequence[str | None], zones: Sequence[str]) -> np.ndarray:
    """Each answer's place in `zones`, and -1 for no answer."""
    numbers = {zone: number for number, zone in enumerate(zones)}
    return np.array([numbers[answer] if answer else -1 for answer in answers])


def summarise(truths: np.ndarray, answers: np.ndarray, sessions: np.ndarray, zones: Sequence[str]) -> dict[str, Any]:
    by_session = np.array(
        [metrics.confusion_matrix(truths[at], answers[at], len(zones)) for at in groups(sessions).values()]
    )
    confusion = by_session.sum(axis=0)
    frames, accuracies = confusion.sum(axis=1), metrics.zone_accuracies(confusion)
    occurring = np.flatnonzero(frames).tolist()
    return {
        "count": len(truths),
        "unanswered": confusion[:, -1].sum(),
        "macro_accuracy": metrics.macro_accuracy(confusion),
        "macro_accuracy_interval": interval_of_totals(by_session, metrics.macro_accuracy),
        "micro_accuracy": metrics.micro_accuracy(confusion),
        "micro_accuracy_interval": interval_of_totals(by_session, metrics.micro_accuracy),
        "accuracy_by_zone": {zones[number]: accuracies[number] for number in occurring},
        "frames_by_zone": {zones[number]: frames[number] for number in occurring},
        "confusion": confusion,
    }


def single_frame_zone(prediction: Prediction, zones: Sequence[str]) -> str | None:
    """The network's answer before the temporal filter."""
    probabilities = prediction.outputs.get("probabilities")
    return None if probabilities is None else zones[int(probabilities.argmax())]


def _own_methods(scored: Scored, bundle: Bundle) -> dict[str, list[str | None]]:
    methods = {MODEL: [prediction.track.zone for prediction in scored.predictions]}
    alone = [single_frame_zone(prediction, bundle.zones) for prediction in scored.predictions]
    if alone != methods[MODEL]:
        methods[SINGLE_FRAME] = alone
    return methods | baselines.zone_baselines(bundle.baselines, [prediction.face for prediction in scored.predictions])
