"""Every threshold just below, at and above, from a file and live."""

import pickle

import numpy as np
import pytest

from dpen_jax.attention.live import LiveAlerts
from dpen_jax.attention.tasks import Task
from dpen_jax.core.errors import UserError
from tests.attention.timelines import RATES, ROAD, analyse, events, frames, near

every_rate = pytest.mark.parametrize("rate", RATES)
every_side = pytest.mark.parametrize("side", [-1, 0, 1])


@pytest.fixture
def raised(tmp_path):
    def run(name, script, rate=30, speed_kmh=None, tasks=()):
        rows = [{"speed_kmh": speed_kmh} | row for row in frames(script, rate)]
        return [event for event in events(tmp_path, rows, tasks=tasks) if f"{event.profile}.{event.rule}" == name]

    return run


@every_rate
@every_side
@pytest.mark.parametrize(
    ("name", "zone", "speed_kmh", "limit_s", "inclusive"),
    [
        ("nhtsa.long_glance", "lap", None, 2, False),
        ("nhtsa.long_glance", "rearview", None, 2, False),
        ("euro_ncap.long_glance", "center_stack", None, 3, True),
        ("addw.glance_at_speed", "lap", 50, 3.5, True),
        ("addw.glance_at_speed", "lap", 49.9, 6, True),
        ("addw.glance_at_speed", "lap", 20, 6, True),
        ("attend.buffer", "lap", None, 2, True),
        ("attend.buffer", "speedometer", None, 3, True),
    ],
)
def test_one_glance(raised, name, zone, speed_kmh, limit_s, inclusive, side, rate):
    length_s = near(limit_s, side, rate)
    found = raised(name, [ROAD, (zone, length_s), ROAD], rate, speed_kmh)
    assert len(found) == (side >= 0 if inclusive else side > 0)
    for event in found:
        assert (event.start_s, event.alert_s, event.end_s) == pytest.approx((3, 3 + limit_s, 3 + length_s), abs=1e-4)
        assert event.zone == zone


@pytest.mark.parametrize(("zone", "speed_kmh"), [("lap", 19.9), ("lap", None), ("left", 90), ("eyes_closed", 90)])
def test_addw_needs_speed_and_a_look_down(raised, zone, speed_kmh):
    assert not raised("addw.glance_at_speed", [ROAD, (zone, 10), ROAD], speed_kmh=speed_kmh)


def test_addw_follows_the_speed_of_the_moment(raised):
    script = [ROAD, ("lap", 4, {"speed_kmh": 45}), ("lap", 1, {"speed_kmh": 55}), ROAD]
    assert [event.alert_s for event in raised("addw.glance_at_speed", script, speed_kmh=45)] == [7]


@every_rate
@every_side
def test_time_sharing_total(raised, side, rate):
    script = [ROAD, *[("lap", 2), ("forward", 1)] * 4, ("lap", near(2, side, rate)), ROAD]
    found = raised("euro_ncap.time_sharing", script, rate)
    assert [(event.start_s, round(event.alert_s, 3)) for event in found] == [(3, 17)] * (side >= 0)


@every_rate
@every_side
def test_time_sharing_reset(raised, side, rate):
    script = [ROAD, ("lap", 6), ("forward", near(2, side, rate)), ("lap", 6), ROAD]
    assert len(raised("euro_ncap.time_sharing", script, rate)) == (side < 0)


@every_rate
@every_side
def test_time_sharing_window(raised, side, rate):
    script = [ROAD, ("lap", 5), (None, near(20, side, rate)), ("lap", 6), ROAD]
    assert len(raised("euro_ncap.time_sharing", script, rate)) == (side <= 0)


@every_rate
@every_side
def test_task_total_counts_only_time_in_the_task(raised, side, rate):
    script = [ROAD, ("lap", 8), ROAD, ("center_stack", near(6, side, rate)), ROAD, ("lap", 5)]
    tasks = [Task("radio", 5, 22), Task("overlapping", 9, 26)]
    found = raised("nhtsa.task_total", script, rate, tasks=tasks)
    assert [(event.start_s, "radio" in event.message) for event in found] == [(5, True)] * (side > 0)


@every_rate
def test_the_buffer_refills_after_its_delay_and_holds_while_unknown(tmp_path, rate):
    script = [ROAD, ("lap", 1.5), ("forward", 0.5), (None, 5), ("left", 1.5), ("lap", 1), ROAD]
    (analysis,) = analyse(tmp_path, frames(script, rate))
    levels_s = np.interp([4.5, 4.6, 5, 10, 11, 11.5, 12.5, 13.6], analysis.buffer.time_s, analysis.buffer.level_s)
    assert levels_s == pytest.approx([0.5, 0.5, 0.9, 0.9, 0.9, 0.4, 0, 1], abs=1e-4)
    assert [event.alert_s for event in analysis.events if event.rule == "buffer"] == pytest.approx([11.9])


@pytest.mark.parametrize(
    ("middle", "count"),
    [
        (("center_stack", 0.5), 1),
        (("eyes_closed", 0.3), 1),
        ((None, 0.3), 1),
        (("forward", 2 / 30), 1),
        ((None, 10 / 30), 0),
        (("forward", 0.1), 0),
    ],
)
def test_what_breaks_a_long_glance(raised, middle, count):
    assert len(raised("euro_ncap.long_glance", [ROAD, ("lap", 1.5), middle, ("lap", 1.5), ROAD])) == count


@pytest.mark.parametrize("seed", range(12))
def test_time_sharing_agrees_with_counting_frames(raised, seed):
    random = np.random.default_rng(seed)
    steps = [[("lap", random.integers(3, 30)), (None, random.integers(12, 110)), ("forward", 30)] for _ in range(60)]
    script = [(zone, count / 30) for step in steps for zone, count in step]
    away = np.array([row["zone"] == "lap" for row in frames(script)])
    script.append(("lap", 11))
    in_window = np.convolve(np.append(away, [True] * 330), np.ones(900))
    first = raised("euro_ncap.time_sharing", script)[0]
    assert first.alert_s == pytest.approx(((in_window >= 300).argmax() + 1) / 30, abs=1e-3)


@every_rate
@pytest.mark.parametrize("seed", range(6))
def test_live_alerts_equal_the_report_on_noisy_drives(tmp_path, seed, rate):
    random = np.random.default_rng(seed)
    zones = ["forward", "forward", "lap", "lap", "left", "eyes_closed", None]
    script = [
        (zones[random.integers(7)], random.integers(1, 20) / 6, {"speed_kmh": random.uniform(0, 90)}) for _ in range(60)
    ]
    rows = frames([*script, ROAD], rate)
    for index in random.choice(len(rows), len(rows) // 20):
        rows[index]["zone"] = zones[random.integers(7)]
    assert len(events(tmp_path, rows, tasks=[Task("long", 10, 80)])) > 5


def test_live_alerts_come_on_the_frame_that_reaches_the_limit_and_then_end():
    alerts, shown = LiveAlerts(), {}
    for row in frames([ROAD, ("Lap", 3.5), ROAD]):
        shown |= {event.profile: row["time_s"] for event in alerts.update(row["time_s"], row["zone"])}
        if row["time_s"] == 6.2:
            assert len(alerts.ongoing) == 3
    assert shown == pytest.approx({"attend": 5, "nhtsa": 5 + 1 / 30, "euro_ncap": 6})
    assert not alerts.ongoing


def test_live_alerts_see_nothing_in_a_stalled_stream_or_across_a_clock_reset():
    alerts, glance = LiveAlerts(), [("lap", 1.5)]
    rows = frames(glance) + frames([("forward", 2.5), *glance], start_s=60) + frames(glance)
    assert not [event for row in rows for event in alerts.update(row["time_s"], row["zone"])]
    with pytest.raises(UserError, match="'glovebox'"):
        alerts.update(2, "glovebox")


def test_live_alerts_keep_no_history():
    alerts, sizes = LiveAlerts(), []
    for minute in range(6):
        for row in frames([("lap", 2.5), ("forward", 1.5)] * 15, rate=10, start_s=60 * minute):
            alerts.update(row["time_s"], row["zone"])
        sizes.append(len(pickle.dumps(alerts)))
    assert sizes[-1] <= sizes[1] + 50
