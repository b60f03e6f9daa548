"""Every threshold of the attention measures, read from `profiles.toml` and the user's changes to it."""

import importlib.resources
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import NonNegativeFloat, PositiveFloat

from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike
from dpen_jax.core.name_lists import some_of
from dpen_jax.core.sheets import canonical

Role = Literal["road", "mirror", "away"]
Name = Annotated[str, pydantic.AfterValidator(canonical)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GlanceSettings(_Section):
    min_glance_s: NonNegativeFloat
    max_blink_s: NonNegativeFloat
    max_dropout_s: NonNegativeFloat
    max_gap_s: PositiveFloat
    closed_zones: list[Name]


class Limit(_Section):
    limit_s: PositiveFloat
    # Whether reaching the limit exactly is an event.
    inclusive: bool = True


class SpeedLimit(Limit):
    from_kmh: NonNegativeFloat


class WindowLimit(Limit):
    window_s: PositiveFloat
    reset_s: PositiveFloat

    @pydantic.model_validator(mode="after")
    def _fits(self) -> "WindowLimit":
        if self.limit_s >= self.window_s:
            raise ValueError("limit_s must be shorter than window_s")
        return self


class BufferSettings(_Section):
    size_s: PositiveFloat
    refill_delay_s: NonNegativeFloat
    mirror_grace_s: NonNegativeFloat


class Profile(_Section):
    title: str
    enabled: bool = True
    counted: list[Literal["mirror", "away"]] = ["mirror", "away"]
    zones: dict[Name, Role] = {}
    long_glance: Limit | None = None
    glance_at_speed: list[SpeedLimit] = []
    time_sharing: WindowLimit | None = None
    task_total: Limit | None = None
    buffer: BufferSettings | None = None


class RoadCenterSettings(_Section):
    radius_deg: PositiveFloat


class PerclosSettings(_Section):
    window_s: PositiveFloat
    max_openness: Share
    min_coverage: Share


class ObjectSettings(_Section):
    min_look_s: PositiveFloat
    sure_within_px: NonNegativeFloat
    default_radius_px: NonNegativeFloat
    min_visible_s: NonNegativeFloat
    min_coverage: Share
    detect_every_s: PositiveFloat
    detected_labels: list[Name]


class Settings(_Section):
    glances: GlanceSettings
    zones: dict[Name, Literal[Role, "unknown"]]
    profiles: dict[str, Profile]
    road_center: RoadCenterSettings
    perclos: PerclosSettings
    objects: ObjectSettings

    def check_zones(self, zones: Iterable[str], source: str) -> None:
        """Refuses zones with no role, since a guess would move time on or off the road."""
        if strange := sorted({zone for zone in zones if canonical(zone) not in self.zones}):
            listed = some_of([repr(zone[:40]) for zone in strange], 12)
            raise UserError(
                f"{source} has zones that no profile knows: {listed}.\nSay whether each is road, mirror, away or "
                "unknown, with --zones NAME=road,NAME=away or under [zones] in a --profiles file."
            )


def load_settings(path: PathLike | None = None, zones: Mapping[str, str] | None = None) -> Settings:
    """The built-in settings, changed by the TOML file at `path` and then by `zones`, which maps names to roles."""
    values = tomllib.loads(importlib.resources.files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    if path is not None:
        try:
            values = _merged(values, tomllib.loads(Path(path).read_text("utf-8-sig")))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{path} is not UTF-8 TOML: {error}") from error
    settings = _validated(values, str(path))
    if not zones:
        return settings
    roles = {canonical(zone): canonical(role) for zone, role in zones.items()}
    return _validated(_merged(settings.model_dump(), {"zones": roles}), "--zones")


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _validated(values: dict[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise UserError(f"{source}: {'.'.join(map(str, first['loc']))}: {problem}.") from error
