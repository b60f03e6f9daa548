"""Trains on a Cloud TPU slice of one or many hosts. Nothing here has run on a real TPU.

  python -m launch.tpu train --name dpen --zone us-west4-a --accelerator_type v5litepod-16 --spot --config dpen \\
      --config.data.table=gs://B/frames.csv --config.data.records_dir=gs://B/records --workdir gs://B/run

  train    create, setup and start; do so again after each preemption; delete the slice when training ends
  create   ask for the slice and wait for it
  setup    install this checkout on every host
  start    start training, detached
  logs     follow a host's log
  status   show the state of the slice and of its hosts
  stop     save and end the run, keeping the slice
  delete   release the slice
"""

import collections

from absl import flags

from dpen_jax.core import cli
from dpen_jax.core.errors import UserError
from launch import job as job_flags
from launch.job import Job
from launch.shell import Shell
from launch.tpu_slice import ACTIVE, Slice, SliceRequest
from launch.tpu_supervisor import train_to_the_end
from launch.tpu_workers import Workers

_ACTIONS = ("train", "create", "setup", "start", "logs", "status", "stop", "delete")

flags.adopt_module_key_flags(job_flags)
_NAME = flags.DEFINE_string("name", None, "The slice's name.", required=True)
_ZONE = flags.DEFINE_string("zone", None, "The Google Cloud zone.", required=True)
_PROJECT = flags.DEFINE_string("project", None, "The Google Cloud project. By default, gcloud's own.")
_TYPE = flags.DEFINE_string("accelerator_type", "", "For train, create and start: v4-32, v5litepod-16, v6e-16, ...")
_SPOT = flags.DEFINE_bool("spot", False, "Ask for spot capacity, which is cheaper and can be preempted.")
_RUNTIME = flags.DEFINE_string("runtime_version", None, "The hosts' image. By default, the one for the type.")
_CREATE = flags.DEFINE_multi_string("create_flag", [], "One more flag for gcloud's create: --create_flag=--reserved.")
_WORKER = flags.DEFINE_string("worker", "0", "For logs: a host's number, or all.")
_KEEP = flags.DEFINE_bool("keep", False, "For train: keep the slice, and go on paying for it, when training ends.")
_MAX_RESTARTS = flags.DEFINE_integer("max_restarts", 20, "For train: give up after this many.", lower_bound=0)
_POLL_S = flags.DEFINE_float("poll_s", 60, "Seconds between looks at the slice.", lower_bound=0)


def main() -> None:
    tpu = Slice(_NAME.value, _ZONE.value, _PROJECT.value, Shell(job_flags.DRY_RUN.value), _POLL_S.value)
    match cli.subcommand():
        case "train":
            train_to_the_end(Job.from_flags(), tpu, _request(), max_restarts=_MAX_RESTARTS.value, keep=_KEEP.value)
        case "create":
            tpu.acquire(_request())
        case "setup":
            Workers(tpu).set_up()
        case "start":
            Workers(tpu).start(Job.from_flags().for_cloud(_request().chips))
        case "logs":
            Workers(tpu).follow_log(_WORKER.value)
        case "status":
            _show_status(tpu)
        case "stop":
            Workers(tpu).stop()
        case "delete":
            tpu.delete()
        case _:
            raise UserError(f"the first argument must be one of: {', '.join(_ACTIONS)}. See --help.")


def _request() -> SliceRequest:
    return SliceRequest(_TYPE.value, _SPOT.value, _RUNTIME.value, _CREATE.value)


def _show_status(tpu: Slice) -> None:
    state = tpu.state()
    hosts = collections.Counter(Workers(tpu).states() if state == ACTIVE or tpu.shell.dry_run else [])
    if not tpu.shell.dry_run:
        print(f"{tpu.name}: {state}")
        for host_state, count in hosts.items():
            print(f"hosts {'that exited with ' * host_state.isdigit()}{host_state}: {count}")


if __name__ == "__main__":
    cli.run(main, subcommands=_ACTIONS)
