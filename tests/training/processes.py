"""The train command in real processes, with mishaps at exact moments.

The processes are forked from one that has done the imports, which are half of a tiny run's time.
"""

import atexit
import json
import multiprocessing
import os
import resource
import runpy
import socket
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np

from tests.drawn_table import tiny_flags

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["dpen_jax.training.run", "dpen_jax.training.finish", __name__])


class Training:
    """A started process. `mishaps` are functions that it calls first; `settings` override the tiny config."""

    def __init__(self, table, workdir, *mishaps, flags=(), cwd=".", **settings):
        self._output = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        arguments = [*tiny_flags("dpen_small", table, **settings), f"--workdir={workdir}", *flags]
        self._process = _FORKS.Process(target=_main, args=(arguments, mishaps, self._output.name, cwd), daemon=True)
        self._process.start()

    def end(self, code=0):
        """Waits, checks the exit code and returns the output."""
        self._process.join(400)
        self._process.kill()
        with self._output as file:
            output = file.read()
        assert self._process.exitcode == code, output
        assert "Traceback" not in output, output
        return output


def cluster_flags(count):
    """For each of `count` processes, the flags that join them over loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    return [[coordinator, f"--process_count={count}", f"--process_index={index}"] for index in range(count)]


def saved_steps(workdir):
    return sorted(int(folder.name) for folder in (workdir / "checkpoints").iterdir() if folder.name.isdigit())


def saved_arrays(workdir, step):
    """Every array of a checkpoint: weights, batch statistics and the optimiser's state."""
    import jax
    import orbax.checkpoint as ocp

    folder, checkpointer = workdir / "checkpoints" / str(step) / "default", ocp.PyTreeCheckpointer()
    as_numpy = jax.tree.map(
        lambda _: ocp.RestoreArgs(restore_type=np.ndarray), checkpointer.metadata(folder).item_metadata.tree
    )
    tree = checkpointer.restore(folder, restore_args=as_numpy)
    return {jax.tree_util.keystr(path): array for path, array in jax.tree.leaves_with_path(tree)}


def logged(workdir, name):
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [(line["step"], line[name]) for line in lines if name in line]


def assert_same_result(workdir, reference):
    ours, theirs = saved_arrays(workdir, 60), saved_arrays(reference, 60)
    assert len(ours) > 100
    assert {name: x.tobytes() for name, x in ours.items()} == {name: x.tobytes() for name, x in theirs.items()}
    weights = Path("bundle", "weights.safetensors")
    assert (workdir / weights).read_bytes() == (reference / weights).read_bytes()
    assert logged(workdir, "loss")[-1] == logged(reference, "loss")[-1]
    assert [step for step, _ in logged(workdir, "loss")] == [10, 20, 30, 40, 50, 60]


def signal_at(step, number):
    _edit_batches(lambda now, batch: os.kill(os.getpid(), number) or batch if now == step else batch)


def fail_at(step):
    from dpen_jax.core.errors import UserError

    def fail(now, batch):
        if now == step:
            raise UserError("this host lost its disk.")
        return batch

    _edit_batches(fail)


def not_finite_at(steps):
    def spoil(now, batch):
        labels = batch["labels"]
        return batch | {"labels": labels | {"point": labels["point"] * np.nan}} if now in steps else batch

    _edit_batches(spoil)


def kill_while_saving(step):
    """Once the arrays are written, and before the checkpoint gets its name."""

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith(f"checkpoints/{step}"):
            os.kill(os.getpid(), 9)

    sys.addaudithook(watch)


def fill_disk_at(step, largest_file_bytes):
    def fill(now, batch):
        if now == step:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file_bytes, largest_file_bytes))
        return batch

    _edit_batches(fill)


def devices(count):
    import jax

    jax.config.update("jax_num_cpu_devices", count)


def note_batches(file):
    """Writes a line for each step, with the labels of the rows that this process was given."""

    def note(now, batch):
        shards = sorted(batch["labels"]["point"].addressable_shards, key=lambda shard: shard.index[0].start or 0)
        with file.open("a") as lines:
            print(json.dumps([now, np.concatenate([shard.data for shard in shards]).tolist()]), file=lines)
        return batch

    _edit_batches(note)


def noted_batches(file):
    return dict(map(json.loads, file.read_text().splitlines()))


def _edit_batches(edit):
    from dpen_jax.data.batches import Batches

    shuffled = Batches.shuffled
    Batches.shuffled = lambda self, seed, steps, *others: (
        edit(step, batch) for step, batch in enumerate(shuffled(self, seed, steps, *others), steps.start + 1)
    )


def _main(arguments, mishaps, output, cwd):
    with Path(output).open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    os.chdir(cwd)
    for mishap in mishaps:
        mishap()
    sys.argv[1:] = arguments
    try:
        runpy.run_module("dpen_jax.train", run_name="__main__", alter_sys=True)
    except Exception:
        traceback.print_exc()
        sys.exit(70)
    finally:
        # A forked process would skip JAX's shutdown barrier.
        atexit._run_exitfuncs()
