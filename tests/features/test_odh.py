import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datasette_cbir import CbirError, odh
from datasette_cbir.features.odh import COLUMNS, entropy_histograms, kapur_thresholds
from tests.support import pixel_lists, stripes


def total_entropy(histogram, thresholds):
    classes = [part[part > 0] / part.sum() for part in np.split(histogram, thresholds)]
    return sum(-(shares * np.log(shares)).sum() for shares in classes)


@given(st.dictionaries(st.integers(0, 255), st.integers(1, 200_000), min_size=4, max_size=14))
def test_thresholds_reach_the_entropy_that_brute_force_finds(counts):
    histogram = np.zeros(256, np.int64)
    histogram[list(counts)] = list(counts.values())
    found = kapur_thresholds(histogram)
    for m in (1, 2, 3):
        every = itertools.combinations(sorted(counts)[1:], m)
        most = max(total_entropy(histogram, cuts) for cuts in every)
        assert total_entropy(histogram, found[m - 1, :m]) == pytest.approx(most, abs=1e-9)


@given(pixel_lists())
def test_boxes_are_counted_with_red_as_the_most_significant_digit(colors):
    for name, found in entropy_histograms(colors).items():
        base = COLUMNS[name] + 1
        red, green, blue = (np.digitize(colors[:, c], found.thresholds[c]) for c in range(3))
        boxes = (red * base + green) * base + blue
        assert found.counts.tolist() == np.bincount(boxes, minlength=base**3).tolist()


def test_red_and_blue_fall_in_the_boxes_worked_out_on_paper():
    found = odh(stripes(("red", 30), ("blue", 70)))
    assert found["odh8"].thresholds.tolist() == [[255], [256], [255]]
    assert found["odh8"].counts.tolist() == [0, 700, 0, 0, 300, 0, 0, 0]
    assert np.flatnonzero(found["odh64"].counts).tolist() == [1, 16]


def test_a_flat_picture_is_all_in_the_first_box():
    assert odh(stripes(("teal", 5)))["odh27"].counts.tolist() == [50] + [0] * 26


def test_an_array_gives_what_its_image_gives():
    image = stripes(("red", 3), ("gold", 4), ("navy", 9))
    assert np.array_equal(odh(np.asarray(image))["odh64"].counts, odh(image)["odh64"].counts)


@pytest.mark.parametrize(
    "picture", [Image.new("RGBA", (4, 4)), np.zeros((4, 4, 3)), np.zeros((0, 4), np.uint8)]
)
def test_what_has_no_colors_to_count_is_refused(picture):
    with pytest.raises(CbirError):
        odh(picture)
