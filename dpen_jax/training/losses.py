"""The two terms of DPEN's loss."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from dpen_jax.core.config import LossConfig

Triplets = tuple[Int[Array, " batch"], Int[Array, " batch"], Bool[Array, " batch"]]


def length(vectors: Float[Array, "batch size"]) -> Float[Array, " batch"]:
    """The Euclidean norm, with a gradient of zero rather than NaN at zero."""
    return jnp.sqrt(jnp.maximum(jnp.sum(vectors**2, axis=-1), 1e-24))


def weighted_distance(distance_px: Float[Array, " batch"], config: LossConfig) -> Float[Array, " batch"]:
    """Gentle below the threshold, where the labels themselves are in doubt."""
    excess = distance_px - config.threshold_px
    return jnp.where(excess < 0, config.near_slope, config.far_slope) * excess


def sample_triplets(key: Array, sessions: Int[Array, " batch"]) -> Triplets:
    """For each anchor: another row of its session, a row of another session, and whether the batch has both."""
    same = sessions[:, None] == sessions[None, :]
    positives = same & ~jnp.eye(len(sessions), dtype=bool)
    noise = jax.random.uniform(key, same.shape, minval=1, maxval=2)
    return (noise * positives).argmax(axis=1), (noise * ~same).argmax(axis=1), positives.any(axis=1) & ~same.all(axis=1)


def triplet_loss(embeddings: Float[Array, "batch size"], triplets: Triplets, margin: float) -> Float[Array, " batch"]:
    positive, negative, valid = triplets
    near, far = (length(embeddings - embeddings[other]) for other in (positive, negative))
    return jax.nn.relu(near - far + margin) * valid


def less_session_mean(misses: Float[Array, "batch 2"], sessions: Int[Array, " batch"]) -> Float[Array, "batch 2"]:
    """Each miss less the mean of its session's in the batch: what is left once the session is calibrated."""
    same = sessions[:, None] == sessions[None, :]
    return misses - jnp.sum(same[..., None] * misses, axis=1) / same.sum(axis=1, keepdims=True)
