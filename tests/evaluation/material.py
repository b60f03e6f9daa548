"""A small table of drawn faces, and untrained models that claim to have been trained on it."""

import csv
import dataclasses

import numpy as np
from PIL import Image

from dpen_jax.core.config import Config
from dpen_jax.core.config_files import override
from dpen_jax.core.frames_table import read_frames_table, write_frames_table
from dpen_jax.core.identity import rows_fingerprint, session_media
from dpen_jax.core.protocols import assign_splits, protocol_name
from dpen_jax.evaluation.baselines import fit_baselines
from dpen_jax.faces.table_faces import find_table_faces
from dpen_jax.models.bundle import Provenance
from tests.evaluation.random_bundles import TINY, random_bundle
from tests.faces.portraits import draw_face

SCENE_SIZE = (320, 180)
ZONES = ("forward", "left", "right")
YAWS = (-25, -18, -3, 3, 18, 25)
SESSIONS = (("a", "a1", "train"), ("b", "b1", "train"), ("c", "c1", "train"), ("a", "a2", "test"), ("d", "d1", "test"))


def draw_rows(folder, sessions=SESSIONS):
    """Six rows a session. The point of gaze and the zone follow the head's yaw."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, (subject, session, split) in enumerate(sessions):
        for index, yaw in enumerate(YAWS):
            face, scene = folder / f"face{number}_{index}.png", folder / f"scene{number}_{index}.png"
            Image.fromarray(draw_face(yaw=yaw, seed=number)).save(face)
            Image.new("RGB", SCENE_SIZE, (40 * number, 30 * index, 90)).save(scene)
            zone = "left" if yaw < -10 else "right" if yaw > 10 else "forward"
            labels = {"x_px": 170 + 4 * yaw, "y_px": 100, "zone": zone, "yaw": yaw}
            rows.append({"subject": subject, "session": session, "split": split, "face": face, "scene": scene} | labels)
    return rows


def save_table(path, rows, without=()):
    write_frames_table(path, [{key: value for key, value in row.items() if key not in without} for row in rows])
    return path


def save_model(folder, table_path, overrides):
    table, config = read_frames_table(table_path), override(Config(), overrides)
    training = [row for row, split in zip(table.rows, assign_splits(table, config), strict=True) if split == "train"]
    provenance = Provenance(
        protocol=protocol_name(table, config),
        table=rows_fingerprint(table),
        subjects=sorted({row.subject for row in training}),
        sessions=session_media(training),
        step=0,
    )
    bundle = random_bundle(TINY | overrides, ZONES if config.task == "zones" else (), provenance)
    fitted = fit_baselines(config.task, table.rows, find_table_faces(table.rows), [row.index for row in training])
    dataclasses.replace(bundle, baselines=fitted).save(folder)
    return folder


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])
