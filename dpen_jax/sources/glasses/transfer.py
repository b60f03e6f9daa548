"""Carries the gaze point from the glasses' picture to the scene camera's, in the manner of RANSAC-Flow."""

import dataclasses
import enum

import numpy as np

from dpen_jax.sources.glasses.local_matching import Place, locate
from dpen_jax.sources.glasses.view_matching import ViewMatch, find_view, follow_view, project, scaled_grey, view_motion

# Pictures are matched at these sizes, where a degree covers about as many pixels in both.
_GLASSES_PX, _SCENE_PX = 640, 1280
_MAX_MAGNIFICATION = 1.3
# While the driver looks away from the road, the costly search runs on one frame in this many.
_SEARCH_EVERY = 4
_SPARSE_FRAMES_S = 0.2
_PARALLAX_MARGIN = 0.1
# Chosen on simulated drives, to reject mirrors and the dashboard but keep plain cars, asphalt and sky.
_CONVINCING_SIMILARITY, _FAIR_SIMILARITY = 0.65, 0.5
_FAIR_AGREEMENT, _MIN_AGREEMENT = 0.6, 0.28
_SUPPORT_PX, _FAIR_SUPPORT_PX, _SKY_SUPPORT_PX = 75, 130, 180
_MAX_BRIGHTNESS_DIFFERENCE = 45


class Verdict(enum.StrEnum):
    OK = "ok"
    NO_GAZE = "no_gaze"
    NO_MATCH = "no_match"
    OUTSIDE_SCENE = "outside_scene"
    CABIN = "cabin"
    DOUBTFUL = "doubtful"
    UNREADABLE = "unreadable"


@dataclasses.dataclass(frozen=True)
class Transfer:
    """`homography` is the coarse alignment of the two full pictures."""

    verdict: Verdict
    point_px: np.ndarray | None = None
    homography: np.ndarray | None = None


class GazeCarrier:
    """Give it a recording's frames in order, and it is many times faster than on unrelated pairs."""

    def __init__(self) -> None:
        self._glasses: np.ndarray | None = None
        self._time_s = 0.0
        # The view's latest motion, and the time it took.
        self._motion, self._motion_s = np.eye(3), 1.0
        self._homography: np.ndarray | None = None
        self._frames_lost = 0
        self._scene_px = _SCENE_PX

    def carry(
        self, glasses: np.ndarray, scene: np.ndarray, gaze_px: np.ndarray, frame_time_s: float, gaze_time_s: float
    ) -> Transfer:
        """Takes two RGB pictures of one moment, and the gaze in the first (NaN if there is none).

        The times are the glasses frame's and the gaze's own. They differ by up to half a frame.
        """
        glasses_grey, glasses_scale = scaled_grey(glasses, _GLASSES_PX)
        self._follow_head(glasses_grey, frame_time_s)
        match, scene_grey, scene_scale = self._match(glasses_grey, scene)
        if not _is_inside(gaze_px, glasses):
            return Transfer(Verdict.NO_GAZE)
        if match is None:
            return Transfer(Verdict.NO_MATCH)
        from_glasses, to_scene = _to_matching(glasses_scale), np.linalg.inv(_to_matching(scene_scale))
        homography = to_scene @ match.homography @ from_glasses
        if not _is_inside(project(homography, gaze_px), scene, margin=_PARALLAX_MARGIN):
            return Transfer(Verdict.OUTSIDE_SCENE, homography=homography)
        seen_px = project(from_glasses, gaze_px)
        # The head turned on between the gaze sample and the frame, and took the picture with it.
        seen_px += (project(self._motion, seen_px) - seen_px) * (frame_time_s - gaze_time_s) / self._motion_s
        place = locate(glasses_grey, scene_grey, match, seen_px)
        point_px = project(to_scene, place.point_px)
        verdict = _judge(place) if _is_inside(point_px, scene) else Verdict.OUTSIDE_SCENE
        return Transfer(verdict, point_px if verdict == Verdict.OK else None, homography)

    def _follow_head(self, glasses: np.ndarray, time_s: float) -> None:
        if self._glasses is not None and time_s > self._time_s:
            motion = view_motion(self._glasses, glasses)
            self._motion, self._motion_s = np.eye(3) if motion is None else motion, time_s - self._time_s
            if self._homography is not None:
                self._homography = self._homography @ np.linalg.inv(self._motion)
        self._glasses, self._time_s = glasses, time_s

    def _match(self, glasses: np.ndarray, scene: np.ndarray) -> tuple[ViewMatch | None, np.ndarray, float]:
        """The match, and the grey scene picture and scale that it refers to."""
        grey, scale = scaled_grey(scene, self._scene_px)
        match = None if self._homography is None else follow_view(glasses, grey, self._homography)
        search = self._frames_lost % _SEARCH_EVERY == 0 or self._motion_s > _SPARSE_FRAMES_S
        if match is None and search and (found := find_view(glasses, scaled_grey(scene, _SCENE_PX)[0])):
            # A scene camera with a narrow lens shows detail that the glasses lack, which would count as a mismatch.
            shrink = min(1.0, _MAX_MAGNIFICATION / found.magnification)
            self._scene_px, self._homography = (
                round(_SCENE_PX * shrink),
                np.diag([shrink, shrink, 1]) @ found.homography,
            )
            grey, scale = scaled_grey(scene, self._scene_px)
            match = follow_view(glasses, grey, self._homography)
        self._frames_lost = 0 if match else self._frames_lost + 1
        if match:
            self._homography = match.homography / np.linalg.norm(match.homography)
        return match, grey, scale


def _judge(place: Place) -> Verdict:
    """The less the detail at the point proves, the closer it must lie to places that both cameras see."""
    similarity, agreement = min(place.similarity), min(place.agreement)
    # One camera often burns the sky out, so it need not look alike; being far away, it has no parallax to find.
    if similarity >= _CONVINCING_SIMILARITY or (place.is_sky and place.support_px <= _SKY_SUPPORT_PX):
        return Verdict.OK
    support_px = _FAIR_SUPPORT_PX if similarity >= _FAIR_SIMILARITY and agreement >= _FAIR_AGREEMENT else _SUPPORT_PX
    if place.support_px > support_px or place.brightness_difference > _MAX_BRIGHTNESS_DIFFERENCE:
        return Verdict.CABIN
    return Verdict.OK if agreement >= _MIN_AGREEMENT else Verdict.DOUBTFUL


def _is_inside(point_px: np.ndarray, picture: np.ndarray, margin: float = 0.0) -> bool:
    return bool((np.abs(point_px / picture.shape[1::-1] - 0.5) < 0.5 + margin).all())


def _to_matching(scale: float) -> np.ndarray:
    """Tables measure from the first pixel's corner; OpenCV, from its centre."""
    return np.array([[scale, 0, -0.5], [0, scale, -0.5], [0, 0, 1]])
