"""Makes a frames table, DIR/frames.csv, from raw recordings or from a public data set.

  python -m dpen_jax.prepare --format recordings --source recordings.csv --out DIR
  python -m dpen_jax.prepare --format lbw|lisa|eve|columbia|folders --source FOLDER --out DIR

recordings.csv has a row for each session: subject, session, face, scene, glasses (three videos) and gaze (the
glasses' export). The videos are aligned by their sound. Where that cannot work, add scene_offset_s or
glasses_offset_s: that video's time at the face video's first frame. DIR/report.html shows the quality.
Run the same command again to resume.
"""

from absl import flags

from dpen_jax.core import cli

_FORMAT = flags.DEFINE_string("format", None, "recordings, lbw, lisa, eve, columbia or folders.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "The list of recordings, or the data set's folder.", required=True)
_OUT = flags.DEFINE_string("out", None, "The folder to write frames.csv in.", required=True)
_EVERY = flags.DEFINE_integer("every", 1, "Keep one frame in this many.")
_EXCLUDE = flags.DEFINE_string("exclude", None, "Recordings: a CSV of spans to leave out (session, start_s, end_s).")
_CHECKED = flags.DEFINE_string(
    "checked", None, "Recordings: a CSV of true points (session, face_time_s or scene_time_s, x_px, y_px) to score by."
)
_CHECKED_TIMES = flags.DEFINE_string(
    "checked_times", None, "Recordings: a CSV of true alignments (session, video, time_s, scene_time_s) to score by."
)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace an existing table and report.")


def main() -> None:
    from dpen_jax.sources.build import prepare

    prepare(
        _FORMAT.value,
        _SOURCE.value,
        _OUT.value,
        every=_EVERY.value,
        exclude=_EXCLUDE.value,
        checked=_CHECKED.value,
        checked_times=_CHECKED_TIMES.value,
        overwrite=_OVERWRITE.value,
    )


if __name__ == "__main__":
    cli.run(main)
