"""Max pooling that remembers each winner, so that its gradient is a few selects instead of a scatter."""

import functools
import itertools

import jax
import jax.numpy as jnp

from dpen_jax.models.layers import Images, Padding


def max_pool(x: Images, padding: Padding) -> Images:
    """Over 3x3 windows, with stride 2."""
    return _max_pool(x, x.shape[1:3], padding)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _max_pool(x: Images, size: tuple[int, int], padding: Padding) -> Images:
    return _forward(x, size, padding)[0]


def _forward(x: Images, size: tuple[int, int], padding: Padding) -> tuple[Images, jax.Array]:
    """A winner is its place in the window, counted row by row."""
    padded = jnp.pad(x, ((0, 0), padding, padding, (0, 0)), constant_values=-jnp.inf)
    height, width = padded.shape[1:3]
    taps = [padded[:, i : height - 2 + i : 2, j : width - 2 + j : 2] for i, j in itertools.product(range(3), repeat=2)]
    best, winner = taps[0], jnp.zeros(taps[0].shape, jnp.int8)
    for index, tap in enumerate(taps[1:], 1):
        winner = jnp.where(tap > best, jnp.int8(index), winner)
        best = jnp.maximum(best, tap)
    return best, winner


def _backward(size: tuple[int, int], padding: Padding, winner: jax.Array, gradient: Images) -> tuple[Images]:
    def sent_to(i: int, j: int) -> Images:
        """What each window sends through one tap. A third tap lands in the next 2x2 block."""
        shift = ((0, 0), (i // 2, 1 - i // 2), (j // 2, 1 - j // 2), (0, 0))
        return jnp.where(jnp.pad(winner, shift) == 3 * i + j, jnp.pad(gradient, shift), 0)

    taps_by_parity = ((0, 2), (1,))
    blocks = jnp.stack(
        [
            jnp.stack([sum(sent_to(i, j) for i in rows for j in columns) for columns in taps_by_parity], axis=3)
            for rows in taps_by_parity
        ],
        axis=2,
    )
    batch, height, _, width, _, channels = blocks.shape
    padded = blocks.reshape(batch, 2 * height, 2 * width, channels)
    start = padding[0]
    return (padded[:, start : start + size[0], start : start + size[1]],)


_max_pool.defvjp(_forward, _backward)
