"""Textures for the street and the cabin, drawn afresh for each session."""

import enum
import string
from collections.abc import Sequence

import cv2
import numpy as np

SIZE_PX = 256
VARIANTS = 12


class Texture(enum.IntEnum):
    """Layers of the texture array. The last three each start a run of `VARIANTS` layers."""

    PLAIN = 0
    GRAIN = 1
    ASPHALT = 2
    PAVING = 3
    LEAVES = 4
    CLOUDS = 5
    DIALS = 6
    CONSOLE = 7
    SKIN = 8
    EYE = 9
    SHOP = 10
    WALL = SHOP + VARIANTS
    SIGN = WALL + VARIANTS


def draw_textures(rng: np.random.Generator) -> np.ndarray:
    """Every layer, as uint8 [layers, size, size, 3]. The driver's skin and eye are left white."""
    layers = np.full((Texture.SIGN + VARIANTS, SIZE_PX, SIZE_PX, 3), 255, np.uint8)
    layers[Texture.GRAIN] = _grey(215 + 5 * noise(rng, 1) + 4 * noise(rng, 12))
    layers[Texture.ASPHALT] = _asphalt(rng)
    layers[Texture.PAVING] = _paving(rng)
    layers[Texture.LEAVES] = _grey(160 + 38 * noise(rng, 4) + 22 * noise(rng, 14))
    layers[Texture.CLOUDS] = _clouds(rng)
    layers[Texture.DIALS] = _dials()
    layers[Texture.CONSOLE] = _console(rng)
    for first, draw in ((Texture.SHOP, _shop), (Texture.WALL, _wall), (Texture.SIGN, _sign)):
        layers[first : first + VARIANTS] = [draw(rng) for _ in range(VARIANTS)]
    return layers


def noise(rng: np.random.Generator, scale_px: float) -> np.ndarray:
    """Smooth noise of unit deviation that tiles without a seam."""
    frequency = np.hypot(np.fft.fftfreq(SIZE_PX)[:, None], np.fft.rfftfreq(SIZE_PX))
    spectrum = np.exp(-((frequency * scale_px * 3) ** 2) + 2j * np.pi * rng.random(frequency.shape))
    spectrum[0, 0] = 0
    values = np.fft.irfft2(spectrum)
    return values / values.std()


def _grey(values: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(values.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def _colour(rng: np.random.Generator, low: int = 20, high: int = 235) -> list[int]:
    return (rng.integers(low, high, 3) * 0.6 + rng.integers(low, high) * 0.4).astype(int).tolist()


def _word(rng: np.random.Generator, length: int) -> str:
    return "".join(rng.choice(list(string.ascii_uppercase), length))


def _write(image: np.ndarray, text: str, corner: Sequence[int], scale: float, colour: Sequence[int]) -> None:
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_DUPLEX, scale, colour, max(1, round(2 * scale)), cv2.LINE_AA)


def _asphalt(rng: np.random.Generator) -> np.ndarray:
    image = _grey(185 + 9 * noise(rng, 1) + 6 * noise(rng, 8) + 8 * noise(rng, 40))
    for _ in range(5):
        crack = rng.integers(30, 226, 2) + rng.integers(-9, 10, (9, 2)).cumsum(axis=0)
        cv2.polylines(image, [crack.astype(np.int32)], False, (120, 120, 120), 1, cv2.LINE_AA)
    return image


def _paving(rng: np.random.Generator) -> np.ndarray:
    slabs = np.kron(rng.normal(205, 12, (8, 8)), np.ones((32, 32))) + 6 * noise(rng, 2)
    slabs[::32] = slabs[:, ::32] = 130
    return _grey(slabs)


def _clouds(rng: np.random.Generator) -> np.ndarray:
    cover = (rng.uniform(-0.1, 0.9) + 0.4 * noise(rng, 26) + 0.12 * noise(rng, 7)).clip(0, 1)[..., None]
    return ((1 - cover) * (135, 180, 240) + cover * (238, 238, 242)).astype(np.uint8)


def _dials() -> np.ndarray:
    image = np.full((SIZE_PX, SIZE_PX, 3), 25, np.uint8)
    for x in (68, 188):
        cv2.ellipse(image, (x, 128), (52, 105), 0, 0, 360, (220, 220, 230), 4, cv2.LINE_AA)
        cv2.line(image, (x, 128), (x - 30, 60), (255, 70, 40), 4, cv2.LINE_AA)
    return image


def _console(rng: np.random.Generator) -> np.ndarray:
    image = np.full((SIZE_PX, SIZE_PX, 3), 45, np.uint8)
    cv2.rectangle(image, (24, 16), (232, 120), _colour(rng, 60, 200), -1)
    _write(image, _word(rng, 6), (40, 80), 1.2, (250, 250, 250))
    for x in range(38, 230, 36):
        for y in (155, 205):
            cv2.circle(image, (x, y), 12, _colour(rng, 90, 180), -1, cv2.LINE_AA)
    return image


def _shop(rng: np.random.Generator) -> np.ndarray:
    image = _grey(rng.uniform(170, 240) + 8 * noise(rng, 5))
    cv2.rectangle(image, (10, 14), (246, 66), _colour(rng, 10, 170), -1)
    _write(image, _word(rng, int(rng.integers(4, 8))), (22, 54), 1.3, _colour(rng, 190, 255))
    door = int(rng.integers(60, 170))
    for left, right, bottom in ((12, door - 8, 215), (door, door + 40, 255), (door + 48, 244, 215)):
        cv2.rectangle(image, (left, 84), (right, bottom), _colour(rng, 25, 90), -1)
    for _ in range(14):
        corner = rng.integers((16, 95), (220, 185))
        cv2.rectangle(image, corner.tolist(), (corner + rng.integers(6, 26, 2)).tolist(), _colour(rng), -1)
    return image


def _wall(rng: np.random.Generator) -> np.ndarray:
    image = _grey(220 + 7 * noise(rng, 1.5) + 8 * noise(rng, 20))
    step = SIZE_PX // int(rng.integers(3, 6))
    width, height = int(step * rng.uniform(0.4, 0.75)), int(rng.integers(38, 58))
    frame = _colour(rng, 120, 255)
    for top in range(16, SIZE_PX - height, 85):
        cv2.line(image, (0, top - 13), (SIZE_PX, top - 13), (170, 170, 170), 2)
        for left in range((step - width) // 2, SIZE_PX - width, step):
            cv2.rectangle(image, (left, top), (left + width, top + height), _colour(rng, 25, 100), -1)
            blind = int(height * rng.random() ** 2)
            cv2.rectangle(image, (left, top), (left + width, top + blind), _colour(rng, 130, 230), -1)
            cv2.rectangle(image, (left, top), (left + width, top + height), frame, 2)
    return image


def _sign(rng: np.random.Generator) -> np.ndarray:
    white, grounds = (245, 245, 245), ((20, 70, 180), (20, 120, 70), (200, 30, 30), (235, 190, 30))
    image = np.full((SIZE_PX, SIZE_PX, 3), white, np.uint8)
    if rng.random() < 0.4:
        cv2.circle(image, (128, 128), 105, (205, 25, 25), 30, cv2.LINE_AA)
        _write(image, f"{rng.integers(2, 8)}0", (62, 162), 3.2, (15, 15, 15))
    else:
        cv2.rectangle(image, (12, 12), (244, 244), grounds[rng.integers(len(grounds))], -1)
        _write(image, _word(rng, 3), (36, 112), 2.8, white)
        cv2.arrowedLine(image, (50, 185), (206, 185), white, 16, cv2.LINE_AA, tipLength=0.3)
    return image
