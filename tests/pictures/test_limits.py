"""Bad files fail with their cause, within bounds, and without a trace on the process."""

import errno
import io
import random
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
from PIL import Image, ImageFile

from datasette_cbir.errors import CbirError, PictureError, PictureTooLarge
from datasette_cbir.pictures import MAX_BYTES, MAX_PIXELS, read_picture

KINDS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]


def never(count):
    pytest.fail("The decode began")


def gray_tiff(tiff, size, changes):
    tags = {256: size[0], 257: size[1], 258: 8, 262: 1}
    return tiff({tag: ("I", [value]) for tag, value in tags.items()} | changes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "The file is empty"),
        (b"BMW owners' club, minutes", "not a picture"),
        (b"\n<!DOCTYPE html><title>Not found</title>", "a web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "PostScript"),
        (b"\xff\xd8\xff\xda\0\x03\0", "The JPEG data is damaged"),
        (b"\xff\xd8\xff\xc1\0\x03\x0c\xff\xda\0\x03\0", "12 bits"),
    ],
)
def test_what_is_no_picture_is_named(data, cause):
    with pytest.raises(PictureError, match=cause):
        read_picture(data)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("JPEG", {"progressive": True}),
        ("TIFF", {"compression": "tiff_lzw"}),
    ],
)
@pytest.mark.parametrize("others_load_truncated", [False, True])
def test_part_of_a_file_is_cut_short(
    photo, save, monkeypatch, kind, options, others_load_truncated
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", others_load_truncated)
    data = save(photo.reduce(2), kind, **options)
    for length in (40, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(PictureError, match=r"^The [A-Z]+ data is cut short$"):
            read_picture(data[:length])


@pytest.mark.parametrize("kind", KINDS)
def test_too_many_pixels_are_refused_from_the_header(save, kind):
    data = save(Image.new("RGB", (128, 64)), kind)
    assert read_picture(data, max_pixels=8192).width == 128
    with pytest.raises(PictureTooLarge, match="128 by 64, past the limit of 8,191 pixels"):
        read_picture(data, max_pixels=8191, reserve=never)


@pytest.mark.parametrize("size", [(20_000, 20_000), (1, 200_000_000)])
def test_the_default_limits_refuse_a_png_bomb(save, size):
    data = save(Image.new("1", (1, 1)))
    header = b"IHDR" + struct.pack(">II", *size) + data[24:29]
    with pytest.raises(PictureTooLarge):
        read_picture(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:], reserve=never)


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_a_frame_larger_than_its_header_says_is_held_to_the_limit(save, kind):
    data = save(Image.new("RGB", (512, 512)), kind)
    true, false = (b"ispe" + struct.pack(">III", 0, side, side) for side in (512, 64))
    with pytest.raises(PictureError, match="damaged"):
        read_picture(data.replace(true, false), max_pixels=100_000)


@pytest.mark.parametrize("kind", KINDS)
def test_pillows_own_limit_does_not_apply(save, monkeypatch, kind):
    data = save(Image.new("RGB", (128, 64)), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_picture(data).width == 128


def test_a_200_megapixel_jpeg_is_read_in_little_memory(save):
    asked = []
    data = save(Image.new("L", (16320, 12240), 90), "JPEG")
    picture = read_picture(data, reserve=lambda count: asked.append(count) or nullcontext())
    assert (picture.width, picture.image.getcolors()) == (16320, [(384 * 288, (90, 90, 90))])
    assert asked[0] < 100e6
    assert MAX_PIXELS > 200e6 and MAX_BYTES > 200e6 * 8


def test_too_many_bytes_are_refused_unread(tmp_path):
    with (tmp_path / "sparse.tif").open("w+b") as file:
        file.truncate(40_000_000)
        with pytest.raises(PictureTooLarge, match="32,008,000 bytes"):
            read_picture(file, max_pixels=1000)


def test_a_file_of_endless_parts_is_refused(save, tiff):
    image = Image.new("L", (16, 16))
    jpeg, png, gif = save(image, "JPEG", progressive=True), save(image), save(image, "GIF")
    frame = gif.index(b",\0\0\0\0")
    for data in (
        jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 500 + jpeg[-2:],
        jpeg[:2] + b"\xff" * 300_000 + jpeg[2:],
        png[:33] + b"\0\0\0\0junk\0\0\0\0" * 300_000 + png[33:],
        gif[:frame] + b"!\xfe" + b"\x01x" * 300_000 + b"\0" + gif[frame:],
        gray_tiff(tiff, (16, 16), {273: ("H", [8] * 300_000)}),
        gray_tiff(tiff, (16, 16), {322: ("H", [4096]), 323: ("H", [4096]), 324: b"x"}),
    ):
        with pytest.raises(PictureTooLarge, match="too many parts"):
            read_picture(data, max_pixels=10_000)


def test_a_tiff_that_lacks_strips_is_not_filled_with_black(tiff):
    with pytest.raises(PictureError, match="damaged"):
        read_picture(gray_tiff(tiff, (4, 4), {273: bytes(4), 278: ("H", [1])}))


def test_a_whole_tiff_may_overstate_its_strips_length(tiff):
    assert read_picture(gray_tiff(tiff, (2, 2), {273: b"abcd", 279: ("I", [9999])})).width == 2


def test_a_png_with_too_few_rows_is_not_filled_with_black(save):
    tall, short = (save(Image.new("L", (8, height), 200)) for height in (8, 4))
    with pytest.raises(PictureError, match="cut short"):
        read_picture(tall[:33] + short[33:])
    assert read_picture(save(Image.new("L", (8, 8), 0))).height == 8


def test_a_failing_disk_is_not_blamed_on_the_picture(photo, save):
    class Failing(io.BytesIO):
        def read(self, count=-1):
            if self.tell() > 300:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(count)

    with pytest.raises(OSError, match="Input/output"):
        read_picture(Failing(save(photo, "JPEG")))


def test_pillow_keeps_its_limit_and_warnings_for_others(photo, save, tiff, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    data = save(photo, "TIFF")
    odd = gray_tiff(tiff, (2, 1), {273: b"ab", 259: ("H", [1, 1])})

    def as_another_plugin():
        with pytest.raises(Image.DecompressionBombError):
            Image.open(io.BytesIO(data))
        with pytest.raises(UserWarning, match="too many entries"):
            Image.open(io.BytesIO(odd))

    class Watched(io.BytesIO):
        def read(self, count=-1):
            pool.submit(as_another_plugin).result()
            return super().read(count)

    with ThreadPoolExecutor(1) as pool:
        assert read_picture(Watched(data)).width == photo.width
    assert read_picture(odd).width == 2
    as_another_plugin()


def test_threads_read_what_one_thread_does(photo, save):
    files = [save(photo.reduce(4), kind) for kind in KINDS] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_picture, files)) == list(map(read_picture, files))


@pytest.mark.parametrize("kind", [*KINDS, "RAW"])
def test_a_mutated_file_is_read_or_refused_in_plain_words(photo, save, tiff, dng, kind):
    @contextmanager
    def bounded(count):
        assert count < 20e6
        yield

    small = photo.reduce(10)
    exif = tiff({271: ("s", b"Acme"), 274: ("H", [6]), 0x8825: {2: ("ratio", [1, 2] * 3)}})
    seed = (
        dng(small, size=(32, 24)) if kind == "RAW" else save(small, kind, exif=b"Exif\0\0" + exif)
    )
    rng = random.Random(0)
    for _ in range(300):
        data = bytearray(seed)
        for _ in range(rng.randint(1, 4)):
            # Headers and directories are at either end.
            data[rng.randrange(-400, 600) % len(data)] = rng.choice([0, 1, 255, rng.randrange(256)])
        try:
            picture = read_picture(bytes(data), max_pixels=100_000, reserve=bounded)
        except CbirError as error:
            assert not set(str(error)) & set("</\n")
        else:
            assert picture.image.mode in ("RGB", "RGBA")
            assert picture.width * picture.height <= 100_000
