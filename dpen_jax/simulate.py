"""Renders simulated drives with exact ground truth: videos, masks, and DIR/frames.csv.

    python -m dpen_jax.simulate --out DIR --seed 1
    python -m dpen_jax.simulate --out DIR --seed 1 --raw

A preset gives every setting; the other flags change single ones. Needs the "simulator" extra.
"""

import dataclasses

from absl import flags

from dpen_jax.core import cli
from dpen_jax.simulator.settings import PRESETS, Settings, choose_settings

flags.DEFINE_string("out", None, "The folder to write.", required=True)
flags.DEFINE_enum("preset", None, list(PRESETS), "The size and kind of data: study with --raw, else default.")
flags.DEFINE_integer("seed", None, "The same seed gives the same drivers, sessions and labels.")
flags.DEFINE_integer("drivers", None, "The number of drivers.")
flags.DEFINE_integer("sessions", None, "The number of sessions in all, each with its own car, street and mountings.")
flags.DEFINE_float("duration_s", None, "The length of each session.")
flags.DEFINE_integer("labels", None, "In place of a duration: drive until there are this many points of gaze in all.")
flags.DEFINE_float("fps", None, "Frames a second: 2 gives varied frames for training, 30 shows glances.")
flags.DEFINE_float("glances_per_minute", None, "About how often drivers look away from the street.")
flags.DEFINE_integer("face_width_px", None, "The width of the face video, which is 16:9.")
flags.DEFINE_integer("scene_width_px", None, "The width of the scene video (16:9) and the glasses video (4:3).")
flags.DEFINE_integer("face_crf", None, "H.264 compression; higher is smaller and worse. Sessions vary by 3 either way.")
flags.DEFINE_integer("scene_crf", None, "The same, for the scene and glasses videos.")
flags.DEFINE_boolean("small_files", None, "Encode slowly, for files several times smaller.")
flags.DEFINE_boolean("masks", None, "Write class masks and object boxes.")
flags.DEFINE_boolean("splits", None, "Write a split column, by driver.")
flags.DEFINE_boolean("raw", None, "Record as a study would: unaligned videos with sound, glasses and a gaze export.")
flags.DEFINE_integer("workers", None, "Sessions rendered at once; one a core if not given.")
flags.DEFINE_boolean("overwrite", False, "Replace an earlier simulation in --out.")


def main() -> None:
    from dpen_jax.simulator.run import simulate

    given = flags.FLAGS
    changes = {field.name: given[field.name].value for field in dataclasses.fields(Settings)}
    simulate(given.out, choose_settings(given.preset, **changes), workers=given.workers, overwrite=given.overwrite)


if __name__ == "__main__":
    cli.run(main)
