"""Images sorted into a folder for each zone: a user's own, and LISA Gaze (Rangesh, Zhang and Trivedi, 2020)."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from dpen_jax.core.errors import UserError
from dpen_jax.core.frames_table import IMAGE_SUFFIXES, SPLIT_SYNONYMS, SPLITS, UNKNOWN_SUBJECT
from dpen_jax.core.sheets import canonical
from dpen_jax.core.zones import CABIN_ZONES
from dpen_jax.sources.public.walk import Row, folders_with_files, log_left_out

# One name for everyone whom the files do not identify, so that no protocol can claim to hold a driver out.

_SPLIT_FOLDERS = {split: split for split in SPLITS} | SPLIT_SYNONYMS
_LISA_ZONES = {zone: zone for zone in ("eyes_closed", "forward", "shoulder", "lap", "speedometer", "rearview")} | {
    "left_mirror": "left",
    "right_mirror": "right",
    "radio": "center_stack",
}
_LISA_CONDITION = re.compile(r".*_glasses_(day|night)")

_log = logging.getLogger(__name__)


def read_folders(source: Path) -> list[Row]:
    """Reads `[split/][subject/[session/]]zone/image`. Zones may come first if they have cabin zones' names."""
    images = _images_once(_image_folders(source))
    if not images:
        raise UserError(f"{source} has no images. It needs a folder for each zone, such as forward/0001.jpg.")
    parts = {folder: _without_split(folder.relative_to(source).parts) for folder in images}
    zone_level = _zone_level([names for _, names in parts.values() if names])
    rows = []
    for folder, (split, names) in parts.items():
        if not names:
            log_left_out({f"images in {folder}, which is no zone's folder": len(images[folder])})
            continue
        zone, others = canonical(names.pop(zone_level)), names
        row = {"subject": others[0] if others else UNKNOWN_SUBJECT, "session": "/".join(others) or split or "all"}
        rows += [row | ({"split": split} if split else {}) | {"face": face, "zone": zone} for face in images[folder]]
    _check_splits(source, rows)
    return rows


def read_lisa(source: Path) -> list[Row]:
    """Reads `[condition/]split/class/image`, with the classes renamed to cabin zones."""
    folders = {
        folder: names
        for folder, names in _image_folders(source).items()
        if canonical(folder.name) in _LISA_ZONES and canonical(folder.parent.name) in _SPLIT_FOLDERS
    }
    # The authors' script adds unions of the conditions (all_data, day, ...), as links or as copies.
    conditions = {f: names for f, names in folders.items() if _LISA_CONDITION.fullmatch(f.parent.parent.name)}
    if not folders:
        raise UserError(f"{source} has no images in folders like train/Left Mirror. Check --source.")
    rows = []
    for folder, faces in _images_once(conditions or folders).items():
        split, zone = _SPLIT_FOLDERS[canonical(folder.parent.name)], _LISA_ZONES[canonical(folder.name)]
        row = {"subject": UNKNOWN_SUBJECT, "session": f"{folder.parent.parent.name}/{split}", "split": split}
        rows += [row | {"face": face, "zone": zone} for face in faces]
    return rows


def _image_folders(source: Path) -> dict[Path, list[str]]:
    listed = ((f, [n for n in names if n.lower().endswith(IMAGE_SUFFIXES)]) for f, names in folders_with_files(source))
    return {folder: names for folder, names in listed if names}


def _images_once(folders: dict[Path, list[str]]) -> dict[Path, list[Path]]:
    """Without the links that are broken or lead to an image that is listed already."""
    files = [folder / name for folder, names in folders.items() for name in names]
    links = [file for file in files if file.is_symlink()]
    seen = {file.resolve() for file in set(files) - set(links)} if links else set()
    dropped = set()
    for link in links:
        if not link.exists() or link.resolve() in seen:
            dropped.add(link)
        seen.add(link.resolve())
    if dropped:
        log_left_out({"links that are broken or repeat an image": len(dropped)})
    kept = {f: [f / name for name in names if f / name not in dropped] for f, names in folders.items()}
    return {folder: images for folder, images in kept.items() if images}


def _without_split(parts: Sequence[str]) -> tuple[str | None, list[str]]:
    """The split that a path names, and its other folders. Those above a split only wrap the data set."""
    for level, part in enumerate(parts[:-1]):
        if canonical(part) in _SPLIT_FOLDERS:
            return _SPLIT_FOLDERS[canonical(part)], list(parts[level + 1 :])
    if parts and canonical(parts[-1]) in _SPLIT_FOLDERS:
        return _SPLIT_FOLDERS[canonical(parts[-1])], list(parts[:-1])
    return None, list(parts)


def _zone_level(paths: Sequence[Sequence[str]]) -> int:
    first, last = ({canonical(names[level]) for names in paths} & set(CABIN_ZONES) for level in (0, -1))
    return 0 if len(first) > len(last) else -1


def _check_splits(source: Path, rows: Sequence[Row]) -> None:
    unsplit = [row for row in rows if "split" not in row]
    if 0 < len(unsplit) < len(rows):
        raise UserError(
            f"{unsplit[0]['face'].parent} is in no train, validation or test folder, but other images in {source} are. "
            "Move it into one."
        )
    if unsplit and len({row["subject"] for row in rows}) == 1:
        _log.warning(
            "The folders do not tell drivers apart, so none can be held out for testing. Sort the images into "
            "driver/zone/ or train/zone/ and test/zone/, or train with --config.data.protocol=time."
        )
