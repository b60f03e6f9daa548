"""The bundle: a trained model with all that is needed to run it. JSON and safetensors only, so it cannot run code."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pydantic
import safetensors.numpy
from etils import epath

from dpen_jax.core.config import Config
from dpen_jax.core.errors import UserError
from dpen_jax.core.files import PathLike, is_remote, staged
from dpen_jax.faces.face import Face
from dpen_jax.models.compiled import compile_inference, inference_function
from dpen_jax.models.preprocessing import Preprocessing, Sample, stack_samples

FORMAT_VERSION = 1
FOLDER_IN_RUN = "bundle"
_MANIFEST, _WEIGHTS, _BASELINES = "bundle.json", "weights.safetensors", "baselines.safetensors"
# Each batch shape costs a compilation, so inputs are padded to one of these.
# On a CPU, a larger batch's scratch memory is too large for malloc to reuse, and is faulted in at every call.
_BATCH_SIZES = {"cpu": (1, 4), "accelerator": (1, 16, 256)}


class Provenance(pydantic.BaseModel):
    """What a model was trained on."""

    protocol: str
    # `identity.rows_fingerprint` of the whole table.
    table: str
    subjects: list[str]
    # `identity.session_media` of the training rows.
    sessions: dict[str, set[str]]
    step: int

    @pydantic.field_serializer("sessions")
    def _sorted(self, sessions: dict[str, set[str]]) -> dict[str, list[str]]:
        return {name: sorted(media) for name, media in sessions.items()}


class Radii(pydantic.BaseModel):
    """Radii meant to hold 90% of the truths, as fractions of the scene's width."""

    single_frame: float
    with_session: float


class Manifest(pydantic.BaseModel):
    format_version: int = FORMAT_VERSION
    config: Config
    preprocessing: Preprocessing
    zones: tuple[str, ...] = ()
    radii: Radii | None = None
    provenance: Provenance


@dataclasses.dataclass(eq=False)
class Bundle:
    manifest: Manifest
    weights: Mapping[str, np.ndarray]
    baselines: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    path: epath.Path | None = None

    @classmethod
    def load(cls, path: PathLike) -> "Bundle":
        """Opens a bundle folder, or the bundle in a run folder."""
        folder = next(
            (f for f in (epath.Path(path), epath.Path(path, FOLDER_IN_RUN)) if (f / _MANIFEST).exists()), None
        )
        if folder is None:
            raise UserError(f"{path} is not a bundle or a finished run: it has no {_MANIFEST}. Train it to the end.")
        try:
            fields = json.loads((folder / _MANIFEST).read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(f"{folder} has format version {fields['format_version']}. Upgrade dpen_jax to open it.")
            return cls(Manifest(**fields), _read_arrays(folder / _WEIGHTS), _read_arrays(folder / _BASELINES), folder)
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise UserError(f"{folder} is damaged: {' '.join(str(error).split())[:200]}. Copy it again.") from error

    def save(self, folder: PathLike) -> None:
        if is_remote(folder):
            self._write(epath.Path(folder))
        else:
            with staged(folder) as draft:
                self._write(epath.Path(draft))

    @property
    def config(self) -> Config:
        return self.manifest.config

    @property
    def task(self) -> str:
        return self.config.task

    @property
    def zones(self) -> tuple[str, ...]:
        return self.manifest.zones

    @property
    def provenance(self) -> Provenance:
        return self.manifest.provenance

    @property
    def preprocessing(self) -> Preprocessing:
        return self.manifest.preprocessing

    @property
    def needs_face(self) -> bool:
        return self.preprocessing.needs_face

    @property
    def needs_scene(self) -> bool:
        return "scene" in self.preprocessing.view_sizes

    def covers(self, face: Face, frame_size: tuple[int, int]) -> bool:
        return self.preprocessing.covers(face, frame_size)

    def sample(self, face_image: np.ndarray, scene_image: np.ndarray | None, face: Face | None) -> Sample:
        return self.preprocessing.sample(face_image, scene_image, face)

    def predict(self, samples: Sequence[Sample], activation_maps: bool = False) -> dict[str, np.ndarray]:
        """The network's outputs, each with one row for each sample."""
        sizes = _BATCH_SIZES["cpu" if jax.default_backend() == "cpu" else "accelerator"]
        batches = []
        for start in range(0, max(len(samples), 1), sizes[-1]):
            part = list(samples[start : start + sizes[-1]])
            size = next(size for size in sizes if size >= len(part))
            part += [self.preprocessing.blank_sample()] * (size - len(part))
            batches.append(self._compiled(stack_samples(part)))
        names = [name for name in batches[0] if activation_maps or name != "activation_maps"]
        return {name: np.concatenate([batch[name] for batch in batches])[: len(samples)] for name in names}

    def inference_function(self, plain: bool = False) -> tuple[Callable[[Any, Sample], dict[str, jax.Array]], Any]:
        """A pure `function(weights, batch)`, and the weights. `plain` means float32 and no rewritten layers."""
        return inference_function(self.config.model, len(self.zones), self.weights, plain)

    @functools.cached_property
    def _compiled(self) -> Callable[[Sample], dict[str, jax.Array]]:
        return compile_inference(self.config.model, len(self.zones), self.weights)

    def _write(self, folder: epath.Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, arrays in ((_WEIGHTS, self.weights), (_BASELINES, self.baselines)):
            (folder / name).write_bytes(
                safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
            )
        # Last, because object stores have no rename and this file is what marks a bundle.
        (folder / _MANIFEST).write_text(self.manifest.model_dump_json(indent=1))


def _read_arrays(path: epath.Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(path.read_bytes())
