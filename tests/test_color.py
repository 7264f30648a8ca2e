import numpy as np
import pytest
from hypothesis import given
from skimage.color import rgb2luv

from datasette_cbir import CbirError
from datasette_cbir.color import luv_to_rgb, parse_color, rgb_to_luv
from tests.support import pixel_lists


@given(pixel_lists())
def test_luv_agrees_with_scikit_image(colors):
    assert rgb_to_luv(colors) == pytest.approx(rgb2luv(colors), abs=0.03)


@given(pixel_lists())
def test_luv_goes_back_to_the_same_color(colors):
    assert np.array_equal(luv_to_rgb(rgb_to_luv(colors)), colors)


@pytest.mark.parametrize("text", ["navy", " Navy ", "000080", "#000080"])
def test_a_color_can_be_written_in_several_ways(text):
    assert parse_color(text) == (0, 0, 128)


def test_three_digits_are_doubled():
    assert parse_color("F80") == parse_color("#ff8800") == (255, 136, 0)


@pytest.mark.parametrize("text", ["", "#12", "12345", "rgb(1,2,3)", "#ff000080", 255, b"red"])
def test_anything_else_is_not_a_color(text):
    with pytest.raises(CbirError, match="is not a color"):
        parse_color(text)
