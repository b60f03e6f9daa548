"""Stand-ins for gcloud, SLURM, kubectl, nvidia-smi and the hosts' Python: `stand_ins.py TOOL ARGUMENTS...`.

They accept only flags from the tools' reference pages. A TPU host is a folder, in which remote commands really run.
FAKE_CLOUD is their folder; its `plan.json` says what goes wrong, and `calls.jsonl` records every call.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

CLOUD = Path(os.environ["FAKE_CLOUD"])
PLAN = json.loads((CLOUD / "plan.json").read_text())
RESOURCE = CLOUD / "resource.json"
HOSTS = [CLOUD / "hosts" / str(index) for index in range(2)]
RUNTIMES = {
    "v4": "tpu-ubuntu2204-base",
    "v5litepod": "v2-alpha-tpuv5-lite",
    "v5p": "v2-alpha-tpuv5",
    "v6e": "v2-alpha-tpuv6e",
}
# Positional arguments, required flags, flags with a value, and switches.
GCLOUD = {
    ("queued-resources", "create"): (
        "name",
        "--node-id --accelerator-type --runtime-version",
        "--network --subnetwork --service-account --labels --valid-until-duration",
        "--spot --reserved --guaranteed --internal-ips --async",
    ),
    ("queued-resources", "list"): ("", "", "--filter --limit", ""),
    ("queued-resources", "delete"): ("name", "", "", "--force --async"),
    ("tpu-vm", "ssh"): ("name", "", "--worker --command --ssh-flag --output-directory", "--internal-ip"),
    ("tpu-vm", "scp"): ("source target", "", "--worker --scp-flag", "--recurse --compress --internal-ip"),
}


def parse(arguments, positionals="", required="", valued="", switches=""):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in positionals.split():
        parser.add_argument(name)
    for name in f"{required} {valued}".split():
        parser.add_argument(name, required=name in required.split())
    for name in switches.split():
        parser.add_argument(name, action="store_true")
    return parser.parse_args(arguments)


def count(path):
    """How often this has been called with `path` before."""
    with path.open("a") as file:
        file.write(".")
        return file.tell() - 1


def gcloud(arguments):
    assert arguments[:2] == ["compute", "tpus"]
    positionals, required, valued, switches = GCLOUD[tuple(arguments[2:4])]
    given = parse(
        arguments[4:], positionals, f"{required} --zone", f"{valued} --project --format", f"{switches} --quiet"
    )
    resource = json.loads(RESOURCE.read_text()) if RESOURCE.exists() else None
    return {"create": create, "list": list_all, "delete": delete, "ssh": ssh, "scp": scp}[arguments[3]](given, resource)


def create(given, resource):
    if resource:
        return "ALREADY_EXISTS"
    if given.runtime_version != RUNTIMES[given.accelerator_type.split("-")[0]]:
        return "the runtime does not suit the accelerator"
    for host in HOSTS:
        host.mkdir(parents=True)
    states = PLAN.get("queue", ["WAITING_FOR_RESOURCES", "ACTIVE"])
    RESOURCE.write_text(json.dumps({"name": given.name, "node": given.node_id, "states": states}))
    return 0


def list_all(given, resource):
    assert given.format == "json"
    if count(CLOUD / "listings") in PLAN.get("failed_listings", []):
        return "connection reset"
    listing = [{"name": f"projects/p/locations/{given.zone}/queuedResources/other", "state": {"state": "ACTIVE"}}]
    if resource:
        if (CLOUD / "taken").exists():
            resource |= {"states": ["SUSPENDING", "SUSPENDED"], "by": (CLOUD / "taken").read_text()}
            (CLOUD / "taken").unlink()
        state = {"state": resource["states"][0], "stateInitiator": resource.get("by", "SERVICE")}
        listing.append(
            {"name": f"projects/p/locations/{given.zone}/queuedResources/{resource['name']}", "state": state}
        )
        RESOURCE.write_text(json.dumps(resource | {"states": resource["states"][1:] or resource["states"]}))
    return print(json.dumps(listing))


def delete(given, resource):
    if not resource or resource["name"] != given.name:
        return "NOT_FOUND"
    if not given.quiet or not (given.force or resource["states"][0] in ("ACCEPTED", "FAILED", "SUSPENDED")):
        return "cannot delete without --quiet, or in this state without --force"
    RESOURCE.unlink()
    return shutil.rmtree(CLOUD / "hosts")


def reachable(name, worker, resource):
    if not resource or resource["node"] != name or resource["states"] != ["ACTIVE"]:
        sys.exit("the TPU is not ready")
    return HOSTS if worker == "all" else [HOSTS[int(worker or 0)]]


def ssh(given, resource):
    # Reading the output to its end also shows that a detached run does not hold the connection open.
    results = [
        subprocess.run(
            ["bash", "-c", given.command], cwd=host, env=os.environ | {"HOME": str(host)}, stdout=-1, text=True
        )
        for host in reachable(given.name, given.worker, resource)
    ]
    print("".join(result.stdout for result in results), end="")
    return max(result.returncode for result in results)


def scp(given, resource):
    name, path = given.target.split(":")
    for host in reachable(name, given.worker, resource):
        shutil.copy(given.source, host / path)


def python3(arguments):
    """A host's own Python, which only installs."""
    if PLAN.get("install_fails"):
        return "no space left on device"
    if arguments[1:3] == ["uv", "venv"]:
        Path(arguments[-1], "bin").mkdir(parents=True, exist_ok=True)
        shutil.copy(CLOUD / "bin" / "train", Path(arguments[-1], "bin", "python"))
    assert Path("setup.cfg").exists()
    return 0


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def train(arguments):
    """Each start takes the next of the plan's endings: an exit code, "wait", or who takes the slice away."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    host = Path(os.environ["HOME"]).name
    start = count(CLOUD / f"starts-{host}")
    ending = PLAN.get("endings", [0])[start]
    if ending in ("SERVICE", "USER") and host == "1":
        (CLOUD / "taking").write_text(ending)
        (CLOUD / "taking").rename(CLOUD / "taken")
    print(f"the last words of host {host}", flush=True)
    if "--distributed" in arguments and RESOURCE.exists():
        (CLOUD / f"joined-{start}-{host}").touch()
        for peer in HOSTS:
            wait_for(CLOUD / f"joined-{start}-{peer.name}")
    if ending == "wait":
        return wait_for(CLOUD / "finish")
    return ending if isinstance(ending, int) else 1


def sbatch(arguments):
    valued = "--job-name --nodes --gpus-per-node --ntasks-per-node --cpus-per-task --time --signal --open-mode"
    given = parse(arguments, valued=f"{valued} --partition --account --mem", switches="--requeue")
    assert given.ntasks_per_node == given.gpus_per_node, "JAX gives each task one GPU"
    script = sys.stdin.read()
    assert script.startswith("#!")
    for restarts in range(10):
        environment = os.environ | {"SLURM_JOB_ID": "7"} | ({"SLURM_RESTART_COUNT": str(restarts)} if restarts else {})
        subprocess.run(["bash", "-c", script], env=environment)
        if not (given.requeue and (CLOUD / "requeued").exists()):
            break
        (CLOUD / "requeued").unlink()


def srun(arguments):
    program = next(index for index, word in enumerate(arguments) if not word.startswith("--"))
    parse(arguments[:program], valued="--cpus-per-task --kill-on-bad-exit")
    return subprocess.run(["train", *arguments[program + 1 :]]).returncode


def scontrol(arguments):
    assert arguments == ["requeue", "7"]
    (CLOUD / "requeued").touch()


def kubectl(arguments):
    assert arguments[0] == "create" and parse(arguments[1:], required="--filename").filename == "-"
    (CLOUD / "manifest.json").write_text(sys.stdin.read())


def nvidia_smi(arguments):
    parse(arguments, required="--query-gpu --format")
    print(*range(PLAN.get("gpus", 4)), sep="\n")


if __name__ == "__main__":
    with (CLOUD / "calls.jsonl").open("a") as calls:
        calls.write(json.dumps(sys.argv[1:]) + "\n")
    sys.exit(globals()[sys.argv[1].replace("-", "_")](sys.argv[2:]))
