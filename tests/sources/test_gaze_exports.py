import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpen_jax.core.errors import UserError
from dpen_jax.sources.glasses.exports import read_gaze_export
from dpen_jax.sources.glasses.samples import GazeSamples, GlassesVideo

VIDEO = GlassesVideo(np.arange(72) / 24, (1280, 960))
BLINK = range(30, 35)
# What every export below says: (frame, time, x, y, whether the eyes are open).
TRUTH = [(f, f / 24, 100 + 10 * f, 700 - 5 * f, f not in BLINK) for f in range(72)]
START_NS = 1685088812484000001


def smi_samples(folder, first_frame=0, eyes="B"):
    lines = ["## [BeGaze]", "## Sample Rate:\t24", "##"]
    lines.append("Time\tType\tTrial\t" + "".join(f"{e} POR X [px]\t{e} POR Y [px]\t" for e in eyes) + "Frame")
    for frame, _, x, y, seen in TRUTH:
        shifts = [0] if eyes == "B" else [-4, 4]
        cells = "".join(f"{(x + shift) * seen:.2f}\t{y * seen:.2f}\t" for shift in shifts)
        second, rest = divmod(frame + first_frame, 24)
        lines.append(f"{9e8 + frame * 39000:.0f}\tSMP\t1\t{cells}00:00:{second:02}:{rest:02}")
    lines.insert(9, "900200000\tMSG\t1\t# Message: start")
    return "Samples.txt", "\r\n".join(lines)


def smi_raw_data(folder):
    header = "RecordingTime [ms]\tCategory Binocular\tPoint of Regard Binocular X [px]\t"
    lines = [header + "Point of Regard Binocular Y [px]\tVideo Time [h:m:s:ms]", "5\t-\t-\t-\t-"]
    for frame, time_s, x, y, seen in TRUTH:
        point = "-\t-" if frame == BLINK[0] else f"{x}\t{y}"
        second, milliseconds = divmod(round(time_s * 1000), 1000)
        lines.append(f"7\t{'Visual Intake' if seen else 'Blink'}\t{point}\t00:00:{second:02}:{milliseconds:03}")
    return "Raw Data.txt", "\n".join(lines)


def pupil_core(folder):
    rows = [f"{50 - f % 3},{f},{0.9 if seen else 0.5},{x / 1280},{1 - y / 960}" for f, _, x, y, seen in TRUTH]
    return "gaze_positions.csv", "\n".join(["gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y", *rows])


def pupil_neon(folder):
    stamps = [START_NS + round(time_s * 1.01e9) for _, time_s, *_ in TRUTH]
    (folder / "world_timestamps.csv").write_text("\n".join(["id,timestamp [ns]", *(f"a,{s}" for s in stamps)]))
    rows = [
        f"{stamps[f]},{x},{y},{float(f != BLINK[0])},{'' if seen or f == BLINK[0] else 1}" for f, _, x, y, seen in TRUTH
    ]
    return "gaze.csv", "\n".join(["timestamp [ns],gaze x [px],gaze y [px],worn,blink id", *rows])


def tobii_2(folder):
    packets = [{"ts": 84e6 + t * 1e6, "s": int(not seen), "gp": [x / 1280, y / 960]} for _, t, x, y, seen in TRUTH]
    packets += [{"ts": 83e6, "s": 0, "evts": 0}, {"ts": 84e6, "s": 0, "vts": 0}, {"ts": 85e6, "s": 0, "gp3": [1, 2, 3]}]
    return "livedata.json.gz", "\n".join(map(json.dumps, packets))


def tobii_3(folder):
    data = [(t, {"gaze2d": [x / 1280, y / 960]} if seen else {}) for _, t, x, y, seen in TRUTH]
    return "gazedata.gz", "\n".join(json.dumps({"type": "gaze", "timestamp": t, "data": d}) for t, d in data)


def plain(folder):
    rows = [f"{t},{x},{y}" if seen else f"{t},," for _, t, x, y, seen in TRUTH]
    return "gaze.csv", "\n".join(["time_s,x_px,y_px", *rows])


def plain_from_a_spreadsheet(folder):
    rows = [f"{f};{x},0;{y},0;{seen}" for f, _, x, y, seen in TRUTH]
    return "gaze.csv", "\r\n".join(["\ufeffDrive 3", "Frame; X px ;Y px;Valid", *rows, ";;;"])


def saved(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


@pytest.mark.parametrize(
    "export",
    [
        smi_samples,
        lambda folder: smi_samples(folder, first_frame=61),
        lambda folder: smi_samples(folder, eyes="LR"),
        smi_raw_data,
        pupil_core,
        pupil_neon,
        tobii_2,
        tobii_3,
        plain,
        plain_from_a_spreadsheet,
    ],
)
def test_every_export_gives_the_same_gaze_and_no_label_in_a_blink(tmp_path, export):
    gaze_px = read_gaze_export(saved(tmp_path, *export(tmp_path)), VIDEO).at(VIDEO.frame_times_s)
    expected = [(x, y) if seen else (np.nan, np.nan) for _, _, x, y, seen in TRUTH]
    np.testing.assert_allclose(gaze_px, expected, atol=0.2)


def test_a_packed_export_that_was_cut_short_keeps_its_start(tmp_path):
    path = saved(tmp_path, *tobii_3(tmp_path))
    path.write_bytes(path.read_bytes()[:-200])
    assert read_gaze_export(path, VIDEO).at(np.array([0.0]))[0] == pytest.approx([100, 700])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "time_s,x_px,y_px\n0,0.4,0.5", "0..1"),
        ("a.csv", "time_s,x_px,y_px\n0,,", "no valid gaze"),
        ("a.csv", "x_px,y_px\n4,5", "time_s or frame"),
        ("a.csv", "t,u,v\n0,4,5", "no column named x_px"),
        ("gaze.csv", "timestamp [ns],gaze x [px],gaze y [px]\n1,2,3", "world_timestamps.csv"),
        ("a.txt", "Time\tB POR X [px]\tB POR Y [px]\n1\t2\t3", "no column named Frame"),
        ("a.gz", '{"ts":1,"s":0,"gp":[0.5,0.5]}', "no vts packet"),
        ("a.gz", "[1, 2]", "not Tobii gaze data"),
    ],
)
def test_unusable_exports_name_the_cause(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read_gaze_export(saved(tmp_path, name, text), VIDEO)


def test_nanoseconds_rounded_by_a_spreadsheet_are_refused(tmp_path):
    name, text = pupil_neon(tmp_path)
    with pytest.raises(UserError, match=r"line 2.*Spreadsheets"):
        read_gaze_export(saved(tmp_path, name, text.replace(str(START_NS), "1.68509E+18")), VIDEO)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.permutations(range(20)), st.sets(st.integers(0, 19), max_size=10))
def test_gaze_is_known_exactly_between_two_valid_samples(order, lost):
    points_px = np.array([(np.nan, np.nan) if i in lost else (i, -i) for i in order], float)
    gaze_px = GazeSamples("", np.array(order) / 25, points_px).at((np.arange(-1, 20) + 0.5) / 25)
    expected = [np.nan if {i, i + 1} & {-1, 20, *lost} else i + 0.5 for i in range(-1, 20)]
    np.testing.assert_allclose(gaze_px[:, 0], expected)


def test_real_pupil_invisible_export(outside):
    video = GlassesVideo(np.arange(400) / 30, (1088, 1080))
    samples = read_gaze_export(outside / "data/glasses/pupil_invisible/gaze.csv", video)
    assert samples.times_s[0] == pytest.approx(0.691076015, abs=1e-9)
    assert np.isnan(samples.at(np.array([0.5]))).all()
    # The second fixation, as Pupil Cloud's own fixations.csv gives it.
    assert samples.at(np.linspace(0.8594, 2.615, 500)).mean(axis=0) == pytest.approx([527.7, 536.0], abs=1)


def test_real_tobii_2_export(outside):
    path = outside / "data/glasses/tobii_g2/segments/1/livedata.json.gz"
    samples = read_gaze_export(path, GlassesVideo(np.arange(480) / 25, (1920, 1080)))
    assert samples.times_s[0] == pytest.approx(-0.959502)
    assert samples.points_px[0] == pytest.approx([0.4404 * 1920, 0.4077 * 1080])
    assert np.isnan(samples.points_px[:, 0]).sum() == 5
