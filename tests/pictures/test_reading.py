import io
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin
from PIL.Image import Transpose

from datasette_cbir.errors import PictureError
from datasette_cbir.pictures import modes, normalize, read_picture

KINDS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]
STORED = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}
RED = (200, 30, 30)


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_is_known_by_its_content(photo, save, delta_e, kind):
    picture = read_picture(save(photo, kind, comment=b"private"))
    assert (picture.format, picture.width, picture.height) == (
        kind.replace("HEIF", "HEIC"),
        603,
        405,
    )
    assert (picture.image.mode, picture.image.size, picture.image.info) == ("RGB", (384, 258), {})
    assert delta_e(picture.image, photo) < 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_reads_as_its_bytes_do_and_stays_open(photo, save, tmp_path, kind):
    data = save(photo.reduce(4), kind)
    (tmp_path / "file").write_bytes(data)
    with (tmp_path / "file").open("rb") as file:
        assert read_picture(file) == read_picture(data)
        assert not file.closed


def test_a_stream_that_cannot_seek_is_read(photo, save):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    assert read_picture(Pipe(save(photo))) == read_picture(save(photo))


@pytest.mark.parametrize(
    ("size", "side", "expected"),
    [
        ((30, 20), 384, (30, 20)),
        ((3000, 1), 384, (384, 1)),
        ((1, 3000), 384, (1, 384)),
        ((1, 1), 384, (1, 1)),
        ((3001, 2001), None, (3001, 2001)),
        ((3001, 2001), 384, (384, 256)),
    ],
)
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_the_long_side_is_capped_and_never_enlarged(save, kind, size, side, expected):
    image = read_picture(save(Image.new("L", size, 90), kind), side=side).image
    assert (image.size, image.getcolors()[0][1]) == (expected, (90, 90, 90))


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 70), st.sampled_from(list(STORED)))
def test_shrinking_in_strips_equals_turning_and_resizing_whole(width, height, side, orientation):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), "u1"))
    image.info["exif"] = turned(orientation)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(modes, "STRIP_PIXELS", 200)
        small = normalize(image, side)
    whole = ImageOps.exif_transpose(image)
    for size in (small.width, whole.height), small.size:
        whole = whole.resize(size, Image.Resampling.BOX)
    assert small.tobytes() == whole.tobytes()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_a_turned_file_gives_the_pixels_of_an_upright_copy(photo, save, kind, orientation):
    stored = photo.transpose(STORED[orientation])
    data = save(stored, kind, exif=turned(orientation), lossless=True, method=0, compress_level=1)
    picture = read_picture(data)
    assert (picture.width, picture.height) == photo.size
    assert picture.image == normalize(photo) == normalize(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("kind", "orientation"), [*(("JPEG", n) for n in STORED), ("AVIF", 6), ("AVIF", 5), ("HEIF", 6)]
)
def test_a_turned_lossy_file_is_upright(photo, save, delta_e, kind, orientation):
    data = save(photo.transpose(STORED[orientation]), kind, exif=turned(orientation), quality=90)
    picture = read_picture(data, side=128)
    assert (picture.width, picture.height) == photo.size
    assert delta_e(picture.image, normalize(photo, 128)) < 1.5


def test_orientation_may_come_from_xmp(photo, save):
    picture = read_picture(save(photo, "JPEG", xmp=b'<x tiff:Orientation="6"/>'))
    assert (picture.width, picture.height) == (405, 603)


@pytest.mark.parametrize("kind", ["MPO", "TIFF", "PNG", "WEBP", "GIF", "AVIF"])
def test_the_first_of_many_pictures_is_read(photo, save, delta_e, kind):
    small = photo.reduce(3)
    data = save(small, kind, save_all=True, append_images=[ImageOps.invert(small)], quality=90)
    assert delta_e(read_picture(data).image, small) < 3


def test_a_whole_jpeg_needs_no_end_marker(photo, save):
    data = save(photo, "JPEG")
    assert read_picture(data[:-2]) == read_picture(data) == read_picture(data + bytes(9999))


@pytest.mark.parametrize("side", [384, 32])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_progressive_jpeg_needs_no_end_marker_but_all_its_scans(photo, save, mode, side):
    data = save(photo.convert(mode), "JPEG", progressive=True)
    for lost in (1, 2):
        assert read_picture(data[:-lost], side=side) == read_picture(data, side=side)
    last_scan = data.rindex(b"\xff\xda")
    for end in (len(data) // 2, last_scan, last_scan + 7, (last_scan + len(data)) // 2):
        with pytest.raises(PictureError, match="cut short"):
            read_picture(data[:end], side=side)


def test_a_png_may_have_any_amount_of_text(photo, save):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "history " * 500_000, zip=True)
    assert read_picture(save(photo, pnginfo=text)).image == normalize(photo)


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", "<u2", 65535),
        ("TIFF", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("TIFF", "f4", 1),
        ("TIFF", "f4", 255),
        ("TIFF", "i4", 65535),
        ("TIFF", "i4", 255 << 20),
    ],
)
def test_deep_gray_is_scaled_to_8_bits(save, kind, dtype, white):
    levels = np.arange(256).reshape(16, 16)
    data = save(Image.fromarray((levels * white / 255).astype(dtype)), kind)
    assert (np.asarray(read_picture(data).image)[..., 0] == levels).all()


def test_floats_that_are_no_numbers_do_not_set_the_range():
    image = Image.fromarray(np.array([[np.nan, np.inf, -3, 0.2]], "f4"))
    assert np.asarray(normalize(image))[0, :, 0].tolist() == [0, 255, 0, 51]


@pytest.mark.parametrize(
    ("bits", "photometric", "data"), [(12, 1, b"\xff\xf0\x00"), (16, 0, b"\0\0\xff\xff")]
)
def test_a_tiffs_own_black_and_white_are_used(tiff, bits, photometric, data):
    tags = {256: 2, 257: 1, 258: bits, 262: photometric, 279: len(data)}
    file = tiff({tag: ("H", [value]) for tag, value in tags.items()} | {273: data})
    assert np.asarray(read_picture(file).image)[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("side", [300, 77])
def test_hidden_colors_leave_no_trace(save, side):
    disc = np.hypot(*(np.mgrid[:300, :300] - 150)) < 90
    logo = Image.fromarray(np.where(disc[..., None], (*RED, 255), (0, 255, 0, 0)).astype("u1"))
    paletted = Image.fromarray(disc.astype("u1"))
    paletted.putpalette([0, 0, 255, *RED])
    first, *others = (
        read_picture(data, side=side).image
        for data in (
            save(logo),
            save(logo.convert("RGB"), transparency=(0, 255, 0)),
            save(paletted, "GIF", transparency=0),
        )
    )
    assert others == [first, first]
    pixels = np.asarray(first).astype(int)
    assert np.abs(pixels[pixels[..., 3] >= 128][:, :3] - RED).max() <= 2
    assert not pixels[pixels[..., 3] == 0].any()


def test_alpha_that_hides_nothing_is_dropped(photo, save):
    assert read_picture(save(photo.convert("RGBA"))).image == normalize(photo)


@pytest.mark.parametrize("mode", Image.MODES)
def test_normalize_takes_any_mode_and_leaves_the_image_alone(mode):
    image = Image.new(mode, (500, 250))
    image.info["comment"] = "private"
    before = image.copy()
    result = normalize(image)
    assert (result.mode[:3], result.size, result.info) == ("RGB", (384, 192), {})
    assert image == before


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "LAB", "RGBX", "P"])
def test_normalize_keeps_the_colors_of_other_modes(photo, delta_e, mode):
    assert delta_e(normalize(photo.convert(mode)), photo) < 3


def test_normalize_does_not_draft_an_open_jpeg(photo, save):
    image = Image.open(io.BytesIO(save(photo, "JPEG")))
    assert (normalize(image, 50).size, image.size) == ((50, 34), photo.size)


def test_normalizing_twice_changes_nothing(photo):
    translucent = photo.copy()
    translucent.putalpha(photo.getchannel("R"))
    once, opaque = normalize(translucent), normalize(photo)
    assert normalize(once) == once
    assert normalize(opaque) is opaque


def test_an_image_without_pixels_is_refused():
    with pytest.raises(PictureError, match="no pixels"):
        normalize(Image.new("RGB", (0, 5)))


def test_memory_is_reserved_after_the_header_and_around_the_decode(save):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 600, 3), "u1"))
    file, seen = io.BytesIO(save(noise, "BMP")), []

    @contextmanager
    def reserve(count):
        seen.extend((count, file.tell()))
        yield
        seen.append(file.tell())

    read_picture(file, reserve=reserve)
    count, before, after = seen
    assert before < 100 < 600 * 500 * 3 < after < count
