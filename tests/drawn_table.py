"""A small frames table of drawn faces, and configs that train on it in seconds."""

import cv2
import numpy as np

from dpen_jax.core.config_files import load_config
from dpen_jax.core.frames_table import write_frames_table
from tests.faces.portraits import draw_face

SCENE_SIZE = (320, 180)
_TINY = {
    "model.image_size": 16,
    "model.eye_size": 16,
    "model.width": 4,
    "model.blocks": "1",
    "model.hidden": 16,
    "train.batch_size": 8,
    "train.steps": 60,
    "train.learning_rate": 0.02,
    "train.log_every": 10,
    "train.checkpoint_every": 30,
}


def write_drawn_table(folder, splits=("train", "train", "train", "validation", "test"), rows_each=9):
    """One subject and session for each of `splits`. The head's yaw sets both the point and the zone."""
    rows = []
    for number, split in enumerate(splits):
        scene = folder / f"s{number}" / "scene.jpg"
        scene.parent.mkdir(parents=True)
        picture = np.full((*SCENE_SIZE[::-1], 3), 40 + 20 * number, np.uint8)
        cv2.imwrite(str(scene), cv2.circle(picture, (150 + 5 * number, 90), 12, (255, 255, 255), -1))
        for index, yaw in enumerate(np.linspace(-28, 28, rows_each)):
            face = scene.with_name(f"{index}.jpg")
            cv2.imwrite(str(face), draw_face(yaw=yaw, gaze=(yaw / 2, 0), seed=number)[..., ::-1])
            zone = "left" if yaw < -10 else "right" if yaw > 10 else "forward"
            labels = {"x_px": 150 + 5 * number + 4 * yaw, "y_px": 90.0, "zone": zone}
            rows.append(
                {
                    "subject": f"p{number}",
                    "session": f"s{number}",
                    "split": split,
                    "face": face,
                    "scene": scene,
                    **labels,
                }
            )
    write_frames_table(folder / "frames.csv", rows)
    return folder / "frames.csv"


def tiny_config(name, table, **overrides):
    """A shipped config, shrunk. Write `train__steps` for `train.steps`."""
    return load_config(name, _settings(table, overrides))


def tiny_flags(name, table, **overrides):
    """`tiny_config` as arguments of the train command."""
    return ["--config", name, *(f"--config.{field}={value}" for field, value in _settings(table, overrides).items())]


def _settings(table, overrides):
    return _TINY | {"data.table": str(table)} | {name.replace("__", "."): value for name, value in overrides.items()}
