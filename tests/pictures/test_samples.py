"""The sample files of the data folder, and the variants that its script makes of a photo."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from datasette_cbir.errors import PictureError
from datasette_cbir.pictures import SUFFIXES, read_picture, thumbnail

pytest.importorskip("pillow_heif")


def read(path, **options):
    with path.open("rb") as file:
        return read_picture(file, **options)


@pytest.mark.parametrize("source", ["corel1k/buses", "corel1k/flowers", "grocery/Mango"])
def test_every_variant_of_a_photo_reads_as_expected(test_data, tmp_path, delta_e, source):
    script = test_data.parent / "tools" / "make_variants.py"
    photo = min((test_data / source).iterdir())
    subprocess.run([sys.executable, script, photo, tmp_path, "--no-huge"], check=True)
    clean = {"same": read(tmp_path / "clean.png"), "grey": read(tmp_path / "clean_grey.png")}
    for name, facts in json.loads((tmp_path / "manifest.json").read_text()).items():
        path = tmp_path / name
        if facts["expect"] == "skip" or not path.exists():
            continue
        assert path.suffix.lower() in SUFFIXES, name
        if facts["expect"] == "fail":
            with pytest.raises(PictureError):
                read(path)
            continue
        picture = read(path)
        assert thumbnail(picture.image), name
        if expected := clean.get(facts["expect"]):
            assert (picture.width, picture.height) == (expected.width, expected.height), name
            assert picture.image.mode == "RGB", name
            assert delta_e(picture.image, expected.image) <= facts.get("tolerance", 1), name
        if "colours" in facts:
            pixels = np.asarray(picture.image.convert("RGBA")).reshape(-1, 4)
            visible = np.unique(pixels[pixels[:, 3] > 0, :3], axis=0)
            assert visible.tolist() == facts["colours"], name
        if "twin" in facts:
            assert picture.image == read(tmp_path / facts["twin"]).image, name


def test_every_format_sample_is_read(test_data):
    paths = [path for path in (test_data / "formats").rglob("*") if path.suffix in SUFFIXES]
    assert len(paths) > 200
    for path in paths:
        picture = read(path)
        assert max(picture.image.size) == min(384, max(picture.width, picture.height)), path.name


@pytest.mark.parametrize(
    ("name", "twin", "tolerance"),
    [
        # An SDR twin is an editor's rendering, which no fixed tone curve reproduces.
        ("libavif/colors_hdr_p3.avif", "libavif/colors_sdr_srgb.avif", 10),
        ("libavif/seine_hdr_rec2020.avif", "libavif/seine_hdr_srgb.avif", 2),
        ("libavif/seine_hdr_rec2020.avif", "libavif/seine_sdr_gainmap_srgb.jpg", 5),
        ("libavif/seine_sdr_gainmap_srgb.avif", "libavif/seine_sdr_gainmap_srgb.jpg", 1),
        ("libavif/paris_icc_exif_xmp.avif", "libavif/paris_icc_exif_xmp_at_end.png", 1),
        ("exif-orientation/Landscape_5.jpg", "exif-orientation/Landscape_1.jpg", 1),
    ],
)
def test_twins_look_alike(test_data, delta_e, name, twin, tolerance):
    first, second = (read(test_data / "formats" / path).image for path in (name, twin))
    assert delta_e(first, second) < tolerance


@pytest.mark.parametrize("name", ["tbbn2c16", "tbgn2c16", "tbwn0g16"])
def test_a_transparent_color_is_found_at_any_depth(test_data, name):
    folder = test_data / "formats" / "pngsuite"
    expected = read(folder / "tbrn2c08.png").image.getchannel("A")
    assert read(folder / f"{name}.png").image.getchannel("A") == expected


def test_white_in_a_deep_hdr_avif_has_no_cast(test_data):
    image = read(test_data / "formats" / "libavif" / "colors_hdr_p3.avif").image
    assert np.ptp(np.asarray(image)[-5:].mean(axis=(0, 1))) < 4


def test_camera_metadata_agrees_with_pillow(test_data):
    for path in (test_data / "camera").iterdir():
        picture = read(path, side=16)
        with Image.open(path) as image:
            exif = image.getexif()
            date = exif.get_ifd(0x8769)[0x9003]
        assert picture.camera_model == " ".join(exif[0x110].partition("\0")[0].split())
        assert picture.taken_at == date.replace(":", "-", 2).replace(" ", "T")


def test_camera_thumbnails_are_small_and_bare(test_data):
    thumbnails = [thumbnail(read(path).image) for path in (test_data / "camera").iterdir()]
    assert np.mean([len(data) for data in thumbnails]) <= 11_500
    assert not any(b"Exif" in data or b"ICC_PROFILE" in data for data in thumbnails)
