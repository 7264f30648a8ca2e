"""Telling a folder of edited pictures from another folder in its place, as a second card is."""

import posixpath
from collections import Counter
from collections.abc import Iterable

import numpy as np
from PIL import Image

from .. import pictures
from ..catalog.folder_survey import FolderSurvey
from ..catalog.writer import Description, Entry
from ..errors import CbirError

FILES_PER_FOLDER = 5
GRID = (16, 16)
MIN_CORRELATION = 0.9
FLAT_TOLERANCE = 3
"""In levels of 255. A flat gray picture correlates with nothing."""


def refuse_swaps(survey: FolderSurvey, previews: Iterable[tuple[Entry, Description]]) -> None:
    """Stop if most of a folder's previews show other pictures than their rows do."""
    votes: Counter[str] = Counter()
    for entry, new in previews:
        folder = posixpath.dirname(f"{entry.source}/{entry.path}")
        votes[folder] += -1 if _is_known(survey, entry, new) else 1
    for folder, strangers in votes.items():
        if strangers > 0:
            raise CbirError(
                f"{folder} now holds other pictures under the same names. If it is another card,"
                " mount or copy it to a folder of its own; to overwrite the rows, add --replace"
            )


def _is_known(survey: FolderSurvey, entry: Entry, new: Description) -> bool:
    thumbnail, taken_at, camera = survey.shown(entry)
    if taken_at and (taken_at, camera) == (new.facts["taken_at"], new.facts["camera_model"]):
        return True
    if not thumbnail or not new.thumbnail:
        return True
    return _look_alike(thumbnail, new.thumbnail) or survey.has_digest(entry.source, new.digest)


def _look_alike(first: bytes, second: bytes) -> bool:
    """Whether two thumbnails show one picture, though it was turned or its tones were changed."""
    a, b = _grid(first), _grid(second)
    if np.abs(a - b).max() <= FLAT_TOLERANCE:
        return True
    a, b = a - a.mean(), b - b.mean()
    turns = (np.rot90(side, n) for side in (b, b[::-1]) for n in range(4))
    best = max(np.vdot(a, turn) for turn in turns)
    return bool(best > MIN_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b))


def _grid(thumbnail: bytes) -> np.ndarray:
    image = pictures.read_picture(thumbnail).image.convert("RGB")
    return np.asarray(image.resize(GRID, Image.Resampling.BOX), float)
