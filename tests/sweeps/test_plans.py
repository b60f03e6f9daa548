import pytest

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.sweeps.plans import plan_runs

ZONES = {"model.network": "resnet18"}
PRETRAINED = ZONES | {"model.pretrained": "timm/resnet18.a1_in1k"}


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "frames.csv").write_text("subject,session,face\n007,s,a.jpg\n../up,s,b.jpg\n")
    table = read_frames_table(tmp_path / "frames.csv")
    return lambda sweep, base=None, seeds=None, only=(), pretrained=None: plan_runs(
        sweep, override(Config(), base or {}), table, seeds, only, pretrained or {}
    )


def test_every_driver_is_left_out_once_in_a_folder_of_their_own(plan):
    assert [(run.folder, run.config.data.protocol, run.config.data.held_out_subject) for run in plan("protocols")] == [
        ("by_session-seed0", "session", ""),
        ("by_driver-seed0", "subject", ""),
        ("leave_one_out-..%2Fup-seed0", "leave_one_out", "../up"),
        ("leave_one_out-007-seed0", "leave_one_out", "007"),
    ]


def test_each_ablation_changes_one_field_of_the_base(plan):
    full, *others = plan("ablations", {"model.width": 8})
    assert full.config.model.width == 8
    assert [run.config.flat().items() - full.config.flat().items() for run in others] == [
        {("loss.triplet_weight", 0)},
        {("model.use_scene", False)},
        {("model.use_calibration", False)},
    ]


def test_seeds_count_up_from_the_base_and_share_a_split(plan):
    assert [(run.config.seed, run.config.data.split_seed) for run in plan("seeds", {"seed": 5})] == [
        (5, 0),
        (6, 0),
        (7, 0),
    ]
    assert [run.config.data.protocol for run in plan("time_gap", seeds=2)] == ["time", "subject"] * 2


def test_each_of_the_sixteen_zone_runs_has_its_own_networks_weights(plan):
    runs = plan("zones", PRETRAINED, pretrained={"alexnet": "a.pth", "squeezenet": "s.pth"})
    assert len({(run.config.model.network, run.config.model.input) for run in runs}) == 16
    assert {run.config.model.network: run.config.model.pretrained for run in runs} == {
        "alexnet": "a.pth",
        "vgg16": "timm/vgg16.tv_in1k",
        "resnet50": "timm/resnet50.a1_in1k",
        "squeezenet": "s.pth",
    }
    assert len(plan("zones", PRETRAINED, only=["vgg16-*", "resnet50-face"])) == 5


@pytest.mark.parametrize(
    ("sweep", "options", "message"),
    [
        ("zones", {"base": PRETRAINED}, "--pretrained alexnet=FILE --pretrained squeezenet=FILE"),
        ("zones", {}, "needs a zone config"),
        ("ablations", {"base": {"model.network": "dpen_plus"}}, "not of dpen_plus"),
        ("time_gap", {"only": ["x*"]}, "The runs are: in_time, by_driver"),
        ("", {}, "name a sweep"),
    ],
)
def test_a_sweep_that_would_mislead_is_refused(plan, sweep, options, message):
    with pytest.raises(UserError, match=message):
        plan(sweep, **options)
