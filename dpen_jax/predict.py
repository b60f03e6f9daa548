"""Finds where a driver looks, and writes a track: one CSV row for each frame.

  python -m dpen_jax.predict --face face.mp4 --scene road.mp4 --out track.csv --overlay overlay.mp4
  python -m dpen_jax.predict --model runs/zones --table frames.csv --out track.csv
  python -m dpen_jax.predict --face 0 --out track.csv        (camera 0, live, with alerts; Ctrl-C ends it)

With no --model it needs no training: it learns from the drive itself where "forward" is.
"""

import math
from typing import TYPE_CHECKING, Any

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError

if TYPE_CHECKING:
    from dpen_jax.attention.rules import Event
    from dpen_jax.inference.settings import PredictSettings

_FACE = flags.DEFINE_string("face", None, "The driver: a video file, a camera's number, or a stream's address.")
_SCENE = flags.DEFINE_string("scene", None, "The road: a video file, or a camera or stream if --face is one.")
_TABLE = flags.DEFINE_string("table", None, "A frames table, instead of --face and --scene.")
_MODELS = flags.DEFINE_multi_string("model", [], "A run folder or bundle. Give it twice for a gaze and a zone model.")
_OUT = flags.DEFINE_string("out", "track.csv", "The track.")
_OVERLAY = flags.DEFINE_string("overlay", None, "Also write an MP4 video with the gaze, zone and alerts drawn on it.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace existing outputs.")
_OFFSET = flags.DEFINE_float(
    "scene_offset_s", None, "The scene video's time at the face video's first frame. By default, found from the sound."
)
_CHAPTERS = flags.DEFINE_bool("chapters", True, "Read on through the later chapter files of a GoPro recording.")
_RIGHT_HAND = flags.DEFINE_bool("right_hand_drive", False, "The steering wheel is on the right.")
_MIRRORED = flags.DEFINE_bool("mirrored", False, "The driver's picture is mirrored, as selfie cameras often save it.")
_DRIVER_AT = flags.DEFINE_list(
    "driver_at", None, "X,Y of the driver's face, as fractions of the picture. By default, the most prominent face."
)
_ROAD_AT = flags.DEFINE_list("road_at", None, "With no gaze model: X,Y of the road ahead, as fractions of the scene.")
_FIELD_OF_VIEW = flags.DEFINE_float(
    "field_of_view_deg", 127.0, "With no gaze model: the scene's width in degrees.", lower_bound=10, upper_bound=360
)
_FILTER = flags.DEFINE_bool("filter_zones", True, "Remove flicker from the zones of consecutive frames.")
_DURATION = flags.DEFINE_float("duration_s", None, "Live: stop after this many seconds.", lower_bound=0.001)
_PROFILES = flags.DEFINE_string("profiles", None, "A TOML file that changes the alerts' thresholds and zone roles.")


def main() -> None:
    if (_FACE.value is None) == (_TABLE.value is None):
        raise UserError("give either --face (a video, camera or stream) or --table (a frames table). See --help.")
    if _TABLE.value is not None:
        _predict_table(_TABLE.value)
    else:
        _predict_face(_FACE.value or "")


def _predict_table(table: str) -> None:
    from dpen_jax.inference.table import write_table_track

    _refuse("--table", _SCENE, _OVERLAY, _OFFSET, _DURATION, _PROFILES)
    write_table_track(table, _OUT.value, _MODELS.value, _settings(), overwrite=_OVERWRITE.value)


def _predict_face(face: str) -> None:
    from dpen_jax.attention.profiles import load_settings
    from dpen_jax.inference.live import write_live_track
    from dpen_jax.inference.video import write_video_track
    from dpen_jax.media.live import is_live

    if _SCENE.value and is_live(_SCENE.value) != is_live(face):
        raise UserError("one of --face and --scene is live and the other is a file. Give two of a kind.")
    if not _SCENE.value:
        _refuse("a run that has no --scene", _OFFSET, _ROAD_AT)
    arguments = (face, _OUT.value, _SCENE.value, _MODELS.value, _settings())
    options: dict[str, Any] = {
        "overlay": _OVERLAY.value,
        "overwrite": _OVERWRITE.value,
        "alert_settings": load_settings(_PROFILES.value),
    }
    if is_live(face):
        _refuse("a camera or stream", _OFFSET)
        write_live_track(*arguments, on_alert=_print_alert, duration_s=_DURATION.value, **options)
    else:
        _refuse("a video file", _DURATION)
        write_video_track(*arguments, scene_offset_s=_OFFSET.value, chapters=_CHAPTERS.value, **options)


def _settings() -> "PredictSettings":
    from dpen_jax.faces.camera import FaceCamera
    from dpen_jax.inference.settings import PredictSettings

    camera = FaceCamera(_MIRRORED.value, _fractions(_DRIVER_AT))
    return PredictSettings(camera, _RIGHT_HAND.value, _FIELD_OF_VIEW.value, _fractions(_ROAD_AT), _FILTER.value)


def _fractions(flag: flags.FlagHolder) -> tuple[float, float] | None:
    if flag.value is None:
        return None
    try:
        x, y = map(float, flag.value)
    except ValueError:
        x = y = math.nan
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise UserError(f"--{flag.name} takes X,Y as fractions from the top left corner, such as 0.3,0.5.")
    return x, y


def _refuse(mode: str, *unusable: flags.FlagHolder) -> None:
    for flag in unusable:
        if flag.value is not None:
            raise UserError(f"--{flag.name} does not go with {mode}. Leave it out.")


def _print_alert(alert: "Event") -> None:
    print(f"{alert.alert_s:.2f} s: {alert.message}", flush=True)


if __name__ == "__main__":
    cli.run(main)
