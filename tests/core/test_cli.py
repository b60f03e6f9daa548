"""How a command ends."""

import sys

import pytest

COMMAND = """
import signal
from dpen_jax.core import cli
from dpen_jax.core.files import staged

def main():
    with staged("out/track.csv") as draft:
        draft.write_text("half")
        {}

cli.run(main)
"""


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_stopped_command_leaves_nothing_behind(tmp_path, command, name, code):
    (tmp_path / "writer.py").write_text(COMMAND.format(f"signal.raise_signal(signal.{name})"))
    command("writer", code=code, cwd=tmp_path)
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always spell file names in Unicode")
def test_an_ascii_locale_is_named_as_the_cause(tmp_path, command):
    (tmp_path / "reader.py").write_text(COMMAND.format("open('Zoë.jpg')"), encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Set PYTHONUTF8=1" in command("reader", code=1, cwd=tmp_path, env=ascii_only).stderr
