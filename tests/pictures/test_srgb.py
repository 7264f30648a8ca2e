import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from datasette_cbir.errors import PictureError
from datasette_cbir.pictures import normalize, read_picture

# Adobe RGB's red, green and blue as XYZ under D50.
ADOBE = [(0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)]
# A color in sRGB, and the same in other spaces, by the matrices of CSS Color 4.
SRGB_RED, P3_RED, REC2020_RED = (255, 0, 0), (234, 51, 35), (208, 74, 34)


def profile(space, tags):
    table, body = b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(data))
        body += data
    head = struct.pack(">I4xI4s4s4s12x4s", 0, 0x02100000, b"scnr", space, b"XYZ ", b"acsp")
    data = head.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body
    return struct.pack(">I", len(data)) + data[4:]


def fixed(*values):
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def gamma(exponent):
    return struct.pack(">4s4xIH2x", b"curv", 1, round(exponent * 256))


ADOBE_PROFILE = profile(
    b"RGB ",
    {name + b"TRC": gamma(2.2) for name in (b"r", b"g", b"b")}
    | {b"%cXYZ" % c: b"XYZ \0\0\0\0" + fixed(*xyz) for c, xyz in zip(b"rgb", ADOBE, strict=True)},
)


def chunk(kind, data):
    info = PngImagePlugin.PngInfo()
    info.add(kind, data)
    return info


def color(data):
    return np.asarray(read_picture(data).image)[0, 0].tolist()


def flat(rgb):
    return Image.new("RGB", (64, 64), rgb)


@pytest.fixture(scope="module")
def adobe(photo):
    wide = ImageCms.profileToProfile(
        photo, ImageCms.createProfile("sRGB"), io.BytesIO(ADOBE_PROFILE)
    )
    wide.info.clear()
    return wide


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_profile_is_applied(photo, adobe, save, delta_e, kind):
    data = save(
        adobe, kind, icc_profile=ADOBE_PROFILE, **({} if kind == "TIFF" else {"quality": 90})
    )
    assert delta_e(read_picture(data).image, photo) < 1.5 < delta_e(adobe, photo)


def test_a_profile_may_span_jpeg_segments(adobe, save):
    long, short = (save(adobe, "JPEG", icc_profile=ADOBE_PROFILE + bytes(n)) for n in (200_000, 0))
    assert read_picture(long) == read_picture(short)


def test_adobe_rgb_may_be_marked_in_exif_alone(photo, adobe, save, tiff, delta_e):
    exif = tiff({0x8769: {0xA001: ("H", [0xFFFF]), 0xA005: {1: ("s", b"R03")}}})
    data = save(adobe, "JPEG", quality=95, exif=b"Exif\0\0" + exif)
    assert delta_e(read_picture(data).image, photo) < 1
    assert delta_e(normalize(Image.open(io.BytesIO(data))), photo) < 1


def test_a_gray_profile_is_applied_and_alpha_kept(save):
    data = save(
        Image.new("LA", (4, 4), (55, 99)), icc_profile=profile(b"GRAY", {b"kTRC": gamma(1)})
    )
    assert color(data) == [128, 128, 128, 99]


def test_a_cmyk_profile_is_applied(save):
    # A press that prints cyan as 21.6% gray, which is 128 in sRGB, and other inks as black.
    light = np.zeros((16, 1))
    light[0], light[8] = 1, 0.2159
    table = np.rint(light * (0.9642, 1, 0.8249) * 32768).astype(">u2").tobytes()
    line = struct.pack(">2H", 0, 65535)
    head = struct.pack(">4s4x3Bx36s2H", b"mft2", 4, 3, 2, fixed(*np.eye(3).flat), 2, 2)
    press = profile(b"CMYK", {b"A2B0": head + line * 4 + table + line * 3})
    data = save(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", icc_profile=press)
    assert color(data) == pytest.approx([128] * 3, abs=2)


@pytest.mark.parametrize(
    "icc",
    [
        ADOBE_PROFILE[:100],
        profile(b"GRAY", {b"kTRC": gamma(1)}),
        ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
    ],
    ids=["cut", "gray", "srgb"],
)
def test_a_broken_unfitting_or_srgb_profile_changes_nothing(photo, save, icc):
    assert read_picture(save(photo, icc_profile=icc)).image == normalize(photo)


@pytest.mark.parametrize(
    ("codes", "stored", "expected"),
    [
        ((1, 13), (10, 100, 200), (10, 100, 200)),
        ((12, 13), P3_RED, SRGB_RED),
        ((9, 13), REC2020_RED, SRGB_RED),
        ((1, 8), (55,) * 3, (128,) * 3),
        # By ITU-R BT.2408, 58% of PQ and 75% of HLG are white, which is rolled off to 0.75.
        ((9, 16), (148,) * 3, (225,) * 3),
        ((9, 18), (191,) * 3, (225,) * 3),
        ((9, 16), (128,) * 3, (181,) * 3),  # 94 cd/m², of white's 203
        ((9, 16), (255,) * 3, (255,) * 3),
    ],
)
def test_color_codes_are_applied(save, codes, stored, expected):
    data = save(flat(stored), pnginfo=chunk(b"cICP", bytes([*codes, 0, 1])))
    # Beside a full channel, one level of the stored color is several of a dark one.
    assert color(data) == pytest.approx(expected, abs=5 if expected == SRGB_RED else 2)


def test_avif_color_codes_are_applied(save):
    data = save(flat(P3_RED), "AVIF", quality=100)
    assert b"nclx\0\x01" in data
    assert color(data.replace(b"nclx\0\x01", b"nclx\0\x0c")) == pytest.approx(SRGB_RED, abs=12)


def test_heic_color_codes_are_applied(save):
    codes = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    assert color(save(flat((128,) * 3), "HEIF", **codes)) == pytest.approx([181] * 3, abs=3)


def test_unknown_color_codes_are_refused(save):
    with pytest.raises(PictureError, match=r"color space \(primaries 10, transfer 17\)"):
        color(save(flat(P3_RED), pnginfo=chunk(b"cICP", bytes([10, 17, 0, 1]))))


@pytest.mark.parametrize(
    ("kind", "values", "stored", "expected"),
    [
        (b"gAMA", [1], (55,) * 3, (128,) * 3),
        (b"gAMA", [0.45455], (9, 55, 200), (9, 55, 200)),
        (b"gAMA", [0], (9, 55, 200), (9, 55, 200)),
        (b"cHRM", [0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06], P3_RED, SRGB_RED),
        (b"cHRM", [0] * 8, P3_RED, P3_RED),
    ],
)
def test_png_gamma_and_primaries_count_if_they_are_sound(save, kind, values, stored, expected):
    data = b"".join(struct.pack(">I", round(value * 100_000)) for value in values)
    result = color(save(flat(stored), pnginfo=chunk(kind, data)))
    assert result == pytest.approx(expected, abs=0 if stored == expected else 5)
