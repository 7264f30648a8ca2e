"""Reading a visitor's picture from a request, within limits."""

import asyncio
import base64
import io
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from PIL import Image
from python_multipart.multipart import create_form_parser

from ..errors import CbirError, PictureTooLarge
from ..pictures import read_picture
from .parameters import MAX_PARAMETERS
from .work import Limit

MAX_UPLOAD_BYTES = 40_000_000
MAX_UPLOAD_PIXELS = 64_000_000
MAX_UPLOAD_SECONDS = 120
MAX_FIELD_BYTES = 10_000
UPLOADS = Limit(16)
KEPT_FIELD = "_picture"
"""The reduced picture, which a results page sends back so that a search can be changed."""


@dataclass(frozen=True)
class Upload:
    """A picture, reduced, and the other fields of its form as a query string."""

    image: Image.Image
    fields: str


async def read_body(request: Any) -> bytes:
    """A request's body, refused as soon as it is known to be too long."""
    too_long = PictureTooLarge(f"An upload may have at most {MAX_UPLOAD_BYTES // 10**6} MB")
    stated = request.headers.get("content-length", "")
    if stated.isdecimal() and float(stated) > MAX_UPLOAD_BYTES:
        raise too_long
    body, more = io.BytesIO(), True
    try:
        async with asyncio.timeout(MAX_UPLOAD_SECONDS):
            while more:
                message = await request.receive()
                body.write(message.get("body", b""))
                more = message.get("more_body", False)
                if body.tell() > MAX_UPLOAD_BYTES:
                    raise too_long
    except TimeoutError:
        raise CbirError(f"The upload took over {MAX_UPLOAD_SECONDS} seconds") from None
    return body.getvalue()


def _parse_form(content_type: str, body: bytes) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
    files: list[bytes] = []
    fields: list[tuple[bytes, bytes]] = []

    def add(part: Any) -> None:
        if len(files) + len(fields) >= MAX_PARAMETERS:
            raise CbirError(f"A form may have at most {MAX_PARAMETERS} fields")
        if hasattr(part, "file_object"):
            files.append(part.file_object.getvalue())
        elif part.field_name == KEPT_FIELD.encode():
            files.append(base64.b64decode(part.value or b""))
        elif len(part.field_name or b"") + len(part.value or b"") <= MAX_FIELD_BYTES:
            fields.append((part.field_name or b"", part.value or b""))
        else:
            raise CbirError(f"A form's field may have at most {MAX_FIELD_BYTES:,} bytes")

    in_memory = {"MAX_MEMORY_FILE_SIZE": MAX_UPLOAD_BYTES}  # Nothing is stored, even for a moment.
    try:
        parser = create_form_parser({"Content-Type": content_type.encode()}, add, add, in_memory)
        parser.write(body)
        parser.finalize()
    except (ValueError, LookupError):
        raise CbirError("The form's data is damaged") from None
    return files, fields


def parse_upload(content_type: str, body: bytes) -> Upload:
    """The first file of a multipart form, or else the whole body as a picture."""
    is_form = content_type.lower().startswith("multipart/form-data")
    files, fields = _parse_form(content_type, body) if is_form else ([body], [])
    if not (data := next(filter(None, files), None)):
        raise CbirError("Choose a picture to search by")
    return Upload(read_picture(data, max_pixels=MAX_UPLOAD_PIXELS).image, urlencode(fields))
