"""Gets and releases a Cloud TPU slice as a queued resource. What runs on it is in tpu_workers.py."""

import dataclasses
import json
import logging
import re
from collections.abc import Sequence

from dpen_jax.core.errors import UserError
from launch.job import check_cloud_name
from launch.shell import Shell

_log = logging.getLogger(__name__)
ABSENT, ACTIVE = "ABSENT", "ACTIVE"
# Not a state of the API's: SUSPENDING or SUSPENDED at a person's request, which must not be undone.
RELEASED = "RELEASED"
# The runtime, and how many of the units in the type's name make one chip.
_FAMILIES = {
    "v4": ("tpu-ubuntu2204-base", 2),
    "v5litepod": ("v2-alpha-tpuv5-lite", 1),
    "v5p": ("v2-alpha-tpuv5", 2),
    "v6e": ("v2-alpha-tpuv6e", 1),
}


@dataclasses.dataclass(frozen=True)
class SliceRequest:
    accelerator_type: str
    spot: bool = False
    runtime_version: str | None = None
    create_flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(rf"({'|'.join(_FAMILIES)})-[1-9]\d*", self.accelerator_type) or not self.chips:
            raise UserError(
                f"--accelerator_type is {self.accelerator_type!r}. Give one such as v4-32, v5litepod-16 (v5e), v5p-32 "
                "or v6e-16. For later TPUs, use launch.gke."
            )

    @property
    def chips(self) -> int:
        family, units = self.accelerator_type.split("-")
        return int(units) // _FAMILIES[family][1]

    def flags(self) -> list[str]:
        runtime = self.runtime_version or _FAMILIES[self.accelerator_type.split("-")[0]][0]
        spot = ["--spot"] if self.spot else []
        return [
            f"--accelerator-type={self.accelerator_type}",
            f"--runtime-version={runtime}",
            *spot,
            *self.create_flags,
        ]


class Slice:
    """The queued resource and its node, which share one name."""

    def __init__(self, name: str, zone: str, project: str | None, shell: Shell, poll_s: float) -> None:
        check_cloud_name(name)
        self.name, self.shell, self.poll_s = name, shell, poll_s
        self._where = [f"--zone={zone}", *([f"--project={project}"] if project else [])]
        self._listing_in_dry_run = "[]"

    def gcloud(self, *words: str) -> list[str]:
        return ["gcloud", "compute", "tpus", *words, *self._where, "--quiet"]

    def state(self) -> str:
        # Unlike `describe`, a listing tells a missing slice from a failed call.
        command = self.gcloud("queued-resources", "list", "--format=json")
        for resource in json.loads(self.shell.read(command, in_dry_run=self._listing_in_dry_run)):
            if resource["name"].rpartition("/")[2] == self.name:
                state = resource["state"]
                by_user = state["state"].startswith("SUSPEND") and state.get("stateInitiator") == "USER"
                return RELEASED if by_user else state["state"]
        return ABSENT

    def acquire(self, request: SliceRequest) -> None:
        """Returns once the slice is active. One that was preempted is deleted and asked for again."""
        last, asked = None, False
        while (state := self.state()) != ACTIVE:
            if state != last:
                _log.info("%s is %s.", self.name, state)
            last = state
            if asked and state in (ABSENT, RELEASED):
                raise UserError(f"{self.name} was deleted while it waited in the queue.")
            if asked and state == "FAILED":
                raise UserError(f"the request failed. See `gcloud compute tpus queued-resources describe {self.name}`.")
            if state in (ABSENT, RELEASED, "SUSPENDED", "FAILED"):
                if state != ABSENT:
                    self.delete()
                self._create(request)
                asked = True
            self.shell.sleep(self.poll_s)

    def delete(self) -> None:
        self.shell.run(self.gcloud("queued-resources", "delete", self.name, "--force"))

    def _create(self, request: SliceRequest) -> None:
        self.shell.run(self.gcloud("queued-resources", "create", self.name, f"--node-id={self.name}", *request.flags()))
        self._listing_in_dry_run = json.dumps([{"name": self.name, "state": {"state": ACTIVE}}])
