"""The attention report's rules, applied to track rows as they come."""

import logging
from collections.abc import Sequence

from dpen_jax.attention.live import LiveAlerts
from dpen_jax.attention.profiles import Settings
from dpen_jax.attention.rules import Event
from dpen_jax.core.track import TrackRow

_log = logging.getLogger(__name__)


class Alerts:
    """`LiveAlerts` for a model's zones. If a zone has no role there are no alerts, and the track is unaffected."""

    def __init__(self, zones: Sequence[str], settings: Settings | None) -> None:
        live = LiveAlerts(settings)
        strange = [zone for zone in zones if zone not in live.settings.zones]
        if strange:
            message = (
                "No alerts: say whether the zones %s are road, mirror or away, under [zones] in a --profiles file."
            )
            _log.warning(message, ", ".join(strange))
        self._live = None if strange else live

    @property
    def ongoing(self) -> list[str]:
        return [event.message for event in self._live.ongoing] if self._live else []

    def update(self, row: TrackRow, speed_kmh: float | None = None) -> list[Event]:
        return self._live.update(row.time_s, row.zone, speed_kmh) if self._live and row.time_s is not None else []

    def finish(self) -> list[Event]:
        return self._live.finish() if self._live else []
