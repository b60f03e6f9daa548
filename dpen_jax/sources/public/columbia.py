"""Columbia Gaze (Smith, Yin, Feiner and Nayar, UIST 2013): 56 people at known head and gaze angles."""

import re
from pathlib import Path

from dpen_jax.core.errors import UserError
from dpen_jax.sources.public.walk import Row, folders_with_files

_NAME = re.compile(r"(\d+)_2m_(-?\d+)P_(-?\d+)V_(-?\d+)H\.(?:jpe?g|png)", re.IGNORECASE)
_ANGLES = ("head_pose_deg", "gaze_vertical_deg", "gaze_horizontal_deg")


def read_columbia(source: Path) -> list[Row]:
    """Test rows with the angles of the file names, signs unchanged. The set has no zones and no scene."""
    rows: dict[str, Row] = {}
    for folder, names in folders_with_files(source):
        for name in filter(None, map(_NAME.fullmatch, names)):
            subject, *angles = name.groups()
            row = {"subject": subject, "session": subject, "split": "test", "face": folder / name[0]}
            rows.setdefault(name[0], row | dict(zip(_ANGLES, map(int, angles), strict=True)))
    if not rows:
        raise UserError(f"{source} has no image named like 0001/0001_2m_-15P_-10V_-5H.jpg. Check --source.")
    return list(rows.values())
