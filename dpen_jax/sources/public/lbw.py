"""Look Both Ways (Kasahara, Stent and Park, ECCV 2022): 28 drivers on the road, with points of gaze."""

import collections
import math
import re
from pathlib import Path

from dpen_jax.core.errors import UserError
from dpen_jax.core.progress import progress_bar
from dpen_jax.media.images import image_size
from dpen_jax.sources.public.walk import Row, folders_with_files, log_left_out

# The by-subject split of SCOUT (Kotseruba and Tsotsos). Every other driver trains.
_SPLITS = dict.fromkeys((16, 17), "validation") | dict.fromkeys((15, 19, 20, 22, 25), "test")
_SESSION = re.compile(r"(Subject(\d+))_\d+(?=_data$)", re.IGNORECASE)
_POINT = re.compile(r"^\W*Gaze_Loc_2D\s*:\s*\[\s*([^\s,\]]+)[\s,]+([^\s,\]]+)\s*\]", re.MULTILINE)


def read_lbw(source: Path) -> list[Row]:
    labels = [
        folder / name
        for folder, names in folders_with_files(source)
        if folder.name == "gaze_info" and _SESSION.match(folder.parent.name)
        for name in names
        if name.endswith("_gaze.txt")
    ]
    if not labels:
        raise UserError(f"{source} has no file like Subject01_1_data/gaze_info/00000190_gaze.txt. Check --source.")
    rows: list[Row] = []
    left_out: collections.Counter[str] = collections.Counter()
    scene_sizes: dict[Path, tuple[int, int]] = {}
    for label in progress_bar("Reading labels", labels):
        session, frame = label.parent.parent, label.name.removesuffix("_gaze.txt")
        face, scene = session / "face_ims" / f"{frame}_face.png", session / "scene_ims" / f"{frame}_scene.png"
        if not (face.is_file() and scene.is_file()):
            left_out["labels without their face or scene image"] += 1
            continue
        if session not in scene_sizes:
            scene_sizes[session] = image_size(scene)
        (x_px, y_px), (width, height) = _read_point(label), scene_sizes[session]
        if math.isnan(x_px + y_px):
            left_out["label files without a readable Gaze_Loc_2D"] += 1
        elif not (0 <= x_px <= width and 0 <= y_px <= height):
            left_out["points outside the scene image"] += 1
        else:
            rows.append(_identity(session.name) | {"face": face, "scene": scene, "x_px": x_px, "y_px": y_px})
    log_left_out(left_out)
    return rows


def _identity(folder_name: str) -> Row:
    session = _SESSION.match(folder_name)
    assert session
    return {"subject": session[1], "session": session[0], "split": _SPLITS.get(int(session[2]), "train")}


def _read_point(label: Path) -> tuple[float, float]:
    point = _POINT.search(label.read_text(encoding="utf-8", errors="replace"))
    try:
        return (float(point[1]), float(point[2])) if point else (math.nan, math.nan)
    except ValueError:
        return math.nan, math.nan
