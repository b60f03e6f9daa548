import dataclasses

import numpy as np

from dpen_jax.core.frames_table import read_frames_table
from dpen_jax.evaluation import forest, landmark_regression
from dpen_jax.evaluation.baselines import fit_baselines, gaze_baselines, zone_baselines
from dpen_jax.evaluation.car_in_front import car_in_front
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.scenes.objects import SceneObject


def test_the_forest_as_arrays_answers_as_scikit_learn_does():
    random = np.random.default_rng(0)
    features = random.normal(size=(900, 6)).astype(np.float32)
    zones = np.array([0, 2, 5])[(features[:, :3] + random.normal(size=(900, 3))).argmax(axis=1)]
    fitted = forest.fit_forest(features[:400], zones[:400])
    answers = forest.predict_forest(forest.forest_arrays(fitted), features[400:])
    assert answers.tolist() == fitted.predict(features[400:]).tolist()


def test_the_regression_recovers_a_linear_rule():
    random = np.random.default_rng(0)
    features = random.normal(3, [1, 10, 100, 0], (300, 4))
    points = features @ random.normal(size=(4, 2)) / 100 + 0.5
    arrays = landmark_regression.fit_regression(features[:200], points[:200], np.arange(200) // 50)
    np.testing.assert_allclose(landmark_regression.predict_regression(arrays, features[200:]), points[200:], atol=2e-3)


def test_only_training_rows_shape_the_baselines(yaw_table):
    rows = read_frames_table(yaw_table).rows
    faces = find_table_faces(rows)
    spoiled = [dataclasses.replace(row, point_px=(1, 2), zone="lap") if row.split == "test" else row for row in rows]
    for task in ("gaze", "zones"):
        np.testing.assert_equal(*(fit_baselines(task, own, faces, range(18)) for own in (rows, spoiled)))


def test_without_faces_only_the_constant_baselines_remain(yaw_table):
    rows = read_frames_table(yaw_table).rows
    points = gaze_baselines(fit_baselines("gaze", rows, None, [0, 1]), [None], [(320, 240)])
    np.testing.assert_equal(
        points, {"centre point": [[0.5, 0.5]], "fixed point": [[(70 / 320 + 98 / 320) / 2, 100 / 180]]}
    )
    assert zone_baselines(fit_baselines("zones", rows, None, [0, 1, 2]), [None]) == {"commonest zone": ["left"]}


def test_car_in_front_is_the_vehicle_nearest_the_middle():
    person, far, near = (45, 45, 55, 55), (0, 0, 20, 20), (50, 50, 70, 80)
    objects = [SceneObject("person", person), SceneObject("car", far), SceneObject("truck", near)]
    assert car_in_front(objects, np.array([100, 100])).tolist() == [60, 65]
    assert car_in_front(objects[:1], np.array([100, 100])) is None
