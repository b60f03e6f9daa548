"""Tobii Pro Glasses 2 and 3, which record one JSON object a line."""

import gzip
import json
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dpen_jax.core.errors import UserError
from dpen_jax.core.sheets import MAX_BYTES
from dpen_jax.sources.glasses.samples import GazeSamples, GlassesVideo

_LOST = (np.nan, np.nan)
_MAX_LINE_BYTES = 2**16

_log = logging.getLogger(__name__)


def read_tobii(path: Path, video: GlassesVideo) -> GazeSamples:
    """`livedata.json.gz` of Glasses 2 or `gazedata.gz` of Glasses 3, packed or not."""
    glasses_2, glasses_3, video_marks_us = [], [], []
    try:
        for packet in _packets(path):
            if "gp" in packet:
                glasses_2.append((packet["ts"], *(packet["gp"] if packet["s"] == 0 else _LOST)))
            elif "vts" in packet and packet["s"] == 0:
                video_marks_us.append((packet["ts"], packet["ts"] - packet["vts"]))
            elif packet.get("type") == "gaze":
                glasses_3.append((packet["timestamp"], *packet["data"].get("gaze2d", _LOST)))
        samples = np.array(glasses_2 or glasses_3, float).reshape(-1, 3)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not Tobii gaze data. Give livedata.json.gz or gazedata.gz.") from error
    times_s = samples[:, 0]
    if glasses_2:
        if not video_marks_us:
            raise UserError(f"{path} has no vts packet, which ties gaze to the video. Give the whole livedata.json.gz.")
        times_s = (times_s - np.interp(times_s, *np.array(sorted(video_marks_us)).T)) / 1e6
    return GazeSamples(f"Tobii Glasses {2 if glasses_2 else 3}", times_s, samples[:, 1:] * video.size_px)


def _packets(path: Path) -> Iterator[Any]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        try:
            while line := file.readline(_MAX_LINE_BYTES):
                if file.tell() > MAX_BYTES:
                    raise UserError(f"{path} holds over {MAX_BYTES // 2**30} GiB, the limit for a gaze export.")
                if line.strip():
                    yield json.loads(line)
        except (EOFError, zlib.error, gzip.BadGzipFile, json.JSONDecodeError):
            # A battery that runs out leaves half a line.
            _log.warning("%s is damaged or cut short. Keeping the gaze before that point.", path)
