import jax
import jax.numpy as jnp
import numpy as np

from dpen_jax.core.config import LossConfig
from dpen_jax.training.losses import length, sample_triplets, triplet_loss, weighted_distance


def test_weighted_distance_by_hand():
    np.testing.assert_allclose(weighted_distance(jnp.array([0.0, 3, 5, 15]), LossConfig()), [-0.5, -0.2, 0, 20], 1e-6)


def test_a_perfect_prediction_has_a_finite_gradient():
    assert (jax.grad(lambda x: length(x).sum())(jnp.zeros((1, 2))) == 0).all()


def test_triplets_cover_every_choice_and_mask_lone_anchors():
    sessions = jnp.array([0, 0, 0, 1, 1, 2])
    positive, negative, valid = jax.vmap(sample_triplets, (0, None))(jax.random.split(jax.random.key(0), 64), sessions)
    assert (set(positive[:, 0].tolist()), set(negative[:, 0].tolist())) == ({1, 2}, {3, 4, 5})
    assert valid[0].tolist() == [True] * 5 + [False]
    assert not sample_triplets(jax.random.key(0), jnp.zeros(4, int))[2].any()


def test_triplet_loss_by_hand():
    embeddings = jnp.array([[1.0, 0], [0, 1], [0.6, 0.8]])
    triplets = jnp.array([1, 0, 0]), jnp.array([2, 2, 0]), jnp.array([True, True, False])
    expected = [2**0.5 - 0.8**0.5 + 0.2, 2**0.5 - 0.4**0.5 + 0.2, 0]
    np.testing.assert_allclose(triplet_loss(embeddings, triplets, 0.2), expected, 1e-6)
