"""Things on the road, as a detector finds them or a boxes file lists them."""

import dataclasses


@dataclasses.dataclass(frozen=True, slots=True)
class SceneObject:
    # In `canonical` form, such as "traffic_light".
    label: str
    # x0, y0, x1, y1 in the scene's own pixels.
    box_px: tuple[float, float, float, float]
    score: float = 1.0
    # The same in every frame that shows this object, where the source follows objects.
    object_id: str | None = None

    @property
    def centre_px(self) -> tuple[float, float]:
        x0, y0, x1, y1 = self.box_px
        return (x0 + x1) / 2, (y0 + y1) / 2
