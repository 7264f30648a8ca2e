import random
import string

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from benchmarks.copies import (
    EDITS,
    RECOLORINGS,
    fingerprints,
    found_alone,
    group_labels,
    jpeg,
    photos,
    score,
    with_copies,
)
from datasette_cbir.duplicates.matching import find_groups
from datasette_cbir.errors import CbirError
from datasette_cbir.features.fingerprint import BODY_BYTES, LUMA_BYTES
from datasette_cbir.features.pixels import as_image


def groups(images):
    return [group.tolist() for group in find_groups(fingerprints(images))]


@pytest.fixture(scope="module")
def originals(demo_pictures):
    return [as_image(Image.open(path)).convert("RGB") for path in demo_pictures[::2]]


@pytest.fixture(scope="module")
def colorful(originals):
    return [image for image in originals if np.ptp(np.array(image), axis=2).mean() > 25]


def page(seed, line_height):
    chance, image = random.Random(seed), Image.new("L", (420, 560), 255)
    font = ImageFont.load_default(line_height * 3 // 4)
    for top in range(0, image.height, line_height):
        words = "".join(chance.choices(string.ascii_lowercase + " " * 5, k=120))
        ImageDraw.Draw(image).text((0, top), words, 0, font)
    return ImageOps.expand(image, 50, 255)


def test_edited_copies_join_their_originals(originals):
    bodies = fingerprints(with_copies(originals, EDITS))
    found, precision = score(group_labels(bodies))
    assert precision == 1
    assert found.mean() >= 0.97
    assert found_alone(bodies, EDITS).mean(axis=0).min() >= 0.9


def test_copies_of_corel_photos_are_found(test_data):
    found, precision = score(
        group_labels(fingerprints(with_copies(photos(test_data / "corel1k"), EDITS)))
    )
    assert found.mean(axis=0).min() >= 0.95
    assert precision >= 0.99


def test_a_bar_added_below_and_edits_together_still_make_a_copy(colorful):
    for image in colorful[:8]:
        barred = ImageOps.expand(image, (0, 0, 0, image.height // 10), "white")
        reposted = jpeg(ImageOps.mirror(ImageOps.crop(image, 12)), 40)
        assert groups([barred, image]) == groups([image, reposted]) == [[0, 1]]


def test_a_copy_in_other_colors_is_no_duplicate(colorful):
    assert len(colorful) > 10
    shifts = {name: edit for name, edit in RECOLORINGS.items() if name != "sepia"}
    assert not found_alone(fingerprints(with_copies(colorful, shifts)), shifts).any()


@pytest.mark.parametrize("backdrop", ["white", "black", "seagreen"])
def test_different_objects_on_one_backdrop_are_not_duplicates(colorful, backdrop):
    images = []
    for content in colorful:
        images.append(Image.new("RGB", (300, 300), backdrop))
        images[-1].paste(content.resize((100, 100)), (100, 100))
    for sides in 3, 4, 5, 30:
        for color in "red", "blue", "#4070ff", "gold":
            images.append(Image.new("RGB", (300, 300), backdrop))
            ImageDraw.Draw(images[-1]).regular_polygon((150, 150, 60), sides, fill=color)
    assert groups([*images, images[0].resize((150, 150))]) == [[0, len(images)]]


@pytest.mark.parametrize("line_height", [9, 14, 24])
def test_pages_of_text_match_only_their_own_copies(line_height):
    pages = [page(seed, line_height) for seed in range(10)]
    assert groups([*pages, jpeg(pages[3], 30)]) == [[3, 10]]


def test_flat_colors_match_only_themselves():
    grays = [Image.new("L", (8, 8), level) for level in range(256)]
    assert groups([*grays, Image.new("L", (30, 20), 7)]) == [[7, 256]]


def test_stripes_match_their_copy_and_not_other_stripes():
    flags = [Image.new("RGB", (300, 200), "white") for _ in range(3)]
    for flag, color in zip(flags, ["red", "green", "black"], strict=True):
        flag.paste(color, (0, 0, 100, 200))
    assert groups([*flags, jpeg(flags[1], 80)]) == [[1, 3]]


def test_thousands_of_identical_or_barely_different_copies_make_one_group_each(colorful):
    bodies = np.tile(fingerprints(colorful[:2]), (3000, 1))
    bodies[::2, :LUMA_BYTES] ^= np.random.default_rng(0).random((3000, LUMA_BYTES)) < 0.05
    evens, odds = find_groups(bodies)
    assert (evens.tolist(), odds.tolist()) == ([*range(0, 6000, 2)], [*range(1, 6000, 2)])


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_random_bytes_make_no_groups(count):
    assert find_groups(np.random.default_rng(0).integers(0, 256, (count, BODY_BYTES), "u1")) == []


@pytest.mark.parametrize(
    "bad", [np.zeros((3, 9), "u1"), np.zeros((3, BODY_BYTES)), np.zeros(5, "u1")]
)
def test_other_arrays_are_refused(bad):
    with pytest.raises(CbirError, match="rows of"):
        find_groups(bad)
