"""The manual's main commands run as they are written, and the rest name only things that exist."""

import ast
import functools
import importlib
import json
import re
import shutil

import pytest

from dpen_jax.core.config_files import load_config
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.media.video import probe_video
from tests import manual
from tests.drawn_table import tiny_flags
from tests.faces.portraits import draw_face
from tests.inference.drives import read_track
from tests.manual import documented
from tests.sources import studies

FRAMES = studies.SECONDS * studies.SCENE_FPS
# Added to a documented `train`: the tiny sizes, without the config's name and table.
# They are those of the shared runs, so the compiled programs are reused.
SHORT = [flag for flag in tiny_flags("", "")[2:] if not flag.startswith("--config.data.table")]


@pytest.fixture(scope="module")
def project(tmp_path_factory, drawn_table):
    """A user's folder, with the inputs that the manual names."""
    folder = tmp_path_factory.mktemp("manual") / "Zoë's étude"
    shutil.copytree(drawn_table.parent, folder)
    studies.write_session(folder, face=draw_face())
    (folder / "scene.mp4").rename(folder / "road.mp4")
    (folder / "recordings.csv").write_text(
        "subject,session,face,scene,glasses,gaze\n007,monday,face.mp4,road.mp4,glasses.mp4,gaze.csv\n"
    )
    for row in read_frames_table(drawn_table).rows:
        (zone_folder := folder / "my_images" / row.subject / row.zone.title()).mkdir(parents=True, exist_ok=True)
        shutil.copy(row.face.path, zone_folder)
    return folder


@pytest.fixture(scope="module")
def run(command, project):
    """Runs a page's command in the project. Of a flag given twice, the later counts."""
    return lambda page, words, *more: command(*documented(page, words), *more, cwd=project)


@pytest.fixture(scope="module")
def gaze_model(run):
    run("prepare.md", "--format recordings", "--every=4")
    run("prepare.md", "study/frames.csv", *SHORT)


def test_the_demo_prints_the_path_of_its_report(run, project):
    assert len(read_frames_table(load_config("demo").data.table).rows) > 1000
    printed = run("README.md", "configs/demo.py", *SHORT, "--config.data.table=frames.csv").stdout
    report = project / printed.rpartition("Report: ")[2].strip()
    assert report.suffix == ".html"
    assert report.is_file()
    assert json.loads(report.with_name("metrics.json").read_text())["count"] == 9


def test_from_ones_own_video_to_a_report(run, project):
    run("README.md", "dpen_jax.predict")
    assert [row["zone"] for row in read_track(project / "track.csv")] == ["forward"] * FRAMES
    assert probe_video(project / "overlay.mp4").frame_count == FRAMES
    run("README.md", "dpen_jax.report")
    assert "over one frame from the middle of the drive" in (project / "report.html").read_text(encoding="utf-8")


def test_from_raw_recordings_to_an_overlay(run, project, gaze_model):
    run("prepare.md", "dpen_jax.predict", "--out=gaze_track.csv", "--overlay=gaze_overlay.mp4")
    assert sum(bool(row["x_px"]) for row in read_track(project / "gaze_track.csv")) > 0.8 * FRAMES
    assert probe_video(project / "gaze_overlay.mp4").frame_count == FRAMES


def test_from_folders_of_images_to_a_zone_model(run, project, gaze_model):
    run("prepare.md", "--format folders")
    run("prepare.md", "zones/frames.csv", *SHORT)
    assert json.loads((project / "runs/zones/test/metrics.json").read_text())["count"] == 18
    run("own-video.md", "--model runs/zones", "--out=both.csv")
    zones = [row["zone"] for row in read_track(project / "both.csv")]
    assert len(zones) == FRAMES
    assert set(zones) <= {"left", "forward", "right"}


@pytest.fixture(scope="module")
def help_of(command):
    return functools.cache(lambda module: command(module, "--help").stdout)


@pytest.mark.parametrize("written", manual.commands(), ids=lambda written: f"{written.page}-{written.module}")
def test_a_command_has_the_documented_flags_and_fields(written, help_of):
    known = set()
    for negatable, name in re.findall(r"^ +--(\[no\])?(\w+):", help_of(written.module), re.MULTILINE):
        known |= {name, f"no{name}"} if negatable else {name}
    fields = {f"config.{field}" for field in load_config("dpen").flat()} if "config" in known else set()
    used = {word[2:].partition("=")[0] for word in written.arguments if word.startswith("--")}
    assert used <= known | fields, str(written)
    # Capitals are placeholders.
    for name in re.findall(r"--config[ =]([a-z]\S*)", str(written)):
        load_config(name)


@pytest.mark.parametrize("page", list(filter(manual.python_blocks, manual.PAGES)), ids=lambda page: page.name)
def test_python_examples_import_what_exists(page):
    for code in manual.python_blocks(page):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("dpen_jax", "tfds_dpog")):
                module = importlib.import_module(node.module)
                assert [alias.name for alias in node.names if not hasattr(module, alias.name)] == []


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        return target.exists() and (not anchor or anchor in manual.anchors(target))

    assert [link for link in manual.local_links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    readme, *pages = manual.PAGES
    assert {f"docs/{page.name}" for page in pages} <= set(manual.local_links(readme))
