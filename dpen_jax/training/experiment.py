"""A config and a table, resolved into the data, task and step that a run needs."""

import collections
import logging
import math

import jax
import numpy as np

from dpen_jax.core.config import Config
from dpen_jax.core.frames_table import FramesTable
from dpen_jax.core.protocols import assign_splits, protocol_name
from dpen_jax.data.batches import Batches, batch_shapes
from dpen_jax.data.examples import check_labels, select_examples, zone_names
from dpen_jax.data.records import Records
from dpen_jax.data.sample_cache import choose_caches
from dpen_jax.models.dpen_plus import FEATURE_PARTS
from dpen_jax.models.preprocessing import Preprocessing
from dpen_jax.training.mesh import by_row, data_mesh
from dpen_jax.training.step import Trainer, TrainState
from dpen_jax.training.tasks import make_task

_log = logging.getLogger(__name__)
_SESSIONS_TO_FIND_THE_ROAD = 4
_ROWS_TO_TUNE_FEATURES = 300


class Experiment:
    def __init__(self, config: Config, table: FramesTable) -> None:
        self.config, self.table = config, table
        batch_size = config.train.batch_size
        mesh = data_mesh(batch_size)
        self.protocol, self.splits = protocol_name(table, config), assign_splits(table, config)
        check_labels(table, self.splits, config)
        training, validation = ([r for r in table.rows if self.splits[r.index] == s] for s in ("train", "validation"))
        self.zones = zone_names(training, config)

        preprocessing = Preprocessing.for_model(config.model)
        self.records = Records(table, preprocessing, config.data.records_dir)
        self.training = select_examples("train", training, self.records, config, self.zones)
        self.validation = select_examples("validation", validation, self.records, config, self.zones)

        epoch = self.training.epoch()
        self.total_steps = config.train.steps or math.ceil(config.train.epochs * len(epoch) / batch_size)
        zone_counts = collections.Counter(
            self.training.rows[i if i >= 0 else self.training.thinned[0]].zone for i in epoch
        )
        self.task = make_task(config, np.array([zone_counts[zone] for zone in self.zones]))
        self.trainer = Trainer(config, self.task, len(self.zones), self.total_steps, mesh, self._frozen_parts())
        self._warn_of_little_data()

        training_rows, validation_rows = ([row.index for row in each.rows] for each in (self.training, self.validation))
        spare_bytes = self.trainer.spare_device_bytes(
            batch_shapes(self.training, preprocessing.blank_sample(), batch_size)
        )
        caches = choose_caches(self.records, training_rows, validation_rows, config.data, by_row(mesh), spare_bytes)
        self.training_batches = Batches(self.training, caches[0], batch_size, by_row(mesh))
        self._validation_batches = Batches(self.validation, caches[1], batch_size, by_row(mesh))

    def validation_outputs(self, state: TrainState) -> dict[str, np.ndarray]:
        weights = state.parameters | state.statistics
        parts = [jax.device_get(self.trainer.infer(weights, b["inputs"])) for b in self._validation_batches.in_order()]
        return {name: np.concatenate([part[name] for part in parts])[: len(self.validation)] for name in parts[0]}

    def _frozen_parts(self) -> tuple[str, ...]:
        """Features that are fine-tuned on a few rows learn them by heart, and do worse on the rest of the drive."""
        adapts = self.config.train.start_from and self.config.model.network == "dpen_plus"
        if not adapts or len(self.training) >= _ROWS_TO_TUNE_FEATURES:
            return ()
        _log.info("With under %d rows, the face's and eyes' features stay as they are.", _ROWS_TO_TUNE_FEATURES)
        return FEATURE_PARTS

    def _warn_of_little_data(self) -> None:
        config = self.config
        if len(self.training) < config.train.batch_size:
            _log.warning("There are fewer training rows than train.batch_size, so each batch repeats rows.")
        uses_triplets = config.model.network == "dpen" and config.model.use_calibration and config.loss.triplet_weight
        sessions = len({row.session for row in self.training.rows})
        if config.model.network == "dpen_plus" and sessions < _SESSIONS_TO_FIND_THE_ROAD:
            _log.warning("With %d training session(s) the model may miss the road under other mountings.", sessions)
        if uses_triplets and sessions == 1:
            _log.warning("The training rows are all of one session, so there are no triplets and that loss is zero.")
