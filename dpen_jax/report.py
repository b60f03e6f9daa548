"""Turns a track into an attention report: one HTML page, and the same numbers as JSON beside it.

  python -m dpen_jax.report --track track.csv --face face.mp4 --scene road.mp4 --out report.html

The track comes from dpen_jax.predict or from any tracker: only time_s and zone are needed.
"""

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError

_TRACK = flags.DEFINE_string("track", None, "The track: a CSV file with time_s and zone.", required=True)
_OUT = flags.DEFINE_string("out", "report.html", "The page. The numbers go beside it, as .json.")
_FACE = flags.DEFINE_string("face", None, "The driver's video, to show each event's frame.")
_SCENE = flags.DEFINE_string("scene", None, "The road video, for the heat map, events and objects.")
_TASKS = flags.DEFINE_string("tasks", None, "Task intervals: a CSV file with start_s, end_s, and optional task.")
_SESSION = flags.DEFINE_string("session", None, "Report only this session of the track.")
_ZONES = flags.DEFINE_list("zones", [], "Roles of your own zones: NAME=road, NAME=mirror, NAME=away or NAME=unknown.")
_PROFILES = flags.DEFINE_string("profiles", None, "A TOML file that changes thresholds or adds profiles.")
_BOXES = flags.DEFINE_string("boxes", None, "Objects in the road video, as a CSV file, to see which were missed.")
_DETECT = flags.DEFINE_bool("detect", False, 'Find those objects with a detector. Needs the "scenes" extra.')
_DETECTOR = flags.DEFINE_string("detector", None, "Another detector, by hub name or folder. Implies --detect.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace an existing page and its JSON.")


def main() -> None:
    from dpen_jax.attention.profiles import load_settings
    from dpen_jax.reports.attention import write_attention_report

    write_attention_report(
        _TRACK.value,
        _OUT.value,
        face=_FACE.value,
        scene=_SCENE.value,
        tasks=_TASKS.value,
        session=_SESSION.value,
        settings=load_settings(_PROFILES.value, _zone_roles()),
        boxes=_BOXES.value,
        detector=_DETECTOR.value or _DETECT.value,
        overwrite=_OVERWRITE.value,
    )


def _zone_roles() -> dict[str, str]:
    if bare := [entry for entry in _ZONES.value if "=" not in entry]:
        raise UserError(f"--zones has {bare[0]!r}, with no role. Write, for example, --zones {bare[0]}=away.")
    return dict(entry.rsplit("=", 1) for entry in _ZONES.value)


if __name__ == "__main__":
    cli.run(main)
