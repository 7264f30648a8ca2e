"""One picture, from its file to its description. This is all that a worker runs."""

import io
import logging
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from .. import pictures, plugins
from ..catalog.writer import Description, Failure
from ..errors import CbirError, MissingExtra, PictureError, PictureTooLarge
from ..features.base import Feature, Values
from ..features.palette import read_palette
from ..features.pixels import Pixels
from .paths import stamp_of, stream_digest

logger = logging.getLogger(__name__)

WHOLE_READ_BYTES = 16 << 20
"""A smaller file is read once, for its digest and its pixels. A larger one is not held."""


@dataclass(frozen=True)
class Job:
    """A picture, and what is wanted of it."""

    content: Path | bytes
    size: int
    features: tuple[Feature, ...]
    gps: bool = False
    digest: bytes | None = None
    """Of the bytes that its row describes, if it has one that only lacks some features."""
    lacking: frozenset[str] = frozenset()
    """Those features. Should the bytes turn out to be others, all are computed."""
    room: int = 0
    """The memory that the decode may take."""


@dataclass(frozen=True)
class Described:
    """A description that still lacks the values of models, and the image for them if any."""

    description: Description
    image: Image.Image | None


class NeedsRoom(BaseException):
    """The decode needs more memory than its job was given. No decoder's handler catches it."""

    def __init__(self, room: int) -> None:
        super().__init__(room)
        self.room = room


@dataclass(frozen=True)
class Unseen(Failure):
    """The file is not there, which on another machine need not mean that it is gone."""


Outcome = Described | Failure | NeedsRoom


def describe_all(jobs: Sequence[Job]) -> list[Outcome]:
    """The outcome of each job. No picture makes this raise."""
    return [_attempt(job) for job in jobs]


def warm_up(features: Sequence[Feature], versions: dict[str, int]) -> None:
    """Compile the kernels, or load them, by describing some noise."""
    for name, feature in plugins.features().items():
        if versions.get(name, feature.version) != feature.version:
            raise CbirError(f"The workers have another version of the feature {name}")
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
    _attempt(Job(file.getvalue(), file.tell(), tuple(features), room=WHOLE_READ_BYTES))


def read_here(path: Path) -> bytes | Failure:
    """A file's bytes, or why this process cannot have them."""
    try:
        with opened(path) as file:
            return file.read()
    except (OSError, CbirError) as error:
        return failure_for(error)


def failure_for(error: Exception) -> Failure:
    """An error as it is stored. Only our own texts are sure to give no file's location."""
    if isinstance(error, MissingExtra):
        return Failure(str(error), extra=error.extra)
    if isinstance(error, CbirError):
        return Failure(str(error), passing=not isinstance(error, PictureError))
    if isinstance(error, OSError):
        kind = Unseen if isinstance(error, FileNotFoundError) else Failure
        return kind(f"Cannot read it: {error.strerror or type(error).__name__}", passing=True)
    if isinstance(error, MemoryError):
        return Failure("There was not enough memory to decode it", passing=True)
    logger.warning("Describing a picture failed: %r", error)
    return Failure(f"Describing it raised {type(error).__name__}", passing=True)


@contextmanager
def blaming(feature: Feature) -> Iterator[None]:
    """Name a feature in its errors. A plugin's message may hold anything, so it is only logged."""
    try:
        yield
    except Exception as error:
        logger.warning("The feature %s failed: %r", feature.name, error)
        raise CbirError(f"The feature {feature.name} raised {type(error).__name__}") from None


def typed_values(feature: Feature, values: Values) -> Values:
    """A value for each of a feature's columns. SQLite would store NumPy's numbers as blobs."""
    return {
        name: None if (value := values.get(name)) is None else kind(value)
        for name, kind in feature.columns.items()
    }


def _attempt(job: Job) -> Outcome:
    try:
        with opened(job.content) as file:
            return _describe(job, file)
    except NeedsRoom as need:
        return NeedsRoom(need.room)
    except Exception as error:
        return failure_for(error)


@contextmanager
def opened(content: Path | bytes) -> Iterator[BinaryIO]:
    """A picture's bytes as a stream. It is an error if a file changes meanwhile."""
    if isinstance(content, bytes):
        yield io.BytesIO(content)
        return
    status = content.stat()
    if stat.S_ISDIR(status.st_mode):
        os.scandir(content).close()  # Raises the reason why the walk could not list it.
    if not stat.S_ISREG(status.st_mode):
        raise CbirError("It is not a file")
    if status.st_size > pictures.MAX_BYTES:
        raise PictureTooLarge(f"The file is past the limit of {pictures.MAX_BYTES:,} bytes")
    with content.open("rb") as file:
        yield io.BytesIO(file.read()) if status.st_size <= WHOLE_READ_BYTES else file
    if stamp_of(content.stat()) != stamp_of(status):
        raise CbirError("It changed while it was being read")


def _describe(job: Job, file: BinaryIO) -> Described:
    def reserve(room: int) -> AbstractContextManager[None]:
        if room > job.room:
            raise NeedsRoom(room)
        return nullcontext()

    picture = pictures.read_picture(file, reserve=reserve)
    digest = stream_digest(file)
    same = digest == job.digest
    features = [feature for feature in job.features if not same or feature.name in job.lacking]
    pixels = Pixels(picture.image)
    visible = len(pixels.colors) > 0
    values = {name: None for feature in features for name in feature.columns}
    description = Description(
        digest,
        _facts(picture, file.seek(0, os.SEEK_END), job.gps),
        {**values, **(_features(features, pixels) if visible else {})},
        None if same else pictures.thumbnail(picture.image),
        None,
    )
    for_models = visible and any(feature.load_model for feature in features)
    return Described(_with_swatches(description), picture.image if for_models else None)


def _features(features: Sequence[Feature], pixels: Pixels) -> Values:
    values: dict[str, bytes | str | int | float | None] = {}
    for feature in features:
        if feature.describe and not feature.load_model:
            with blaming(feature):
                values |= typed_values(feature, feature.describe(pixels))
    return values


def _with_swatches(description: Description) -> Description:
    if "palette" not in description.values:
        return description
    blob = description.values["palette"]
    swatches = read_palette(blob) if blob else []
    return replace(
        description, swatches=[(s.color, s.name, s.share, s.background) for s in swatches]
    )


def _facts(picture: pictures.Picture, size: int, gps: bool) -> Values:
    position = {"latitude": picture.latitude, "longitude": picture.longitude} if gps else {}
    return {
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "camera_make": picture.camera_make,
        "camera_model": picture.camera_model,
        "bytes": size,
        "format": picture.format,
        **position,
    }
