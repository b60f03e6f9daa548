"""The baselines that learn from training rows. They travel in the bundle, so that any table can be scored."""

import collections
import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dpen_jax.core.frames_table import FrameRow, FrameSource
from dpen_jax.evaluation import forest, landmark_regression
from dpen_jax.faces.face import Face
from dpen_jax.faces.table_faces import TableFaces
from dpen_jax.media.frames import frame_size

Arrays = Mapping[str, np.ndarray]


def fit_baselines(
    task: str, rows: Sequence[FrameRow], faces: TableFaces | None, training_positions: Iterable[int]
) -> dict[str, np.ndarray]:
    """Fits the task's baselines on the rows at `training_positions`. Without `faces`, only those that need none."""
    positions = [int(position) for position in training_positions if not rows[position].duplicate]
    return (_fit_gaze if task == "gaze" else _fit_zones)(rows, faces, positions)


def gaze_baselines(
    arrays: Arrays, faces: Sequence[Face | None], frame_sizes_px: Sequence[tuple[int, int]]
) -> dict[str, np.ndarray]:
    """Each baseline's points, as fractions of the scene's width and height."""
    points = {"centre point": np.full((len(faces), 2), 0.5)}
    if "fixed_point" in arrays:
        points["fixed point"] = np.tile(arrays["fixed_point"], (len(faces), 1))
    found = [face for face in faces if face]
    if (regression := _part(arrays, "regression")) and len(found) == len(faces):
        features = landmark_regression.landmark_features(found, frame_sizes_px)
        points["linear regression"] = landmark_regression.predict_regression(regression, features).clip(0, 1)
    return points


def zone_baselines(arrays: Arrays, faces: Sequence[Face | None]) -> dict[str, list[str | None]]:
    """Each baseline's zones. The forest has no answer without a face."""
    if "zone_names" not in arrays:
        return {}
    names = json.loads(arrays["zone_names"].tobytes())
    answers = {"commonest zone": [names[0]] * len(faces)}
    if trees := _part(arrays, "forest"):
        zones = iter(forest.predict_forest(trees, forest.face_features([face for face in faces if face])))
        answers["random forest"] = [names[next(zones)] if face else None for face in faces]
    return answers


def frame_sizes_px(sources: Sequence[FrameSource]) -> list[tuple[int, int]]:
    """Each source's width and height, opening each file once."""
    sizes = {path: frame_size(source) for path, source in {source.path: source for source in sources}.items()}
    return [sizes[source.path] for source in sources]


def _fit_gaze(rows: Sequence[FrameRow], faces: TableFaces | None, positions: list[int]) -> dict[str, np.ndarray]:
    scenes = {position: scene for position in positions if (scene := rows[position].scene) and rows[position].point_px}
    if not scenes:
        return {}
    points = np.array([rows[position].point_px for position in scenes]) / frame_sizes_px(list(scenes.values()))
    point_at = dict(zip(scenes, points, strict=True))
    arrays = {"fixed_point": points.mean(axis=0)}
    if faces is not None and (found := _found_faces(faces, scenes)):
        features = landmark_regression.landmark_features(list(found.values()), list(map(faces.frame_size, found)))
        sessions = np.array([rows[position].session for position in found])
        fitted = landmark_regression.fit_regression(features, np.array([point_at[p] for p in found]), sessions)
        arrays |= _prefixed("regression", fitted)
    return arrays


def _fit_zones(rows: Sequence[FrameRow], faces: TableFaces | None, positions: list[int]) -> dict[str, np.ndarray]:
    zones = {position: zone for position in positions if (zone := rows[position].zone)}
    if not zones:
        return {}
    names = [name for name, _ in collections.Counter(zones.values()).most_common()]
    arrays = {"zone_names": np.frombuffer(json.dumps(names).encode(), np.uint8).copy()}
    if faces is not None and (found := _found_faces(faces, zones)):
        labels = np.array([names.index(zones[position]) for position in found])
        fitted = forest.fit_forest(forest.face_features(list(found.values())), labels)
        arrays |= _prefixed("forest", forest.forest_arrays(fitted))
    return arrays


def _found_faces(faces: TableFaces, positions: Iterable[int]) -> dict[int, Face]:
    return {position: face for position in positions if (face := faces.face(position))}


def _prefixed(name: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{name}/{key}": value for key, value in arrays.items()}


def _part(arrays: Arrays, name: str) -> dict[str, np.ndarray]:
    return {key.removeprefix(f"{name}/"): value for key, value in arrays.items() if key.startswith(f"{name}/")}
