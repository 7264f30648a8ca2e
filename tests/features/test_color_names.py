import numpy as np
import pytest
from PIL import ImageColor

from datasette_cbir.color import parse_color, rgb_to_luv
from datasette_cbir.features.color_names import NAMED_COLORS, appearances, color_name


@pytest.mark.parametrize("name", NAMED_COLORS)
def test_a_swatch_and_the_css_color_of_a_name_have_that_name(name):
    assert color_name(parse_color(NAMED_COLORS[name])) == name
    if (css := name.replace(" ", "")) in ImageColor.colormap:
        assert color_name(parse_color(css)) == name


@pytest.mark.parametrize(
    ("css", "name"),
    [
        ("firebrick", "red"),
        ("darkorange", "orange"),
        ("sienna", "brown"),
        ("forestgreen", "green"),
        ("darkolivegreen", "green"),
        ("darkcyan", "teal"),
        ("royalblue", "blue"),
        ("steelblue", "blue"),
        ("midnightblue", "navy"),
        ("rebeccapurple", "purple"),
        ("lightpink", "pink"),
        ("dimgray", "gray"),
        ("snow", "white"),
    ],
)
def test_other_colors_take_an_everyday_name(css, name):
    assert color_name(parse_color(css)) == name


def test_appearance_keeps_hue_and_fits_in_signed_bytes():
    colors = np.mgrid[0:256:15, 0:256:15, 0:256:15].reshape(3, -1).T
    points, luv = appearances(colors), rgb_to_luv(colors)
    assert np.abs(points).max() < 127
    assert points[:, 1] * luv[:, 2] == pytest.approx(points[:, 2] * luv[:, 1], abs=1e-6)
    assert appearances([[128] * 3])[0] == pytest.approx(rgb_to_luv([[128] * 3])[0], abs=0.05)
