import numpy as np
import pytest

from dpen_jax.simulator import shapes
from dpen_jax.simulator.camera import Camera, Lens
from dpen_jax.simulator.classes import Kind
from dpen_jax.simulator.geometry import Wander, angles_deg, direction, rotation

PAINT = shapes.Paint(Kind.CAR, (1, 1, 1))


def test_positive_angles_are_right_and_up():
    assert direction(90, 0) == pytest.approx([1, 0, 0])
    assert direction(0, 90) == pytest.approx([0, 1, 0])
    assert angles_deg(direction(-35, 12)) == pytest.approx([-35, 12])


def test_the_fisheye_has_the_papers_pixels_to_a_degree():
    camera = Camera(Lens((1280, 720), 127, straightness=0), np.zeros(3), rotation(0))
    assert camera.pixel(direction(50, 0)) == pytest.approx((640 + 50 * 10.08, 360), abs=0.1)
    assert camera.pixel(direction(0, 20)) == pytest.approx((640, 360 - 20 * 10.08), abs=0.1)
    assert camera.pixel(direction(64, 0)) is None
    assert camera.pixel(direction(180, 0)) is None


@pytest.mark.parametrize(("field_of_view_deg", "straightness"), [(127, 0), (82, 0.85), (65, 1)])
def test_a_pixels_ray_lands_on_that_pixel(field_of_view_deg, straightness):
    lens = Lens((64, 36), field_of_view_deg, straightness)
    for y, x in ((0, 0), (35, 63), (18, 32), (3, 50)):
        assert lens.pixel(lens.rays()[y, x]) == pytest.approx((x + 0.5, y + 0.5), abs=1e-3)


def test_a_ray_stops_at_the_nearest_quad_in_front():
    walls = np.concatenate([shapes.panel((-1, 1), (-1, 1), z, PAINT) for z in (9, -2, 4)])
    distance_m, quad = shapes.cast_ray(walls, np.array([0, 0.1, 1.0]), rotation(5))
    assert (distance_m, quad) == (pytest.approx(3 / np.cos(np.radians(5))), 2)
    assert shapes.cast_ray(walls, np.zeros(3), rotation(40)) is None


@pytest.mark.parametrize(
    "solid",
    [
        shapes.box((-1, -1, -1), (1, 1, 1), PAINT),
        shapes.beam([(-1, -1, 0), (1, 1, 0)], 0.3, PAINT),
        shapes.lathe([(1, -1), (1, 1)], 6, PAINT),
    ],
)
def test_solids_face_outwards(solid):
    corners = solid[..., shapes.POSITION]
    assert ((shapes.normals(corners) * corners.mean(axis=1)).sum(axis=1) > 0).all()


def test_wander_has_its_deviation_slope_and_integral():
    wander, times = Wander(np.random.default_rng(0), 3.0, (1, 10)), np.arange(0, 2000, 0.01)
    values = wander(times)
    assert values.std() == pytest.approx(3, rel=0.05)
    assert wander.slope(times[500]) == pytest.approx(np.gradient(values, times)[500], abs=0.02)
    assert wander.integral(times[500]) == pytest.approx(np.trapezoid(values[:501], times[:501]), abs=0.01)
