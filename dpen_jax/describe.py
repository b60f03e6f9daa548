"""Counts a frames table's drivers, sessions and frames, and the classes in its scenes and under its points of gaze.

python -m dpen_jax.describe --table frames.csv --out statistics
python -m dpen_jax.describe --table frames.csv --out statistics --config dpen --segmenter HUB_NAME
"""

from absl import flags

from dpen_jax.core import cli

_TABLE = flags.DEFINE_string("table", None, "The frames table.", required=True)
_OUT = flags.DEFINE_string("out", None, "The folder for statistics.json and statistics.html.", required=True)
_CONFIG = flags.DEFINE_string("config", None, "Count the splits of this config's protocol. Takes --config.a.b=v.")
_CLASSES = flags.DEFINE_string("classes", None, "The masks' id and name columns. Default: classes.csv by the table.")
_SEGMENTER = flags.DEFINE_string("segmenter", "", "A segmentation model's hub name or folder, in place of masks.")
_MAX_FRAMES = flags.DEFINE_integer("max_frames", 2000, "Count classes on this many frames; 0 for all.", lower_bound=0)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace the statistics of another table.")


def main() -> None:
    from dpen_jax.core.config_files import load_config
    from dpen_jax.evaluation.description import describe
    from dpen_jax.reports.description_page import print_description

    overrides = cli.config_overrides()
    statistics = describe(
        _TABLE.value,
        _OUT.value,
        config=load_config(_CONFIG.value or "dpen", overrides) if _CONFIG.value or overrides else None,
        classes=_CLASSES.value,
        segmenter=_SEGMENTER.value,
        max_frames=_MAX_FRAMES.value,
        overwrite=_OVERWRITE.value,
    )
    print_description(statistics)
    print(f"Report: {_OUT.value}/statistics.html")


if __name__ == "__main__":
    cli.run(main)
