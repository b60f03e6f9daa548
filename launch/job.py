"""The training run that a launcher starts, checked before any machine is asked for."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError

CHECKOUT = Path(__file__).resolve().parent.parent
# What training exits with once SIGTERM has made it save.
SAVED_AND_STOPPED = 143

_CONFIG = flags.DEFINE_string("config", None, "The training config, by name or path. --config.a.b=v changes a field.")
_WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. A run that is there already is resumed.")
DRY_RUN = flags.DEFINE_bool("dry_run", False, "Print the commands instead of running them.")


@dataclasses.dataclass(frozen=True)
class Job:
    config: str
    workdir: str | None = None
    overrides: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_flags(cls) -> "Job":
        if not _CONFIG.value:
            raise UserError("--config is needed, for example --config dpen.")
        return cls(_CONFIG.value, _WORKDIR.value, cli.config_overrides())

    def arguments(self, *, distributed: bool) -> list[str]:
        """The command line after `python`."""
        return [
            *("-m", "dpen_jax.train", f"--config={self.config}"),
            *([f"--workdir={self.workdir}"] if self.workdir else []),
            *(f"--config.{field}={value}" for field, value in self.overrides.items()),
            *(["--distributed"] if distributed else []),
        ]

    def check(self, devices: int) -> None:
        batch_size = self._fields["train.batch_size"]
        if not self._fields["data.table"]:
            raise UserError("the config names no table. Add --config.data.table=PATH.")
        if batch_size % devices:
            raise UserError(
                f"a batch of {batch_size} does not divide over {devices} devices. "
                f"Use --config.train.batch_size={-(-batch_size // devices) * devices}, or another device count."
            )

    def for_cloud(self, devices: int) -> "Job":
        """The same job, for hosts that have a copy of the checkout and none of this machine's other files."""
        self.check(devices)
        paths = {f"--config.{field}": self._fields[field] for field in ("data.table", "data.records_dir")}
        for flag, path in {"--workdir": self.workdir, **paths}.items():
            if not (path or "").startswith("gs://"):
                raise UserError(f"{flag} must be a gs:// path: every host needs it, and their disks do not last.")
        self._check_weights_reach_hosts()
        if not Path(self.config).is_file():
            return self
        if not (path := Path(self.config).resolve()).is_relative_to(CHECKOUT / "configs"):
            raise UserError(f"{self.config} would not reach the hosts. Put it in {CHECKOUT / 'configs'}.")
        return dataclasses.replace(self, config=path.relative_to(CHECKOUT).as_posix())

    def _check_weights_reach_hosts(self) -> None:
        start_from, pretrained = self._fields["train.start_from"], self._fields["model.pretrained"]
        if start_from and not start_from.startswith("gs://"):
            raise UserError(f"train.start_from is {start_from}, which the hosts cannot read. Copy it to a gs:// path.")
        # The hosts get configs/, but have no PyTorch to read its formats with.
        is_shipped = re.fullmatch(r"configs/[^/]+\.safetensors", pretrained) and (CHECKOUT / pretrained).is_file()
        if pretrained.endswith((".safetensors", ".pth", ".pt", ".bin")) and not (start_from or is_shipped):
            raise UserError(
                f"model.pretrained is {pretrained}, which the hosts cannot read. "
                "Give a hub name, or save the weights in the checkout as configs/NAME.safetensors and give that."
            )

    @functools.cached_property
    def _fields(self) -> dict[str, Any]:
        from dpen_jax.core.config_files import load_config

        return load_config(self.config, self.overrides).flat()


def check_cloud_name(name: str) -> None:
    """Short enough for the names that Kubernetes derives from it."""
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", name):
        raise UserError(f"--name is {name!r}. Use up to 40 small letters, digits and hyphens, starting with a letter.")
