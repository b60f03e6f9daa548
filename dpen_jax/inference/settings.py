"""What the user can tell about the car and its cameras."""

import dataclasses

from dpen_jax.faces.camera import FaceCamera


@dataclasses.dataclass(frozen=True)
class PredictSettings:
    camera: FaceCamera = dataclasses.field(default_factory=FaceCamera)
    # The steering wheel is on the right, as in Britain and Japan.
    right_hand_drive: bool = False
    # The rest is for the training-free point only. The scene camera's horizontal field of view:
    field_of_view_deg: float = 127.0
    # Where the road ahead is in the scene, in fractions of its width and height. The middle is assumed if None.
    road_at: tuple[float, float] | None = None
    # Remove flicker from the zones of frames that follow each other closely.
    filter_zones: bool = True
