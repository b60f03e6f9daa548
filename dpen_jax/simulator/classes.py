"""What a surface can be. The ids are Cityscapes' train ids, with one more for the driver's own car."""

import enum


class Kind(enum.IntEnum):
    ROAD = 0
    SIDEWALK = 1
    BUILDING = 2
    POLE = 5
    TRAFFIC_LIGHT = 6
    TRAFFIC_SIGN = 7
    VEGETATION = 8
    TERRAIN = 9
    SKY = 10
    PERSON = 11
    RIDER = 12
    CAR = 13
    TRUCK = 14
    BUS = 15
    BICYCLE = 18
    HOOD = 19

    @property
    def label(self) -> str:
        return self.name.lower()


# These are counted one by one, and get boxes.
OBJECT_KINDS = (
    Kind.TRAFFIC_LIGHT,
    Kind.TRAFFIC_SIGN,
    Kind.PERSON,
    Kind.RIDER,
    Kind.CAR,
    Kind.TRUCK,
    Kind.BUS,
    Kind.BICYCLE,
)
