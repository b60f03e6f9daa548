import numpy as np
import pytest

from dpen_jax.attention.objects import follow_objects, judge_objects
from dpen_jax.scenes.objects import SceneObject
from tests.attention.timelines import SETTINGS, analyse, frames

PERSON = SceneObject("person", (500, 300, 540, 400))
ELSEWHERE = {"x_px": 100, "y_px": 350, "radius_px": 40}


def gaze(distance_px, radius_px):
    return {"x_px": 540 + distance_px, "y_px": 350, "radius_px": radius_px}


def judged(folder, rows, sightings):
    return judge_objects(analyse(folder, rows)[0].session, follow_objects(sightings), SETTINGS)


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([("forward", 0.1, gaze(-10, 0))], "looked_at"),
        ([("forward", 2 / 30, gaze(-10, 0))], "missed"),
        ([("forward", 0.5, gaze(40, 40))], "looked_at"),
        ([("forward", 0.5, gaze(41, 40))], "missed"),
        ([("forward", 0.5, gaze(30, None))], "looked_at"),
        ([("forward", 0.5, gaze(101, 300))], "possibly"),
        ([("forward", 2 / 30, gaze(0, 40)), ("forward", 0.2, ELSEWHERE)] * 2, "possibly"),
        ([("lap", 2)], "missed"),
        ([(None, 0.5)], "missed"),
        ([(None, 1)], "unknown"),
        ([("forward", 1)], "unknown"),
    ],
)
def test_verdicts_allow_for_the_radius_and_for_unknown_time(tmp_path, steps, verdict):
    rows = frames([("forward", 1, ELSEWHERE), *steps, ("forward", 4, ELSEWHERE)])
    (found,) = judged(tmp_path, rows, [(time_s, [PERSON]) for time_s in np.arange(0.5, 3.6, 0.1)])
    assert found.verdict == verdict
    assert found.first_look_s == (1 if verdict == "looked_at" else None)


def test_of_two_objects_in_the_radius_only_the_nearer_is_looked_at(tmp_path):
    both = [PERSON, SceneObject("car", (570, 300, 700, 400))]
    found = judged(tmp_path, frames([("forward", 2, gaze(10, 40))]), [(0, both), (1, both)])
    assert [each.verdict for each in found] == ["looked_at", "possibly"]


def test_one_sighting_is_never_a_miss(tmp_path):
    car = SceneObject("car", (900, 300, 990, 400))
    found = judged(tmp_path, frames([("lap", 3)]), [(1, [car, PERSON]), (2, [car])])
    assert [each.verdict for each in found] == ["missed", "unknown"]


def test_a_box_that_speeds_up_stays_one_object():
    sightings = [(step / 2, [SceneObject("person", (x, 0, x + 10, 20))]) for step, x in enumerate([0, 30, 80, 160])]
    assert len(follow_objects(sightings)) == 1


def test_a_look_between_two_sightings_counts_on_the_scenes_clock(tmp_path):
    rows = frames([("forward", 0.4, ELSEWHERE), ("forward", 0.2, gaze(50, 5)), ("forward", 1, ELSEWHERE)])
    rows = [row | {"scene_time_s": row["time_s"] + 10} for row in rows]
    sightings = [
        (0, [SceneObject("car", (0, 0, 9, 9))]),
        (10, [PERSON]),
        (11, [SceneObject("person", (640, 300, 680, 400))]),
    ]
    (found,) = judged(tmp_path, rows, sightings)
    assert (found.verdict, found.first_look_s) == ("looked_at", 10.4)


def test_an_object_cannot_be_looked_at_while_hidden_or_missed_in_a_flash(tmp_path):
    rows = frames([("forward", 2, ELSEWHERE), ("forward", 1, gaze(0, 40)), ("forward", 3, ELSEWHERE)])
    named = SceneObject("person", PERSON.box_px, object_id="7")
    sightings = [(time_s / 10, [named]) for time_s in (*range(10), *range(40, 50))] + [(5, [PERSON])]
    assert [(each.object, each.verdict) for each in judged(tmp_path, rows, sightings)] == [
        ("7", "missed"),
        ("#1", "unknown"),
    ]


def test_boxes_without_ids_are_followed_by_label_and_place():
    def scene(time_s):
        x = 40 * time_s
        found = [("car", x), ("car", x + 150), ("person", x + 10)]
        return [SceneObject(label, (left, 0, left + 100, 60)) for label, left in found][:: -1 if time_s % 1 else 1]

    trails = follow_objects([(time_s, scene(time_s)) for time_s in (0, 0.5, 1, 1.5)] + [(9, scene(1.5)[:1])])
    assert [[box[0] for box in trail.boxes_px] for trail in trails] == [
        [0, 20, 40, 60],
        [150, 170, 190, 210],
        [10, 30, 50, 70],
        [70],
    ]
