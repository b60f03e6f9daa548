import collections

import pytest

from dpen_jax.core.config_files import load_config
from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import FrameRow, FrameSource, FramesTable
from dpen_jax.core.protocols import assign_splits

# The DPEN paper's drivers: one with three sessions, six with two and four with one.
SESSION_COUNTS = [3] + [2] * 6 + [1] * 4


def paper_table():
    moments = [
        (f"p{p}", f"p{p}s{s}", t) for p, n in enumerate(SESSION_COUNTS) for s in range(n) for t in range(40)[::-1]
    ]
    rows = [
        FrameRow(i, i + 2, subject, session, FrameSource(f"{session}.mp4", time_s), None, (5, 5), "forward", None)
        for i, (subject, session, time_s) in enumerate(moments)
    ]
    return FramesTable("frames.csv", rows)


def split_rows(name="dpen", **data):
    table = paper_table()
    rows = collections.defaultdict(list)
    config = load_config(name, {f"data.{field}": value for field, value in data.items()})
    for row, split in zip(table.rows, assign_splits(table, config), strict=True):
        rows[split].append(row)
    return rows


def values(rows, field):
    return {getattr(row, field) for row in rows}


def test_the_papers_session_split():
    rows = split_rows(protocol="session")
    assert (len(values(rows["train"], "session")), len(values(rows["test"], "session"))) == (12, 7)
    assert values(rows["test"], "subject") < values(rows["train"], "subject")
    assert not values(rows["test"], "session") & values(rows["train"] + rows["validation"], "session")


def test_the_default_keeps_test_drivers_out_of_training():
    rows = split_rows()
    assert len(values(rows["test"], "subject")) == 4
    assert not values(rows["test"], "subject") & values(rows["train"] + rows["validation"], "subject")
    assert values(rows["test"], "subject") != values(split_rows(split_seed=1)["test"], "subject")


def test_zone_validation_is_apart_in_time():
    rows = split_rows("zones")
    assert max(row.face.time_s for row in rows["train"]) < min(row.face.time_s for row in rows["validation"])


def test_the_recommended_model_validates_on_unseen_drivers():
    rows = split_rows("dpen_plus", protocol="session")
    assert rows["validation"]
    assert not values(rows["validation"], "subject") & values(rows["train"], "subject")


def test_split_in_time():
    assert {row.face.time_s for row in split_rows(protocol="time")["test"]} == set(range(28, 40))


def test_leave_one_out():
    assert values(split_rows(protocol="leave_one_out", held_out_subject="p3")["test"], "subject") == {"p3"}
    with pytest.raises(UserError, match="no subject 'p99'"):
        split_rows(protocol="leave_one_out", held_out_subject="p99")
