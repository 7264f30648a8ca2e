import io
import struct
import warnings

import numpy as np
import pytest
from PIL import Image
from skimage.color import rgb2lab

TIFF_TYPES = {"B": 1, "s": 2, "H": 3, "I": 4, "ratio": 5, "signed ratio": 10}


@pytest.fixture(autouse=True)
def warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture(scope="session")
def photo(demo_pictures):
    """A colorful photo, larger than the working size, with sides that 8 does not divide."""
    with Image.open(demo_pictures[0]) as image:
        pixels = np.asarray(image.convert("RGB").resize((603, 405), Image.Resampling.BICUBIC))
    wash = np.asarray(Image.linear_gradient("L").resize((603, 405)))[..., None] * [0.2, 0.1, 0]
    return Image.fromarray((pixels * 0.8 + wash).astype(np.uint8))


@pytest.fixture(scope="session")
def save():
    def save(image, kind="PNG", **options):
        if kind == "HEIF":
            pytest.importorskip("pillow_heif").register_heif_opener()
        image.copy().save(buffer := io.BytesIO(), kind, **options)
        return buffer.getvalue()

    return save


@pytest.fixture(scope="session")
def delta_e():
    """The mean CIE76 difference of two pictures, both box-filtered to 32 by 32."""

    def lab(image):
        return rgb2lab(np.asarray(image.convert("RGB").resize((32, 32), Image.Resampling.BOX)))

    return lambda a, b: np.linalg.norm(lab(a) - lab(b), axis=-1).mean()


@pytest.fixture(scope="session")
def tiff():
    """Writes a TIFF from {tag: (type, values)}. A dict or bytes is stored, and pointed to."""

    def store(data, body):
        body.extend(bytes(len(body) % 2) + data)
        return len(body) - len(data)

    def entry(tag, value, body):
        if isinstance(value, dict):
            value = "I", [directory(value, body)]
        elif isinstance(value, bytes):
            value = "I", [store(value, body)]
        kind, values = value
        code = {"ratio": "I", "signed ratio": "i"}.get(kind, kind)
        data = values + b"\0" if kind == "s" else struct.pack(f"<{len(values)}{code}", *values)
        count = len(data) // struct.calcsize(code) // (2 if "ratio" in kind else 1)
        field = data if len(data) <= 4 else struct.pack("<I", store(data, body))
        return struct.pack("<HHI4s", tag, TIFF_TYPES[kind], count, field)

    def directory(tags, body):
        entries = [entry(tag, value, body) for tag, value in sorted(tags.items())]
        return store(struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4), body)

    def write(tags):
        body = bytearray(b"II*\0" + bytes(4))
        body[4:8] = struct.pack("<I", directory(tags, body))
        return bytes(body)

    return write


@pytest.fixture(scope="session")
def dng(tiff, save):
    """Writes a DNG of a red scene, whose first page is a preview, or else tiny and green."""

    def page(size, bits, photometric, data, compression=1, reduced=1):
        return {
            254: ("I", [reduced]),
            256: ("I", [size[0]]),
            257: ("I", [size[1]]),
            258: ("H", bits),
            259: ("H", [compression]),
            262: ("H", [photometric]),
            273: data,
            277: ("H", [len(bits)]),
            278: ("I", [size[1]]),
            279: ("I", [len(data)]),
        }

    def write(preview=None, orientation=1, size=(800, 540)):
        red_scene = np.tile([[30000, 6000], [6000, 3000]], (size[1] // 2, size[0] // 2))
        sensor = page(size, [16], 32803, red_scene.astype("<u2").tobytes(), reduced=0)
        sensor |= {33421: ("H", [2, 2]), 33422: ("B", [0, 1, 1, 2])}
        if preview:
            first = page(preview.size, [8] * 3, 6, save(preview, "JPEG", quality=95), 7)
        else:
            first = page((48, 32), [8] * 3, 2, bytes([0, 255, 0]) * 48 * 32)
        xyz_to_srgb = [3240, -1537, -499, -969, 1876, 42, 56, -204, 1057]
        first |= {
            271: ("s", b"Acme"),
            272: ("s", b"Sensor 1"),
            274: ("H", [orientation]),
            330: sensor,
            34665: {36867: ("s", b"2021:03:04 05:06:07")},
            50706: ("B", [1, 4, 0, 0]),
            50721: ("signed ratio", [part for value in xyz_to_srgb for part in (value, 1000)]),
            50728: ("ratio", [1, 1] * 3),
        }
        return tiff(first)

    return write
