"""Tracks, task lists and profiles as users write them."""

import pytest

from dpen_jax.attention.profiles import load_settings
from dpen_jax.attention.sessions import read_sessions
from dpen_jax.attention.tasks import Task, read_tasks
from dpen_jax.core.errors import UserError
from tests.attention.timelines import ROAD, SETTINGS, events, frames, measure, write_track

DRIVE = frames([ROAD, ("center_stack", 2.5), ROAD])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return save


def test_a_spreadsheets_copy_reads_the_same(tmp_path, saved):
    lines = [f"{row['zone'].replace('_', ' ').title()};{row['time_s']}".replace(".", ",") for row in DRIVE]
    (session,), _ = read_sessions(saved("\r\n".join(["\ufeffMy drive", "", "Zone;Time s", *lines, ";"])), SETTINGS)
    (clean,), _ = read_sessions(write_track(tmp_path / "clean.csv", DRIVE), SETTINGS)
    assert session.zone_names == clean.zone_names
    assert (session.zone == clean.zone).all() and (session.end_s == clean.end_s).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,zone\n", "no rows"),
        ("time,zone\n0,lap\n", "no column named time_s"),
        ("time_s,zone\n,lap\n,lap\n", "time_s is empty"),
        ("time_s,zone\n1,lap\n", "two different times"),
        ("time_s,zone\n0,lap\n0.1,lap\n0.05,lap\n", "line 4: time_s goes back from 0.1 to 0.05"),
        ("time_s,zone\n0,lap\n33,lap\n67,lap\n", "not milliseconds"),
        ("time_s,zone\n" + "0,lap\n" * 30 + "1,lap\n" * 30, "more decimals"),
        ("time_s,zone\n0,Glove Box\n0.1,forwrd\n", "'forwrd', 'glove_box'"),
    ],
)
def test_faulty_tracks_name_the_cause(saved, text, message):
    with pytest.raises(UserError, match=message):
        read_sessions(saved(text), SETTINGS)


def test_a_gap_is_unknown_and_ends_the_glance(tmp_path):
    rows = frames([ROAD, ("lap", 1.5)]) + frames([("lap", 1.5), ROAD], start_s=100)
    overall = measure(tmp_path, rows)["overall"]
    assert (overall["unknown_s"], overall["zones"]["lap"]["count"], overall["away_s"]) == (95.5, 2, 3)
    assert "Gaps between rows" in read_sessions(tmp_path / "track.csv", SETTINGS)[1][0]


def test_a_slow_tracker_has_no_gaps_and_gets_a_warning(tmp_path):
    assert measure(tmp_path, frames([ROAD, ("lap", 4), ROAD], rate=1))["overall"]["away_s"] == 4
    assert "about 1 s apart" in read_sessions(tmp_path / "track.csv", SETTINGS)[1][0]


def test_a_list_of_changes_is_read_once_the_gap_is_raised(tmp_path, saved):
    rows = [{"time_s": time_s, "zone": zone} for time_s, zone in [(0, "road"), (40, "phone"), (44, "road"), (90, None)]]
    overall = measure(tmp_path, rows, load_settings(saved("[glances]\nmax_gap_s = 600")))["overall"]
    assert (overall["road_s"], overall["away_s"]) == (86, 4)


def test_repeated_and_untimed_rows_change_nothing(tmp_path):
    untidy = [*(row for row in DRIVE for _ in range(2)), {"zone": "lap"}]
    assert measure(tmp_path, DRIVE) == measure(tmp_path, untidy)
    assert "no time_s" in read_sessions(tmp_path / "track.csv", SETTINGS)[1][0]


@pytest.mark.parametrize(
    ("zone", "status"), [("lap", "No Face"), ("lap", "unreadable"), ("N/A", "ok"), ("-", ""), ("Unknown", "")]
)
def test_a_lost_face_is_unknown_however_it_is_written(tmp_path, zone, status):
    overall = measure(tmp_path, frames([("forward", 3, {"status": "no_scene"}), (zone, 3, {"status": status})]))[
        "overall"
    ]
    assert (overall["coverage"], overall["away_s"]) == (0.5, 0)


def test_interleaved_sessions_keep_their_own_rows_in_one_copy_of_each_column(saved):
    lines = ["session,time_s,zone,yaw_deg,speed_kmh", "b,0,forward,1,50", "a,0,forward,2,", "b,,forward,3,"]
    (b, a), _ = read_sessions(saved("\n".join([*lines, "a,0.1,forward,4,70", "b,0.2,forward,5,"])), SETTINGS)
    assert (b.name, list(b.scene_time_s), list(b.yaw_deg), list(b.speed_kmh)) == ("b", [0, 0.2], [1, 5], [50, 50])
    assert (a.name, list(a.scene_time_s), list(a.yaw_deg)) == ("a", [0, 0.1], [2, 4])
    assert a.yaw_deg.base is b.yaw_deg.base is not None


def test_a_speed_once_a_second_holds_but_not_for_ever(tmp_path):
    rows = frames([ROAD, ("lap", 4), ("forward", 10)])
    for row in rows[:211:30]:
        row["speed_kmh"] = 80
    (rule,) = [rule for rule in measure(tmp_path, rows)["rules"] if rule["profile"] == "addw"]
    assert (rule["events"], rule["assessed_s"]) == (1, pytest.approx(9, abs=0.04))


def test_profiles_can_be_changed_added_and_switched_off(tmp_path, saved):
    text = """
        [profiles.nhtsa]
        long_glance.limit_s = 2.5
        [profiles.attend]
        enabled = false
        [profiles.fleet]
        title = "Fleet"
        counted = ["away"]
        zones = { "Left" = "away" }
        long_glance = { limit_s = 1 }
    """
    settings = load_settings(saved(text), {"Glove Box": "Away"})
    rows = frames([ROAD, ("left", 2.5), ROAD, ("right", 2), ROAD, ("glove box", 2.6), ROAD])
    found = [(event.profile, event.zone) for event in events(tmp_path, rows, settings)]
    assert found == [("fleet", "left"), ("fleet", "glove_box"), ("nhtsa", "glove_box")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[glances]\nmin_glance = 1", "glances.min_glance: there is no such setting"),
        ("[profiles.nhtsa.long_glance]\nlimit_s = -1", "limit_s: Input should be greater than 0"),
        ("[profiles.euro_ncap.time_sharing]\nlimit_s = 30", "shorter than window_s"),
        ('[zones]\nlap = "bad"', "zones.lap: Input should be 'road'"),
        ("[zones", "not UTF-8 TOML"),
    ],
)
def test_faulty_profiles_name_the_setting(saved, text, message):
    with pytest.raises(UserError, match=message):
        load_settings(saved(text))


def test_tasks_take_the_only_session_and_a_name(saved):
    assert read_tasks(saved("Start s;End s\n1,5;9\n"), ["drive"]) == [Task("task 1", 1.5, 9, "drive")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("start_s,end_s,session\n5,4,a\n", "line 2: a task needs"), ("start_s,end_s\n1,2\n", "Name one of.*'a', 'b'")],
)
def test_faulty_tasks_name_the_line(saved, text, message):
    with pytest.raises(UserError, match=message):
        read_tasks(saved(text), ["a", "b"])
