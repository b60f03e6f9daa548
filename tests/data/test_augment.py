import jax
import numpy as np

from dpen_jax.core.config import AugmentConfig
from dpen_jax.data.augment import augment


def test_the_label_moves_with_the_scene():
    scene = np.zeros((16, 40, 40, 3), np.uint8)
    scene[:, 14:16, 24:26] = 255
    point = np.tile(np.float32([25 / 40, 15 / 40]), (16, 1))
    batch = {"inputs": {"scene": scene, "face": scene}, "labels": {"point": point, "road": point}}
    result = jax.jit(lambda key: augment(batch, key, AugmentConfig(scene_shift=0.2)))(jax.random.key(0))
    brightness, centres = np.asarray(result["inputs"]["scene"])[..., 0], (np.arange(40) + 0.5) / 40
    spot = np.stack([brightness.sum(1) @ centres, brightness.sum(2) @ centres], 1) / brightness.sum((1, 2))[:, None]
    np.testing.assert_allclose(spot, result["labels"]["point"], atol=1e-4)
    assert np.std(spot, axis=0).min() > 0.05
    np.testing.assert_equal(np.asarray(result["inputs"]["face"]), scene)
