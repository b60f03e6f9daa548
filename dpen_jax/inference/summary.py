"""Tells the user what a run could not do, and why."""

import collections
import logging
from collections.abc import Iterable

from dpen_jax.core.files import PathLike
from dpen_jax.core.name_lists import counted, some_of
from dpen_jax.core.track import Status
from dpen_jax.inference.forward import MIN_FACES
from dpen_jax.inference.session import Session

_log = logging.getLogger(__name__)
_SESSIONS_NAMED = 3
_EXPLANATIONS = {
    Status.NO_FACE: "the driver's face was not found. If it is in view, say where with --driver_at",
    Status.NO_SCENE: "there is no scene picture for that moment, so no point",
    Status.UNREADABLE: "the face picture could not be read",
    Status.OUTSIDE_WINDOW: "the face is outside the window that the model was trained with. Mount the camera alike",
}


def log_run(out: PathLike, statuses: collections.Counter[str], estimated: Iterable[Session]) -> None:
    """`estimated` are the sessions whose zones come from the training-free estimator."""
    _log.info("Wrote %s to %s.", counted(statuses.total(), "row"), out)
    _log_unclear_forward(estimated)
    for status, explanation in _EXPLANATIONS.items():
        if statuses[status]:
            _log.warning("%d of %d frames are %s: %s.", statuses[status], statuses.total(), status, explanation)


def _log_unclear_forward(sessions: Iterable[Session]) -> None:
    forwards = [(session.name, session.forward) for session in sessions]
    if names := [name for name, forward in forwards if forward is None]:
        message = "No zones or angles for %s: learning where forward is takes at least %d faces in a session."
        _log.warning(message, some_of(names, _SESSIONS_NAMED), MIN_FACES)
    if names := [name for name, forward in forwards if forward and not forward.is_dominant]:
        message = "No direction dominates in %s, as the road does in a drive. Zones and angles there are unreliable."
        _log.warning(message, some_of(names, _SESSIONS_NAMED))
