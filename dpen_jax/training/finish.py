"""From a trained state to a bundle and its score."""

import collections
import contextlib
import logging

import jax
from etils import epath

from dpen_jax.core import hosts
from dpen_jax.core.buckets import staged_anywhere
from dpen_jax.core.files import is_remote
from dpen_jax.core.identity import rows_fingerprint, session_media
from dpen_jax.evaluation.baselines import fit_baselines
from dpen_jax.evaluation.run import evaluate
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.models.bundle import FOLDER_IN_RUN, Bundle, Manifest, Provenance
from dpen_jax.models.networks import Weights
from dpen_jax.reports.evaluation_tables import print_metrics
from dpen_jax.training.experiment import Experiment
from dpen_jax.training.mesh import replicated
from dpen_jax.training.radius import fit_radii
from dpen_jax.training.step import TrainState

_log = logging.getLogger(__name__)


def finish(experiment: Experiment, state: TrainState, folder: epath.Path) -> None:
    """Every host must call it, since each may hold a part of the weights."""
    gather = jax.jit(lambda weights: weights, out_shardings=replicated(experiment.trainer.mesh))
    weights = jax.device_get(gather(state.parameters | state.statistics))
    if hosts.leads():
        _make_bundle(experiment, weights, int(state.step)).save(folder / FOLDER_IN_RUN)
        _log.info("Model (step %d): %s", int(state.step), folder / FOLDER_IN_RUN)
        if "test" in experiment.splits:
            _score_test_split(folder, experiment.table.path)


def _make_bundle(experiment: Experiment, weights: Weights, step: int) -> Bundle:
    config, table, rows = experiment.config, experiment.table, experiment.training.rows
    preprocessing = experiment.records.preprocessing.model_copy()
    if config.task == "gaze":
        sizes = collections.Counter(map(tuple, experiment.training.labels["scene_size_px"].astype(int).tolist()))
        preprocessing.scene_size_px = sizes.most_common(1)[0][0]
    subjects, sessions = {row.subject for row in rows}, session_media(rows)
    if config.train.start_from:
        # What the first model learned from is no fairer to test on than before.
        inherited = Bundle.load(config.train.start_from).provenance
        subjects.update(inherited.subjects)
        sessions = {
            name: sessions.get(name, set()) | inherited.sessions.get(name, set())
            for name in sessions | inherited.sessions
        }
    provenance = Provenance(
        protocol=experiment.protocol,
        table=rows_fingerprint(table),
        subjects=sorted(subjects),
        sessions=sessions,
        step=step,
    )
    manifest = Manifest(
        config=config,
        preprocessing=preprocessing,
        zones=experiment.zones,
        provenance=provenance,
    )
    faces = find_table_faces(table.rows) if preprocessing.needs_face else None
    bundle = Bundle(manifest, weights, fit_baselines(config.task, table.rows, faces, [row.index for row in rows]))
    if config.task == "gaze":
        manifest.radii = fit_radii(bundle, table, experiment.validation.rows, {row.session for row in rows})
    return bundle


def _score_test_split(folder: epath.Path, table: str) -> None:
    results = folder / "test"
    with staged_anywhere(results) if is_remote(results) else contextlib.nullcontext(results) as out:
        # A table's own split column may put one session on both sides; the report then says so.
        metrics = evaluate(folder, table, "test", out, overwrite=True, allow_trained_sessions=True)
    print_metrics(metrics)
    print(f"Report: {results / 'report.html'}")
