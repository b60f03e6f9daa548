"""What to simulate: the settings, their presets, and the sessions they lead to."""

import dataclasses
from typing import Any

from dpen_jax.core.errors import UserError

# The least and greatest value of each number.
_LIMITS = {
    "seed": (0, 2**32 - 1),
    "drivers": (1, 10_000),
    "sessions": (1, 10_000),
    "duration_s": (1, 7200),
    "fps": (0.1, 120),
    "glances_per_minute": (0, 20),
    "face_width_px": (128, 3840),
    "scene_width_px": (128, 3840),
    "face_crf": (3, 48),
    "scene_crf": (3, 48),
}
_SHORTEST_RAW_S = 6


@dataclasses.dataclass(frozen=True)
class Settings:
    """Each field is also a flag of `python -m dpen_jax.simulate`, whose --help explains it."""

    seed: int = 0
    drivers: int = 16
    sessions: int = 24
    duration_s: float = 120
    fps: float = 2
    glances_per_minute: float = 10
    face_width_px: int = 1280
    scene_width_px: int = 1280
    face_crf: int = 30
    scene_crf: int = 30
    small_files: bool = False
    masks: bool = True
    splits: bool = True
    raw: bool = False
    # If set, sessions run until they hold this many points of gaze in all, whatever `duration_s` says.
    labels: int | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise UserError(f"--{name} is {getattr(self, name)}. Give a value from {least} to {most}.")
        if self.sessions < self.drivers:
            raise UserError(f"--sessions ({self.sessions}) counts all sessions, so it must be at least --drivers.")
        if self.labels is not None and self.labels < self.sessions:
            raise UserError(f"--labels ({self.labels}) counts all points of gaze, so it must be at least --sessions.")
        shortest_s = self.duration_s if self.labels is None else self.labels // self.sessions / self.fps
        if self.raw and shortest_s < _SHORTEST_RAW_S:
            raise UserError(
                f"--raw needs sessions of {_SHORTEST_RAW_S} s or more, so that all cameras hear the clap. "
                "Raise --duration_s or --labels."
            )


PRESETS = {
    "default": Settings(),
    "study": Settings(drivers=2, sessions=2, duration_s=60, fps=30, face_crf=24, scene_crf=24),
    "dpog": Settings(drivers=11, sessions=19, fps=30, face_crf=24, scene_crf=24, labels=143_675, splits=False),
    "sample": Settings(
        seed=1000,
        drivers=50,
        sessions=50,
        duration_s=24,
        glances_per_minute=4,
        face_width_px=640,
        scene_width_px=384,
        face_crf=34,
        scene_crf=41,
        small_files=True,
        masks=False,
    ),
}


def choose_settings(preset: str | None = None, **changes: Any) -> Settings:
    """A preset with some fields changed; None leaves a field alone. Raw drives start from "study"."""
    changes = {name: value for name, value in changes.items() if value is not None}
    preset = preset or ("study" if changes.get("raw") else "default")
    if preset not in PRESETS:
        raise UserError(f"there is no preset named {preset!r}. Choose from: {', '.join(PRESETS)}.")
    base = PRESETS[preset]
    if "drivers" in changes:
        changes.setdefault("sessions", round(changes["drivers"] * base.sessions / base.drivers))
    elif "sessions" in changes:
        changes["drivers"] = max(1, min(base.drivers, changes["sessions"]))
    if "duration_s" in changes and changes.setdefault("labels", None) is not None:
        raise UserError("--duration_s and --labels each set the length of a session. Give only one.")
    return dataclasses.replace(base, **changes)


@dataclasses.dataclass(frozen=True)
class Session:
    settings: Settings
    driver: int
    visit: int
    split: str | None
    labels: int | None

    @property
    def subject(self) -> str:
        return f"sim{self.settings.seed}_d{self.driver + 1:02d}"

    @property
    def name(self) -> str:
        return f"{self.subject}_s{self.visit + 1}"


def plan_sessions(settings: Settings) -> list[Session]:
    """Shares out the sessions, and the labels if they are counted. Splits are by driver."""
    visits = _visits(settings.drivers, settings.sessions)
    pairs = [(driver, visit) for driver, count in enumerate(visits) for visit in range(count)]
    return [
        Session(
            settings,
            driver,
            visit,
            split=_split(driver, settings.drivers) if settings.splits else None,
            labels=settings.labels and _share(settings.labels, settings.sessions, index),
        )
        for index, (driver, visit) in enumerate(pairs)
    ]


def _share(total: int, parts: int, index: int) -> int:
    return total // parts + (index < total % parts)


def _visits(drivers: int, sessions: int) -> list[int]:
    if (drivers, sessions) == (11, 19):
        # As in DPoG, where the paper's rule for splitting by session depends on these counts.
        return [3] + [2] * 6 + [1] * 4
    return [_share(sessions, drivers, driver) for driver in range(drivers)]


def _split(driver: int, drivers: int) -> str:
    test = max(1, round(0.2 * drivers)) if drivers >= 2 else 0
    validation = max(1, round(0.1 * drivers)) if drivers >= 3 else 0
    from_end = drivers - driver
    return "test" if from_end <= test else "validation" if from_end <= test + validation else "train"
