"""What a record holds, for each builder config."""

import dataclasses

import numpy as np
import tensorflow_datasets as tfds

from dpen_jax.faces.crops import stored_size

LANDMARKS_SHAPE = (478, 3)
FULL_FRAMES = ("face_frame", "scene_frame")
_PICTURE_DOCS = {
    "frame": "The face camera's whole frame.",
    "scene": "The scene camera's whole frame.",
    "face_window": "The facial ROI: one fixed window round every face in the table.",
    "face": "A square round the driver's face.",
    "upper_face": "The upper half of the face.",
    "face_context": "The face with its surroundings.",
    "left_eye": "The driver's own left eye: a square of 1.5 times the distance between its corners.",
    "right_eye": "The driver's own right eye, cut like the left.",
    "surround": "The driver's surround: the facial ROI with a margin.",
    "surround_625": "The driver's surround: the facial ROI with a margin.",
    "face_frame": "The face camera's frame at its own size.",
    "scene_frame": "The scene camera's frame at its own size.",
}


@dataclasses.dataclass(kw_only=True)
class DpogConfig(tfds.core.BuilderConfig):
    pictures: tuple[str, ...]
    finds_faces: bool = True

    @property
    def reads_scene(self) -> bool:
        return "scene" in self.pictures or "scene_frame" in self.pictures


CONFIGS = [
    DpogConfig(
        name="gaze",
        description="The crops that point-of-gaze networks see.",
        pictures=("frame", "scene", "face_window", "face", "left_eye", "right_eye"),
    ),
    DpogConfig(
        name="zones",
        description="The four crops of the gaze-zone paper.",
        pictures=("upper_face", "face", "face_context", "surround"),
    ),
    DpogConfig(name="surround_625", description="The driver's surround at 625 px.", pictures=("surround_625",)),
    DpogConfig(name="cropped", description="Images that are cropped already.", pictures=("frame",), finds_faces=False),
    DpogConfig(name="frames", description="The full frames, with landmarks.", pictures=FULL_FRAMES),
]


def record_features(config: DpogConfig) -> tfds.features.FeaturesDict:
    def array(shape: tuple[int, ...], dtype: type, doc: str, **options: object) -> tfds.features.Tensor:
        return tfds.features.Tensor(shape=shape, dtype=dtype, doc=doc, **options)

    def picture(name: str) -> tfds.features.Image:
        side = None if name in FULL_FRAMES else stored_size(name)
        doc = f"{_PICTURE_DOCS[name]} Black if it could not be had."
        return tfds.features.Image(shape=(side, side, 3), encoding_format="jpeg", doc=doc)

    # TFDS's usual encoding rounds to float32, and is slow for large arrays.
    exact = tfds.features.Encoding.BYTES
    return tfds.features.FeaturesDict(
        {
            "row": array((), np.int64, "The row's position in the frames table, from 0."),
            "subject": tfds.features.Text(doc="The driver."),
            "session": tfds.features.Text(doc="One mounting of the cameras."),
            "status": tfds.features.Text(doc="ok, no_face, no_scene or unreadable."),
            "face_time_s": array((), np.float64, "Time in the face video; NaN for a still.", encoding=exact),
            "scene_time_s": array((), np.float64, "Time in the scene video; NaN for a still.", encoding=exact),
            "frame_size_px": array((2,), np.int32, "The face frame's width and height; 0 if unread."),
            "scene_size_px": array((2,), np.int32, "The scene's own width and height; 0 if unread."),
            "point_px": array((2,), np.float32, "Point of gaze (x, y) in the scene's own pixels; NaN if unknown."),
            "zone": tfds.features.Text(doc="The gaze zone; empty if unknown."),
            "landmarks_px": array(
                LANDMARKS_SHAPE,
                np.float32,
                "468 mesh and 10 iris points (x, y, depth) in the face frame; NaN without a face.",
                encoding=exact,
            ),
            **{name: picture(name) for name in config.pictures},
        }
    )
