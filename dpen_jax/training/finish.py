"""From a trained state to a bundle."""

import collections
import logging

import jax
import numpy as np

from dpen_jax.core.identity import rows_fingerprint, session_media
from dpen_jax.evaluation.baselines import fit_baselines
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.models.bundle import Bundle, Manifest, Provenance, RadiusScales
from dpen_jax.models.networks import Weights
from dpen_jax.training.experiment import Experiment
from dpen_jax.training.mesh import replicated
from dpen_jax.training.step import TrainState
from dpen_jax.training.tasks import gaze_errors_px

_log = logging.getLogger(__name__)
_RADIUS_COVERAGE = 0.9


def gather_weights(experiment: Experiment, state: TrainState) -> Weights:
    """Whole arrays on this host. Every host must call it."""
    gather = jax.jit(lambda weights: weights, out_shardings=replicated(experiment.trainer.mesh))
    return jax.device_get(gather(state.parameters | state.statistics))


def fit_radius(experiment: Experiment, state: TrainState) -> RadiusScales | None:
    """From validation sessions that were not trained on; the others would promise too much. Every host must call it."""
    trained = {row.session for row in experiment.training.rows}
    unseen = np.array([row.session not in trained for row in experiment.validation.rows])
    if experiment.config.task != "gaze":
        return None
    if not unseen.any():
        _log.info("No validation session is apart from training, so this model gives no radius_px.")
        return None
    outputs = experiment.validation_outputs(state)
    unit_px = experiment.validation.labels["scene_size_px"][:, 0] * outputs.get("spread", 1.0)
    single_frame, with_session = (
        float(np.quantile((errors / unit_px)[unseen], _RADIUS_COVERAGE, method="higher"))
        for errors in gaze_errors_px(outputs, experiment.validation)
    )
    return RadiusScales(single_frame=single_frame, with_session=with_session)


def make_bundle(experiment: Experiment, weights: Weights, radius_scales: RadiusScales | None, step: int) -> Bundle:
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
        radius_scales=radius_scales,
        provenance=provenance,
    )
    faces = find_table_faces(table.rows) if preprocessing.needs_face else None
    return Bundle(manifest, weights, fit_baselines(config.task, table.rows, faces, [row.index for row in rows]))
