"""How a driver's head, eyes and lids carry out a script of fixations."""

import bisect
import dataclasses
from collections.abc import Iterator

import numpy as np

from dpen_jax.simulator.cabin import NOMINAL_EYES_M
from dpen_jax.simulator.gaze_script import START_S, Fixation
from dpen_jax.simulator.geometry import Wander, angles_deg, rotation, smoothstep

NECK_TO_EYES_M = np.array([0, 0.075, 0.095])
_SHUT_BELOW = 0.2
# Yaw and pitch that the eyes will turn in the head; the head makes up the rest.
_EYE_REACH_DEG = np.array([28.0, 24.0])
_HEAD_TURN_S = 0.4
_LID_CLOSING_S, _LID_OPENING_S = 0.07, 0.15


@dataclasses.dataclass(frozen=True)
class Habits:
    """What stays the same about a driver's movements from session to session."""

    eye_height_m: float
    # The share of a gaze shift, in yaw and pitch, that the head makes.
    head_share: np.ndarray
    head_rest_deg: np.ndarray
    # Yaw and pitch from the visual to the optical axis, for the left and the right eye.
    optical_axes_deg: np.ndarray
    blink_interval_s: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Habits":
        outward, downward = rng.normal(5, 1.2, 2), rng.normal(1.5, 1.2) + rng.normal(0, 0.4, 2)
        return cls(
            eye_height_m=rng.uniform(-0.04, 0.04),
            head_share=rng.uniform(0.2, 0.8) * np.array([1, rng.uniform(0.55, 0.9)]),
            head_rest_deg=rng.normal(0, (2, 3, 2)),
            optical_axes_deg=np.stack([outward * (-1, 1), -downward], axis=1),
            blink_interval_s=rng.uniform(3, 7),
        )

    def take_seat(self, rng: np.random.Generator) -> np.ndarray:
        """Where the eyes rest, with the seat set afresh."""
        return NOMINAL_EYES_M + rng.uniform(-1, 1, 3) * (0.02, 0.015, 0.06) + (0, self.eye_height_m, 0)


@dataclasses.dataclass(frozen=True)
class Pose:
    """The driver at one moment, in the car's axes."""

    neck_m: np.ndarray
    head_deg: np.ndarray
    # Midway between the eyes, where the line of sight starts.
    eyes_m: np.ndarray
    gaze_deg: np.ndarray
    focus_distance_m: float
    openness: float
    glance_zone: str
    event: str

    @property
    def zone(self) -> str:
        return "eyes_closed" if self.openness < _SHUT_BELOW else self.glance_zone

    @property
    def pupils_visible(self) -> bool:
        return self.openness >= 0.5


@dataclasses.dataclass(frozen=True)
class _Move:
    fixation: Fixation
    saccade_s: float
    aim_deg: np.ndarray
    head_goal_deg: np.ndarray


class Driver:
    def __init__(
        self, rng: np.random.Generator, habits: Habits, seat_m: np.ndarray, script: Iterator[Fixation]
    ) -> None:
        self.habits = habits
        self._script = script
        self._seat_m = seat_m
        self._shifting_m = Wander(rng, (0.018, 0.008, 0.02), (12, 150))
        self._jolts_m = Wander(rng, (0.0015, 0.0015, 0.001), (0.4, 2))
        self._head_drift_deg = Wander(rng, (2.2, 1.8, 1.8), (3, 40))
        self._eye_drift_deg = Wander(rng, (0.12, 0.12), (0.3, 1.5))
        self._head_rng, self._blink_rng = rng.spawn(2)
        self._moves: list[_Move] = []
        self._blinks = [(START_S, START_S)]

    def pose(self, time_s: float) -> Pose:
        moves = self._recent_moves(time_s)
        previous, current = moves[-2:]
        head_deg = self._head_deg(moves, time_s)
        # Turning the head also leans the body a little.
        lean_m = (0.0005 * head_deg[0], 0, -0.0005 * head_deg[1])
        neck_m = self._seat_m - NECK_TO_EYES_M + self._shifting_m(time_s) + self._jolts_m(time_s) + lean_m
        eyes_m = neck_m + rotation(*head_deg) @ NECK_TO_EYES_M

        sight_m = current.fixation.target(time_s) - eyes_m
        gaze_deg = angles_deg(sight_m)
        progress = (time_s - current.fixation.start_s) / current.saccade_s
        if progress < 1:
            gaze_deg += (1 - smoothstep(progress)) * (angles_deg(previous.fixation.target(time_s) - eyes_m) - gaze_deg)
        blink = self._blink(time_s)
        return Pose(
            neck_m=neck_m,
            head_deg=head_deg,
            eyes_m=eyes_m,
            gaze_deg=gaze_deg + self._eye_drift_deg(time_s),
            focus_distance_m=float(np.linalg.norm(sight_m)),
            openness=1 - max(blink, _closure(previous.fixation, current.fixation, time_s)),
            glance_zone=(current if progress >= 0.5 else previous).fixation.zone,
            event="blink" if blink > 0.5 else "saccade" if progress < 1 else "fixation",
        )

    def _recent_moves(self, time_s: float) -> list[_Move]:
        """Enough of the latest moves that the head has finished the first of them."""
        while not self._moves or self._moves[-1].fixation.start_s <= time_s:
            self._moves.append(self._plan(next(self._script)))
        end = bisect.bisect(self._moves, time_s, key=lambda move: move.fixation.start_s)
        return self._moves[max(end - 5, 0) : end]

    def _plan(self, fixation: Fixation) -> _Move:
        aim_deg = angles_deg(fixation.target(fixation.start_s) - self._seat_m)
        amplitude_deg = float(np.linalg.norm(aim_deg - self._moves[-1].aim_deg)) if self._moves else 0
        goal_deg = aim_deg * self.habits.head_share * self._head_rng.uniform(0.75, 1.2)
        goal_deg = np.clip(goal_deg, aim_deg - _EYE_REACH_DEG, aim_deg + _EYE_REACH_DEG)
        # The "main sequence": a saccade takes 21 ms, and 2.2 ms more for each degree.
        return _Move(fixation, 0.021 + 0.0022 * amplitude_deg, aim_deg, goal_deg)

    def _head_deg(self, moves: list[_Move], time_s: float) -> np.ndarray:
        """The head sets off with the eyes and arrives after them, while they hold the target."""
        goals = np.array([move.head_goal_deg for move in moves])
        elapsed = np.array([time_s - move.fixation.start_s for move in moves[1:]]) / _HEAD_TURN_S
        yaw, pitch = goals[0] + smoothstep(elapsed**0.7) @ np.diff(goals, axis=0)
        return self.habits.head_rest_deg + self._head_drift_deg(time_s) + (yaw, pitch, 0)

    def _blink(self, time_s: float) -> float:
        while self._blinks[-1][0] <= time_s:
            start_s = self._blinks[-1][1] + 0.4 + self._blink_rng.exponential(self.habits.blink_interval_s)
            self._blinks.append((start_s, start_s + _LID_CLOSING_S + self._blink_rng.uniform(0, 0.07)))
        start_s, reopen_s = self._blinks[bisect.bisect(self._blinks, time_s, key=lambda blink: blink[0]) - 1]
        return float(smoothstep((time_s - start_s) / _LID_CLOSING_S) - smoothstep((time_s - reopen_s) / _LID_OPENING_S))


def _closure(previous: Fixation, current: Fixation, time_s: float) -> float:
    if current.zone == "eyes_closed":
        return float(smoothstep((time_s - current.start_s) / _LID_CLOSING_S))
    if previous.zone == "eyes_closed":
        return 1 - float(smoothstep((time_s - current.start_s) / _LID_OPENING_S))
    return 0.0
