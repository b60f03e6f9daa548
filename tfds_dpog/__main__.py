"""Builds the `dpog` TFDS data set from a frames table.

python -m tfds_dpog --table frames.csv --data_dir DIR [--file_format tfrecord]
"""

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError

_TABLE = flags.DEFINE_string("table", None, "The frames table.", required=True)
_DATA_DIR = flags.DEFINE_string("data_dir", None, "The TFDS data folder to build in.", required=True)
_FILE_FORMAT = flags.DEFINE_enum(
    "file_format",
    "array_record",
    ["array_record", "tfrecord"],
    "tfds.data_source reads the first, tfds.load the second.",
)
_BUILDER_CONFIG = flags.DEFINE_enum(
    "builder_config", "gaze", ["gaze", "zones", "surround_625", "cropped", "frames"], "Which pictures a record holds."
)
_BEAM = flags.DEFINE_bool("beam", False, "Run on Apache Beam, locally unless --beam_option names a runner.")
_BEAM_OPTIONS = flags.DEFINE_multi_string("beam_option", [], "A pipeline option, such as runner=DataflowRunner.")
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace records that were built from another table.")


def main() -> None:
    from dpen_jax.core.buckets import configure_bucket_client
    from dpen_jax.core.frames_table import read_frames_table
    from tfds_dpog.build import build_records

    if _BEAM_OPTIONS.value and not _BEAM.value:
        raise UserError("--beam_option needs --beam.")
    configure_bucket_client()
    builder = build_records(
        read_frames_table(_TABLE.value),
        _DATA_DIR.value,
        config=_BUILDER_CONFIG.value,
        file_format=_FILE_FORMAT.value,
        beam_options=[f"--{option}" for option in _BEAM_OPTIONS.value] if _BEAM.value else None,
        overwrite=_OVERWRITE.value,
    )
    counts = ", ".join(f"{split.num_examples} {name}" for name, split in builder.info.splits.items())
    print(f"{counts} records in {builder.data_dir}")


if __name__ == "__main__":
    cli.run(main)
