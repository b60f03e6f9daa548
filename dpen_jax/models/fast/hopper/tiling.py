"""A convolution, and its kernel's gradient, as lists of tile products. Needs no JAX.

A map is a matrix of [pixels x channels, batch], and a kernel one of [taps x inputs, outputs] whose tiles are numbered
row by row. A task makes two tiles that follow each other in the target: two halves of one pixel, or two pixels.
"""

import dataclasses
import functools
import math

import numpy as np

from dpen_jax.models.fast.hopper.schedule import ABSENT, TILE, Schedule, split_tasks, whole_tasks

Pair = tuple[int, int]
Shape = tuple[int, ...]
_MOST_TILES_SIDE_BY_SIDE = 4


@dataclasses.dataclass(frozen=True)
class Tiling:
    """Maps are (height, width, channels). A kernel with more inputs than that reads on into the next pixels."""

    source: Shape
    target: Shape
    kernel: Shape
    strides: Pair
    # Above, and to the left.
    padding: Pair
    backwards: bool = False

    def reversed(self) -> "Tiling":
        """From the gradient of the target to that of the source."""
        return dataclasses.replace(self, source=self.target, target=self.source, backwards=True)

    def products(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For [places, kinds, candidates]: the source's row, each half's kernel tile, and whether the product counts.

        Tasks of one kind make the same channels. Forwards, a candidate has the same kernel tiles in every place.
        """
        (height, width, channels), (_, columns, inputs, outputs) = self.source, self.kernel
        pixels_a_task = 2 if self.target[2] == TILE else 1
        depth, kinds = (outputs if self.backwards else inputs) // TILE, self.target[2] * pixels_a_task // (2 * TILE)
        reach = (self.kernel[0], columns + (pixels_a_task - 1) * self.strides[1])
        y, x, kind, down, across, deep, half = np.indices(
            (self.target[0], self.target[1] // pixels_a_task, kinds, *reach, depth, 2), sparse=True
        )
        x = x * pixels_a_task
        source_y, source_x = self._first_source(y, 0) + down, self._first_source(x, 1) + across
        pixel, block = np.divmod(2 * kind + half, self.target[2] // TILE)
        tap_y, tap_x = self._tap(y, source_y, 0), self._tap(x + pixel, source_x, 1)
        joined = (tap_y >= 0) & (tap_y < self.kernel[0]) & (tap_x >= 0) & (tap_x < columns)
        inside = (source_y >= 0) & (source_y < height) & (source_x >= 0) & (source_x < width)
        input_block, output_block = (block, deep) if self.backwards else (deep, block)
        tiles = ((tap_y * columns + tap_x) * (inputs // TILE) + input_block) * (outputs // TILE) + output_block
        rows = (source_y * width + source_x) * channels + deep * TILE
        rows, tiles, counts = (
            array.reshape(y.size * x.size, kinds, -1, 2)
            for array in np.broadcast_arrays(rows, np.where(joined, tiles, ABSENT), joined & inside)
        )
        return rows[..., 0], tiles, counts[..., 0] | counts[..., 1]

    def _first_source(self, target: np.ndarray, axis: int) -> np.ndarray:
        if self.backwards:
            return (target + self.padding[axis] - self.kernel[axis]) // self.strides[axis] + 1
        return target * self.strides[axis] - self.padding[axis]

    def _tap(self, target: np.ndarray, source: np.ndarray, axis: int) -> np.ndarray:
        fine, coarse = (target, source) if self.backwards else (source, target)
        return fine - coarse * self.strides[axis] + self.padding[axis]


@functools.cache
def convolution_schedule(tiling: Tiling, workers: int, addend_pixels: tuple[int, ...] | None) -> Schedule:
    """Tasks: the target's row, each half's addend row, and each half's idle steps: the last ones, and the first ones.

    Steps: the source's row, and each half's kernel tile.

    `addend_pixels` names the addend's pixel for each of the target's, or -1. It may cut the target's pixels in two.
    """
    rows, tiles, needed = tiling.products()
    halves = TILE * np.arange(2 * rows.shape[0] * rows.shape[1]).reshape(*rows.shape[:2], 2)
    addend_rows = halves
    if addend_pixels is not None:
        channels = math.prod(tiling.target) // len(addend_pixels)
        pixels = np.array(addend_pixels)[halves // channels]
        addend_rows = np.where(pixels < 0, ABSENT, pixels * channels + halves % channels)
    idle = (tiles == ABSENT) & needed[..., None]
    order = np.argsort(idle[..., 0].astype(int) - idle[..., 1], axis=2, kind="stable")
    steps = np.take_along_axis(np.concatenate([rows[..., None], tiles], axis=3), order[..., None], axis=2)
    tasks = np.dstack([halves[..., 0], addend_rows, idle.sum(axis=2)])
    return whole_tasks(tasks, steps, np.take_along_axis(needed, order, axis=2), workers)


@functools.cache
def kernel_gradient_schedule(tiling: Tiling, workers: int) -> tuple[Schedule, int]:
    """Tasks: each half's result tiles. Steps: the target's row, and the source's for each result tile.

    If the halves have fewer result tiles than that, one takes the first sources and the other the last.
    The result is a stack of partial gradients. Their number is given too.
    """
    rows, tiles, needed = tiling.products()
    places, kinds, candidates = rows.shape
    # Wider tasks read less for their work, but may hang over the end.
    together = min(range(1, _MOST_TILES_SIDE_BY_SIDE + 1), key=lambda count: -(-candidates // count) * (count + 1))
    spare = (0, -candidates % together)
    rows = np.pad(np.where(needed, rows, ABSENT), ((0, 0), (0, 0), spare), constant_values=ABSENT)
    # Halves that are two pixels give two partial gradients.
    tile_count, copies = math.prod(tiling.kernel) // TILE**2, 2 if tiling.target[2] == TILE else 1
    tiles = np.pad(tiles[0] + np.arange(copies) * tile_count, ((0, 0), spare, (0, 0)), constant_values=ABSENT)
    results, steps = [], []
    for kind, group in np.ndindex(kinds, rows.shape[2] // together):
        members = slice(group * together, (group + 1) * together)
        own = np.column_stack([(np.arange(places) * kinds + kind) * 2 * TILE, rows[:, kind, members]])
        useful = (own[:, 1:] != ABSENT).any(axis=1)
        results.append(tiles[kind, members].T)
        # A tap that never falls inside the map must still be written.
        steps.append(own[useful] if useful.any() else own[:1])
    by_half = np.array(results)
    if together > 1 and (by_half[:, 0, -1] >= ABSENT).all() and (by_half[:, 1, 0] >= ABSENT).all():
        by_half = np.stack([by_half[:, 0, :-1], by_half[:, 1, 1:]], axis=1)
    schedule, partials = split_tasks(by_half.reshape(len(steps), -1), steps, workers, copies * tile_count)
    return schedule, copies * partials
