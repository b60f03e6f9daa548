"""Writes one sample of each stored format: `python -m tests.formats.write_samples tests/formats/v2`.

Add a folder when a format changes. Never rewrite an old one: it stands for the files that users already have.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from dpen_jax.core.frames_table import FramesTable, read_frames_table
from dpen_jax.inference.table import predict_table
from dpen_jax.models.bundle import Bundle
from dpen_jax.training.run import train
from tests.drawn_table import tiny_config, write_drawn_table
from tfds_dpog.build import build_records

CONFIGS = {"dpen": "dpen_small", "dpen_plus": "dpen_plus_small", "zones": "zones_small"}
CHECKPOINT_STEP, LAST_STEP = 20, 24
TABLE = "data/frames.csv"


def outputs_on_table(bundle, table):
    """Through the face models, the crops and the network, so that a change in any of them shows."""
    predictions = predict_table(read_frames_table(table).rows, [Bundle.load(bundle)])
    return {name: np.stack([one.outputs[name] for one in predictions]) for name in predictions[0].outputs}


def losses(run):
    return {line["step"]: line["loss"] for line in map(json.loads, (run / "metrics.jsonl").read_text().splitlines())}


def write_samples(scratch):
    """Writes into the current folder, with relative paths, so that the samples name no place on this machine."""
    write_drawn_table(Path(TABLE).parent, splits=("train", "train", "validation"), rows_each=3)
    settings = {"train__steps": LAST_STEP, "train__checkpoint_every": CHECKPOINT_STEP, "train__log_every": 1}
    expected = {}
    for name, config in CONFIGS.items():
        # The zone network needs longer before its answer depends on the picture.
        longer = {"train__steps": 200, "train__checkpoint_every": 200} if name == "zones" else {}
        bundle = train(tiny_config(config, TABLE, **settings | longer), scratch / name)
        shutil.copytree(bundle, f"bundles/{name}")
        expected[name] = {key: value.tolist() for key, value in outputs_on_table(bundle, TABLE).items()}
    shutil.copytree(scratch / f"dpen_plus/checkpoints/{CHECKPOINT_STEP}", f"run/checkpoints/{CHECKPOINT_STEP}")
    # Orbax notes the folder's full path in these markers, and only looks for their presence.
    for marker in Path("run").rglob("commit_success.txt"):
        marker.write_text("")
    shutil.copy(scratch / "dpen_plus/run.json", "run")
    expected["later_losses"] = [loss for step, loss in losses(scratch / "dpen_plus").items() if step > CHECKPOINT_STEP]
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    _write_records(scratch / "records")


def _write_records(scratch):
    first_two = FramesTable(TABLE, read_frames_table(TABLE).rows[:2])
    built = Path(build_records(first_two, scratch).data_dir)
    metadata = shutil.copytree(built, "records" / built.relative_to(scratch)) / "metadata.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"table": TABLE}))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(sys.argv[1]):
        write_samples(Path(folder))
