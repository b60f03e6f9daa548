"""Scores a model on a frames table, beside its baselines, and writes metrics.json, predictions.csv and report.html.

python -m dpen_jax.evaluate --model runs/a --table frames.csv --split test --out runs/a/test
python -m dpen_jax.evaluate --model runs/a --table frames.csv --out results --boxes boxes.csv \\
    --compare GazeRefineNet=points.csv --compare_maps TASED-Net=maps.csv
"""

from absl import flags

from dpen_jax.core import cli

_MODEL = flags.DEFINE_string("model", None, "A run folder or a bundle.", required=True)
_TABLE = flags.DEFINE_string("table", None, "The frames table.", required=True)
_SPLIT = flags.DEFINE_string("split", "test", "train, validation, test or all. A new table with none is scored whole.")
_OUT = flags.DEFINE_string("out", None, "The folder for the results.", required=True)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace the results of another model, table or split.")
_ALLOW = flags.DEFINE_bool("allow_trained_sessions", False, "Score sessions that the model was trained on.")
_COMPARE = flags.DEFINE_multi_string("compare", [], "NAME=FILE: another method's x_px and y_px, or zone.")
_COMPARE_MAPS = flags.DEFINE_multi_string("compare_maps", [], "NAME=FILE: another method's heat_map files.")
_BOXES = flags.DEFINE_string("boxes", None, "A CSV of object boxes, for the car-in-front baseline.")
_DETECTOR = flags.DEFINE_string("detector", None, "A detector for that baseline, such as facebook/detr-resnet-50.")
_FIELD_OF_VIEW = flags.DEFINE_float("field_of_view_deg", None, "The scene's width in degrees. Default: the config's.")
_GROUP_BY = flags.DEFINE_list("group_by", [], "Columns: a zone histogram and entropy for each combination of values.")


def main() -> None:
    from dpen_jax.core.named_paths import named_paths
    from dpen_jax.evaluation.run import evaluate
    from dpen_jax.reports.evaluation_tables import print_metrics

    metrics = evaluate(
        _MODEL.value,
        _TABLE.value,
        _SPLIT.value,
        _OUT.value,
        overwrite=_OVERWRITE.value,
        allow_trained_sessions=_ALLOW.value,
        compare=named_paths(_COMPARE.value),
        compare_maps=named_paths(_COMPARE_MAPS.value),
        boxes=_BOXES.value,
        detector=_DETECTOR.value,
        field_of_view_deg=_FIELD_OF_VIEW.value,
        group_by=_GROUP_BY.value,
    )
    print_metrics(metrics)
    print(f"Report: {_OUT.value}/report.html")


if __name__ == "__main__":
    cli.run(main)
