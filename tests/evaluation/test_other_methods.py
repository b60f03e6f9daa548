import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.core.named_paths import named_paths
from dpen_jax.evaluation import heat_maps
from dpen_jax.evaluation.other_methods import read_other_methods


@pytest.fixture
def read_points(tmp_path):
    rows = "".join(f"a,s,f.mp4,{frame / 30},r.mp4,{frame / 30 + 2}\n" for frame in range(3))
    (tmp_path / "frames.csv").write_text(f"subject,session,face,face_time_s,scene,scene_time_s\n{rows}")
    table = read_frames_table(tmp_path / "frames.csv")
    (tmp_path / "other").mkdir()

    def read(text, name="rival"):
        (tmp_path / "other/points.csv").write_text(text)
        return read_other_methods({name: tmp_path / "other/points.csv"}, {}, table, table.rows, "gaze").points_px[name]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "face,face_time_s,x_px,y_px\n../f.mp4,0.067,30,40\n../f.mp4,0,10.5,20\n",
        "Scene;Scene time s;X px;Y px\r\n..\\r.mp4;2,07;30;40\r\n..\\r.mp4;2;10,5;20\r\n",
        "session,frame,x_px,y_px\ns,0,10.5,20\ns,1,,\ns,2,30,40\n",
    ],
)
def test_answers_find_their_rows_by_face_by_scene_or_by_order(read_points, text):
    assert read_points(text) == {0: (10.5, 20), 2: (30, 40)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x_px,y_px\n10,20\n", "has 1 row and .* has 3"),
        ("session,x_px,y_px\ns,10,20\nt,10,20\ns,10,20\n", "line 3: session is t"),
        ("face,face_time_s,x_px,y_px\nf.mp4,0,10,20\n", "from its own folder"),
        ("face,face_time_s,x_px,y_px\n../f.mp4,0,10,20\n../f.mp4,0,11,20\n", "line 3: .* another answer on line 2"),
        ("x_px,y_px\n.1,.2\n.3,.4\n.5,.6\n", "must be pixels"),
    ],
)
def test_answers_that_could_be_misread_are_refused(read_points, text, message):
    with pytest.raises(UserError, match=message):
        read_points(text)


def test_a_rival_cannot_take_the_models_row(read_points):
    with pytest.raises(UserError, match="already has a row named 'model'"):
        read_points("x_px,y_px\n", name="model")


def test_methods_are_named_by_flag_or_by_file():
    assert named_paths(["TASED=a/b=c.csv", "out/eve.csv"]) == {"TASED": "a/b=c.csv", "eve": "out/eve.csv"}
    with pytest.raises(UserError, match="name of its own"):
        named_paths(["a/points.csv", "b/points.csv"])


def test_mean_and_mode_by_hand():
    heat = np.array([[3, 0, 0, 0], [0, 0, 0, 1]])
    assert heat_maps.mean_point(heat).tolist() == [(3 * 0.125 + 0.875) / 4, (3 * 0.25 + 0.75) / 4]
    assert heat_maps.mode_point(heat).tolist() == [0.125, 0.25]
    assert heat_maps.mode_point(np.array([[0, 9, 9, 9]])).tolist() == [0.625, 0.5]
    assert heat_maps.mean_point(np.zeros((2, 2))).tolist() == [0.5, 0.5]


def test_a_maps_auc_is_scikit_learns_with_ties():
    heat = np.random.default_rng(0).integers(0, 6, (9, 16))
    expected = roc_auc_score([1] + [0] * heat.size, [heat[8, 4], *heat.ravel()])
    assert heat_maps.map_auc(heat, np.array([0.3, 1.0])) == pytest.approx(expected)


def test_maps_whose_values_are_unknown_are_refused(tmp_path):
    Image.new("RGB", (4, 4), (255, 0, 0)).save(tmp_path / "colour.png")
    np.save(tmp_path / "logits.npy", -np.ones((4, 4)))
    np.save(tmp_path / "stack.npy", np.ones((2, 4, 4)))
    np.save(tmp_path / "objects.npy", np.full((2, 2), None))
    messages = {
        "colour.png": "in colour",
        "logits.npy": "negative",
        "stack.npy": "shape",
        "objects.npy": "not an array",
    }
    for name, message in messages.items():
        with pytest.raises(UserError, match=message):
            heat_maps.read_heat_map(str(tmp_path / name))
