"""A small made-up study whose truth is known: a flat street, a nearer sign, a dashboard, and a head that turns."""

import functools

import cv2
import numpy as np

from dpen_jax.media.video_writer import VideoWriter
from tests.media.sounds import RATE, cabin_sound, clock, heard

SECONDS, SCENE_FPS, GLASSES_FPS = 6, 10, 8
SCENE_OFFSET_S, GLASSES_OFFSET_S, GLASSES_RATE = -0.4, 0.5, 1.012
BLINK_S, DASHBOARD_S = (1.0, 1.3), (3.0, 3.5)
SIGN_PX, STREET_PX = np.array([330.0, 170.0]), np.array([250.0, 140.0])
_SIGN_PARALLAX_PX = 14


@functools.cache
def texture(seed, width, height):
    rng = np.random.default_rng(seed)
    picture = np.full((height, width, 3), 130, np.uint8)
    for _ in range(width * height // 150):
        corner = rng.integers(-9, (width, height))
        cv2.rectangle(picture, corner, corner + rng.integers(3, 18, 2), rng.integers(30, 230, 3).tolist(), -1)
    return cv2.GaussianBlur(picture, (0, 0), 0.7)


def scene_picture(time_s, seed=0, sign_shift_px=0):
    picture = texture(seed, 760, 360)[:, round(time_s * 10) + 20 :][:, :640].copy()
    x, y = SIGN_PX.astype(int) + np.array([sign_shift_px, 0])
    picture[y - 14 : y + 14, x - 14 : x + 14] = texture(seed + 50, 28, 28)
    return picture


def glasses_picture(time_s):
    picture = cv2.warpAffine(scene_picture(time_s, sign_shift_px=_SIGN_PARALLAX_PX), _view(time_s), (640, 480))
    picture = cv2.convertScaleAbs(picture, alpha=0.7, beta=50)
    picture[270:] = texture(99, 640, 210) // 4
    return picture


def true_point(scene_time_s):
    return SIGN_PX if scene_time_s > 2 else STREET_PX


def glasses_gaze(time_s):
    if BLINK_S[0] < time_s < BLINK_S[1]:
        return np.full(2, np.nan)
    if DASHBOARD_S[0] < time_s < DASHBOARD_S[1]:
        return np.array([320.0, 400.0])
    x, y = true_point(time_s) + np.array([_SIGN_PARALLAX_PX * (time_s > 2), 0]) - 0.5
    return _view(time_s) @ (x, y, 1) + 0.5


def glasses_to_scene_s(time_s):
    return (time_s - GLASSES_OFFSET_S) / GLASSES_RATE + SCENE_OFFSET_S


def write_session(folder, face=None):
    """face.mp4, scene.mp4, glasses.mp4 and gaze.csv. `face` is the face video's one picture; by default, black."""
    face = np.zeros((32, 32, 3), np.uint8) if face is None else face
    sound = cabin_sound(5, SECONDS + 4)
    cameras = {
        "face": (SCENE_FPS, lambda t: t + SCENE_OFFSET_S, lambda _: face),
        "scene": (SCENE_FPS, lambda t: t, scene_picture),
        "glasses": (GLASSES_FPS, glasses_to_scene_s, glasses_picture),
    }
    for seed, (name, (fps, to_scene_s, picture)) in enumerate(cameras.items()):
        track = heard(sound, 2 + to_scene_s(clock(SECONDS)), seed=seed), RATE
        with VideoWriter(folder / f"{name}.mp4", fps=fps, preset="ultrafast", sound=track) as video:
            for frame in range(SECONDS * fps):
                video.write(picture(to_scene_s(frame / fps)))
    rows = [(t, *glasses_gaze(glasses_to_scene_s(t))) for t in np.arange(0, SECONDS, 0.01)]
    np.savetxt(folder / "gaze.csv", rows, "%.3f", ",", header="time_s,x_px,y_px", comments="")


def _view(time_s):
    view = cv2.getRotationMatrix2D((320, 180), 4, 1.9)
    view[:, 2] += (50 * np.sin(2 * time_s), 10 * np.cos(time_s))
    return view
