"""Pictures for a browser: JPEG, or WebP where there is transparency. Neither has metadata."""

import io

from PIL import Image

from .reading import WORKING_SIDE, normalize

# In the same bytes, the working image at a modest quality keeps more than a smaller, finer one.
THUMBNAIL_QUALITY = 50
LARGEST_SIDE = 16383  # WebP's limit


def thumbnail(image: Image.Image) -> bytes:
    return encode(normalize(image, WORKING_SIDE), THUMBNAIL_QUALITY)


def encode(image: Image.Image, quality: int = 85) -> bytes:
    image = normalize(image, LARGEST_SIDE)
    buffer = io.BytesIO()
    if image.mode == "RGBA":
        image.save(buffer, "WEBP", quality=quality, method=0)
    else:
        image.save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def lossless(image: Image.Image) -> bytes:
    """A small picture as PNG."""
    image.save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return encoded.getvalue()


def media_type(data: bytes) -> str:
    """The type of what `thumbnail` or `encode` returned."""
    return "image/webp" if data.startswith(b"RIFF") else "image/jpeg"
