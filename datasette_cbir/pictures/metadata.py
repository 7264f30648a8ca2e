"""The little that is read from EXIF. What is missing or makes no sense is None."""

import re
from dataclasses import dataclass
from datetime import datetime

from PIL.ExifTags import GPS, IFD, Base, Interop

from .tags import Directory

MAX_NAME = 64
FIRST_PHOTOGRAPH = 1826
UNCALIBRATED = 0xFFFF
DATE = re.compile(rb"\s*(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d):(\d\d)(?::(\d\d))?")
XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')


@dataclass(frozen=True, kw_only=True)
class Metadata:
    taken_at: str | None = None
    """`YYYY-MM-DDTHH:MM:SS`, by the camera's clock."""
    camera_make: str | None = None
    camera_model: str | None = None
    latitude: float | None = None
    """Degrees north."""
    longitude: float | None = None
    """Degrees east."""


def read_metadata(tags: Directory) -> Metadata:
    if not tags:
        return Metadata()
    make, model = _name(tags.text(Base.Make)), _name(tags.text(Base.Model))
    photo = tags.child(IFD.Exif)
    dates = [
        photo.text(Base.DateTimeOriginal),
        tags.text(Base.DateTimeOriginal),
        photo.text(Base.DateTimeDigitized),
        # In a file that names no camera, this is only when some program saved it.
        tags.text(Base.DateTime) if make or model else b"",
    ]
    latitude, longitude = _position(tags.child(IFD.GPSInfo))
    return Metadata(
        taken_at=next(filter(None, map(_date, dates)), None),
        camera_make=make,
        camera_model=model,
        latitude=latitude,
        longitude=longitude,
    )


def read_orientation(tags: Directory, xmp: object = None) -> int:
    """EXIF's number for how the pixels lie, or else XMP's."""
    match = XMP_ORIENTATION.search(xmp) if isinstance(xmp, bytes) else None
    return tags.integer(Base.Orientation, int(match[1]) if match else 1)


def says_adobe_rgb(tags: Directory) -> bool:
    """Cameras embed no profile for Adobe RGB: they mark it with two tags."""
    photo = tags.child(IFD.Exif)
    return (
        photo.integer(Base.ColorSpace, UNCALIBRATED) != 1
        and photo.child(IFD.Interop).text(Interop.InteropIndex) == b"R03"
    )


def _name(raw: bytes) -> str | None:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    words = "".join(letter if letter.isprintable() else " " for letter in text).split()
    return " ".join(words)[:MAX_NAME].rstrip() or None


def _date(raw: bytes) -> str | None:
    match = DATE.match(raw)
    if not match:
        return None
    year, month, day, hour, minute, second = map(int, match.groups(b"0"))
    try:
        moment = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    return moment.isoformat() if year >= FIRST_PHOTOGRAPH else None


def _position(gps: Directory) -> tuple[float, float] | tuple[None, None]:
    latitude = _degrees(gps.numbers(GPS.GPSLatitude), 90)
    longitude = _degrees(gps.numbers(GPS.GPSLongitude), 180)
    # A camera that has no fix writes zeros.
    if latitude is None or longitude is None or latitude == longitude == 0:
        return None, None
    south = gps.text(GPS.GPSLatitudeRef).upper().startswith(b"S")
    west = gps.text(GPS.GPSLongitudeRef).upper().startswith(b"W")
    return -latitude if south else latitude, -longitude if west else longitude


def _degrees(parts: tuple[float, ...], limit: int) -> float | None:
    degrees = sum(part / unit for part, unit in zip(parts, (1, 60, 3600), strict=False))
    return degrees if parts and abs(degrees) <= limit else None
