import sys

import pytest
from PIL import Image

from datasette_cbir.errors import MissingExtra, PictureError, PictureTooLarge
from datasette_cbir.pictures import extra_installed, read_picture

needs_raw = pytest.mark.skipif(not extra_installed("raw"), reason="rawpy is not installed")


@needs_raw
def test_raw_is_read_through_its_preview(dng, photo, delta_e):
    picture = read_picture(dng(photo))
    assert (picture.format, picture.width, picture.height) == ("RAW", 800, 540)
    assert (picture.taken_at, picture.camera_model) == ("2021-03-04T05:06:07", "Sensor 1")
    assert delta_e(picture.image, photo) < 1


@needs_raw
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_preview_is_turned_as_a_jpeg_is(dng, photo, save, tiff, orientation):
    exif = b"Exif\0\0" + tiff({274: ("H", [orientation])})
    picture = read_picture(dng(photo, orientation))
    assert picture.image == read_picture(save(photo, "JPEG", quality=95, exif=exif)).image
    assert picture.width == (800 if orientation < 5 else 540)


@needs_raw
def test_raw_with_only_a_tiny_preview_is_developed(dng):
    image = read_picture(dng(orientation=6)).image
    red, green, blue = image.getpixel((100, 100))
    assert image.size == (259, 384)
    assert red > green > blue


@needs_raw
def test_the_limit_on_pixels_counts_the_sensors(dng):
    with pytest.raises(PictureTooLarge, match="800 by 540"):
        read_picture(dng(), max_pixels=100_000)


@needs_raw
def test_damaged_raw_does_not_pass_as_its_tiny_preview(tiff):
    tags = {254: 1, 256: 2, 257: 1, 258: 8, 262: 1, 279: 2}
    page = {tag: ("H", [value]) for tag, value in tags.items()} | {273: b"ab"}
    assert read_picture(tiff(page)).format == "TIFF"
    with pytest.raises(PictureError, match="The RAW data"):
        read_picture(tiff(page | {330: {262: ("H", [32803])}}))


@pytest.mark.parametrize(
    "head",
    [
        b"II*\0\x10\0\0\0CR\x02\0",
        b"\0\0\0\x18ftypcrx ",
        b"FUJIFILMCCD-RAW ",
        b"IIRO",
        b"IIU\0",
        None,
    ],
)
def test_raw_without_its_extra_names_it(dng, monkeypatch, head):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert not extra_installed("raw")
    with pytest.raises(MissingExtra, match=r"Reading a RAW file .*datasette-cbir\[raw\]"):
        read_picture(head + bytes(99) if head else dng(Image.new("RGB", (400, 270))))


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(MissingExtra, match=r"Reading a HEIC file .*datasette-cbir\[heic\]"):
        read_picture(b"\0\0\0\x10ftypheic\0\0\0\0")
