import pytest
from PIL import Image, PngImagePlugin

from datasette_cbir.pictures import read_picture

EXIF, GPS, MAKE, MODEL, SAVED, TAKEN = 0x8769, 0x8825, 271, 272, 306, 0x9003
IMAGE = Image.new("RGB", (64, 48), "teal")
POSITION = {
    1: ("s", b"S"),
    2: ("ratio", [33, 1, 51, 1, 360, 10]),
    3: ("s", b"W"),
    4: ("ratio", [70, 1, 30, 1, 0, 1]),
}
TAGS = {
    MAKE: ("s", b"Acme"),
    MODEL: ("s", b"Shot 2"),
    EXIF: {TAKEN: ("s", b"2019:07:08 09:10:11")},
    GPS: POSITION,
}


@pytest.fixture
def tagged(save, tiff):
    return lambda tags: read_picture(save(IMAGE, "JPEG", exif=b"Exif\0\0" + tiff(tags)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_date_camera_and_position_are_read(save, tiff, kind):
    picture = read_picture(save(IMAGE, kind, exif=b"Exif\0\0" + tiff(TAGS)))
    assert picture.taken_at == "2019-07-08T09:10:11"
    assert (picture.camera_make, picture.camera_model) == ("Acme", "Shot 2")
    assert (picture.latitude, picture.longitude) == pytest.approx((-33.86, -70.5))


def test_exif_in_png_text_is_read(save, tiff):
    text, exif = PngImagePlugin.PngInfo(), tiff(TAGS)
    text.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex()}\n", zip=True)
    assert read_picture(save(IMAGE, pnginfo=text)).camera_make == "Acme"


@pytest.mark.parametrize(
    "date",
    [
        b"0000:00:00 00:00:00",
        b"    :  :     :  :  ",
        b"2019:02:30 10:00:00",
        b"0001:01:01 00:00:00",
    ],
)
def test_an_invalid_date_is_none(tagged, date):
    assert tagged({EXIF: {TAKEN: ("s", date)}}).taken_at is None


def test_the_date_of_saving_counts_only_from_a_camera(tagged):
    saved = {SAVED: ("s", b"2020:01:02 03:04:05")}
    assert tagged(saved).taken_at is None
    assert tagged(saved | {MAKE: ("s", b"Acme")}).taken_at == "2020-01-02T03:04:05"


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b" Acme \x1b\n Co.  \0junk", "Acme Co."),
        ("Caméra\u202e".encode(), "Caméra"),
        (b"Cam\xe9ra", "Caméra"),
        (b"x" * 5000, "x" * 64),
        (b"    ", None),
    ],
    ids=["controls", "utf-8", "latin-1", "long", "blank"],
)
def test_a_cameras_name_is_clean_and_short(tagged, raw, name):
    assert tagged({MAKE: ("s", raw)}).camera_make == name


@pytest.mark.parametrize(
    "change",
    [
        {2: ("ratio", [1, 0] * 3)},
        {2: ("ratio", [91, 1])},
        {2: ("s", b"north")},
        {2: ("ratio", [0, 1] * 3), 4: ("ratio", [0, 1] * 3)},
    ],
)
def test_a_senseless_position_is_none(tagged, change):
    picture = tagged({GPS: POSITION | change})
    assert picture.latitude is picture.longitude is None


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("junk", [b"JUNKJUNK", b"II*\0\xff\xff\xff\x7f", b"II*\0\x09\0\0\0"])
def test_broken_exif_never_fails_a_picture(save, tiff, kind, junk):
    data = save(IMAGE, kind, exif=b"Exif\0\0" + tiff(TAGS))
    start = max(data.find(b"II*\0"), data.find(b"MM\0*"))
    picture = read_picture(data[:start] + junk + data[start + len(junk) :])
    assert (picture.image, picture.camera_make) == (read_picture(data).image, None)


def test_broken_jpeg_segments_never_fail_a_picture(save):
    data = save(IMAGE, "JPEG")
    segments = b"\xff\xe2\0\x0eICC_PROFILE\0" + b"\xff\xe2\0\x07MPF\0?" + b"\xff\xee\0\x07Adobe"
    assert read_picture(data[:2] + segments + b"stray" + data[2:]) == read_picture(data)
