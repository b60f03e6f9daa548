import cv2
import numpy as np
import pytest

from dpen_jax.media.container import frame_times
from dpen_jax.media.images import read_image
from dpen_jax.media.video import read_video
from dpen_jax.sources.glasses.exports import read_gaze_export
from dpen_jax.sources.glasses.samples import GlassesVideo
from dpen_jax.sources.glasses.transfer import GazeCarrier, Verdict
from dpen_jax.sources.glasses.view_matching import project
from tests.sources.studies import SIGN_PX, STREET_PX, glasses_gaze, glasses_picture, scene_picture, texture


def carry(glasses, scene, gaze_px):
    return GazeCarrier().carry(glasses, scene, np.array(gaze_px, float), 0, 0)


@pytest.mark.parametrize("scene_scale", [1, 3])
def test_the_point_follows_a_near_object_that_the_homography_misses(scene_scale):
    scene = cv2.resize(scene_picture(4), None, fx=scene_scale, fy=scene_scale)
    transfer = carry(glasses_picture(4), scene, glasses_gaze(4))
    assert transfer.point_px / scene_scale == pytest.approx(SIGN_PX, abs=0.5)
    assert np.linalg.norm(project(transfer.homography, glasses_gaze(4)) / scene_scale - SIGN_PX) > 10


def test_the_head_turn_between_gaze_sample_and_frame_is_undone():
    carrier = GazeCarrier()
    for time_s in (1.5, 1.6):
        transfer = carrier.carry(glasses_picture(time_s), scene_picture(1.6), glasses_gaze(1.65), time_s, 1.65)
    # Uncorrected, the point would be 2.6 px off.
    assert transfer.point_px == pytest.approx(STREET_PX, abs=1)


def test_gaze_at_a_burnt_out_sky_is_kept():
    glasses, scene = glasses_picture(0), scene_picture(0)
    gaze_px = glasses_gaze(0)
    cv2.circle(glasses, gaze_px.astype(int), 76, (255, 255, 255), -1)
    scene[112:168, 222:278] = 195 + texture(7, 56, 56) // 4
    assert carry(glasses, scene, gaze_px).point_px == pytest.approx(STREET_PX, abs=4)


def test_rejections_give_their_reason_and_no_point():
    glasses, scene = glasses_picture(4), scene_picture(4)
    pillar = glasses.copy()
    pillar[:, 150:210] = 140
    transfers = [
        (carry(glasses, scene, (np.nan, np.nan)), Verdict.NO_GAZE),
        (carry(glasses, scene, (700, 100)), Verdict.NO_GAZE),
        (carry(glasses, scene, (320, 400)), Verdict.CABIN),
        (carry(pillar, scene, (180, 150)), Verdict.DOUBTFUL),
        (carry(glasses, scene[:, :400], (620, 100)), Verdict.OUTSIDE_SCENE),
        (carry(glasses, scene_picture(4, seed=1), (320, 100)), Verdict.NO_MATCH),
        (carry(np.zeros_like(glasses), scene, (320, 100)), Verdict.NO_MATCH),
    ]
    assert [(transfer.verdict, transfer.point_px) for transfer, _ in transfers] == [(v, None) for _, v in transfers]


def test_real_glasses_in_a_gallery(outside):
    folder = outside / "data/glasses/gallery"
    times_s, painting = frame_times(folder / "worldCamera.mp4"), read_image(folder / "referenceImage.jpg")
    gaze_px = read_gaze_export(folder / "gazeData_world.tsv", GlassesVideo(times_s, (1920, 1080))).at(times_s)
    carrier = GazeCarrier()
    points_px = [
        carrier.carry(frame.image, painting, gaze_px[frame.index], frame.time_s, frame.time_s).point_px
        for frame in read_video(folder / "worldCamera.mp4")
    ]
    assert sum(point is not None for point in points_px) >= 45
    # In this frame of the glasses the gaze touches the lower left of a pair of specks above the piano.
    speck_px = np.add(cv2.minMaxLoc(cv2.blur(painting[100:160, 870:930].mean(axis=2), (9, 9)))[2], (870, 100))
    assert np.linalg.norm(points_px[29] - speck_px) < 12
