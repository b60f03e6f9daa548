#!/bin/bash
# What one TPU host does: worker.sh setup | start PYTHON_ARGUMENTS... | status | stop | errors
# gcloud repeats a command when the connection drops, so each is safe to run twice.
set -euo pipefail
cd "$(dirname "$0")/.."
state=$(dirname "$PWD")

# The lock is held for as long as the run lives, and a reboot frees it.
running() { ! flock -n "$state/lock" true; }

action=$1
shift
case $action in
  setup)
    # The image's Python is too old for JAX, so uv brings another.
    python3 -m pip install --quiet --user uv
    python3 -m uv venv --quiet --allow-existing --seed --python 3.12 "$state/venv"
    python3 -m uv pip install --quiet --python "$state/venv/bin/python" --editable ".[tpu]"
    ;;
  start)
    exec 9>"$state/lock"
    if ! flock -w 1 9; then
      printf '%s\0' "$@" | cmp -s - "$state/command" && exit 0
      echo "Another run is using this host. Stop it first." >&2
      exit 1
    fi
    printf '%s\0' "$@" >"$state/command"
    rm -f "$state/exit_code" "$state/stopped" "$state/pid"
    setsid bash launch/worker.sh run "$@" </dev/null >>"$state/train.log" 2>&1 &
    ;;
  run)
    # Naming the platform makes a missing TPU an error, not a slow run on the CPU.
    JAX_PLATFORMS=tpu,cpu PYTHONUNBUFFERED=1 "$state/venv/bin/python" "$@" 9>&- &
    echo $! >"$state/pid"
    code=0
    wait $! || code=$?
    echo $code >"$state/exit_code"
    ;;
  status)
    if running; then echo state=running
    elif [ -e "$state/stopped" ]; then echo state=stopped
    elif [ -s "$state/exit_code" ]; then echo "state=$(<"$state/exit_code")"
    else echo state=idle
    fi
    ;;
  stop)
    while running && [ ! -s "$state/pid" ]; do sleep 0.1; done
    running || exit 0
    touch "$state/stopped"
    kill -TERM "$(<"$state/pid")" || true
    # A process that waits for a lost peer never gets to save.
    flock -w 180 "$state/lock" true || { kill -KILL "$(<"$state/pid")" && flock "$state/lock" true; }
    ;;
  errors)
    if [ -s "$state/exit_code" ] && [ "$(<"$state/exit_code")" != 0 ]; then tail -n 30 "$state/train.log"; fi
    ;;
esac
