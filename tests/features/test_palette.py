import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw

from datasette_cbir import plugins
from datasette_cbir.color import parse_color, to_hex
from datasette_cbir.errors import CbirError
from datasette_cbir.features.blobs import Encoding, Kind
from datasette_cbir.features.palette import KIND, Swatch, describe, palette, read_palette
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.features.vectors import vector_blob

DISTINCT = ["red", "navy", "black", "white", "teal", "orange", "gray", "purple", "lime", "yellow"]


def hex_of(name):
    return to_hex(parse_color(name))


def object_on(backdrop, color="red", mode="RGB"):
    image = Image.new(mode, (300, 200), backdrop)
    ImageDraw.Draw(image).ellipse((100, 50, 200, 150), color)
    return image


def hue(image):
    return describe(Pixels.of(image))["hue"]


def test_palette_is_a_default_feature():
    feature = plugins.features()["palette"]
    assert dict(feature.columns) == {"palette": bytes, "hue": float}
    assert not feature.optional


@given(
    st.tuples(*[st.integers(0, 255)] * 3), st.sampled_from([(1, 1), (3000, 1), (1, 7), (50, 40)])
)
def test_a_flat_picture_is_exactly_its_color(color, size):
    [swatch] = palette(Image.new("RGB", size, color))
    assert (swatch.color, swatch.share, swatch.background) == (to_hex(color), 1, False)


@given(st.dictionaries(st.sampled_from(DISTINCT), st.integers(60, 300), min_size=2), st.booleans())
def test_stripes_keep_their_colors_and_shares_and_gain_no_blends(widths, upright):
    row = np.repeat([parse_color(name) for name in widths], [*widths.values()], axis=0)
    stripes = np.tile(row.astype(np.uint8), (150, 1, 1))
    found = {s.color: s.share for s in palette(stripes if upright else stripes.swapaxes(0, 1))}
    truth = {hex_of(name): width / len(row) for name, width in widths.items()}
    assert found == pytest.approx(truth, abs=0.012)


@given(arrays(np.uint8, st.tuples(st.integers(1, 30), st.integers(1, 30), st.just(3))))
def test_any_pixels_give_a_short_list_that_adds_up(pixels):
    shares = [swatch.share for swatch in palette(pixels)]
    assert 1 <= len(shares) <= 12
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1)
    assert 0 <= hue(pixels) <= 460


def test_dark_colors_are_not_black():
    image = Image.new("RGB", (90, 30), "black")
    image.paste("#101840", (0, 0, 40, 30))
    image.paste("#401010", (40, 0, 70, 30))
    assert [swatch.name for swatch in palette(image)] == ["navy", "maroon", "black"]


def test_a_small_vivid_accent_survives_in_photos(demo_pictures):
    for path in demo_pictures[::4]:
        image = Pixels.of(Image.open(path)).image.convert("RGB")
        side = round((0.015 * image.width * image.height) ** 0.5)
        image.paste("#00ff40", (21, 21, 21 + side, 21 + side))
        shares = {swatch.color: swatch.share for swatch in palette(image)}
        assert shares.get("#00ff40") == pytest.approx(0.015, abs=0.005), path.name


@pytest.mark.parametrize("backdrop", ["white", "black", "skyblue"])
def test_a_plain_backdrop_is_flagged(backdrop):
    flags = {swatch.color: swatch.background for swatch in palette(object_on(backdrop))}
    assert flags == {hex_of(backdrop): True, "#ff0000": False}


def test_a_textured_surround_or_a_large_stripe_is_no_backdrop():
    grass = np.random.default_rng(0).normal((60, 130, 50), 9, (100, 150, 3)).astype(np.uint8)
    grass[30:70, 50:100] = 255
    stripes = Image.new("RGB", (100, 100), "white")
    stripes.paste("red", (0, 0, 30, 100))
    assert not any(swatch.background for swatch in palette(grass) + palette(stripes))


def test_invisible_pixels_count_for_nothing():
    assert palette(object_on((0, 0, 255, 0), mode="RGBA")) == [Swatch("#ff0000", "red", 1, False)]
    assert palette(Image.new("RGBA", (9, 9))) == []
    assert describe(Pixels.of(Image.new("RGBA", (9, 9)))) == {}


def test_hue_sorts_a_rainbow_and_then_grays_whatever_the_backdrop():
    colors = [
        "crimson",
        "red",
        "orange",
        "yellow",
        "green",
        "teal",
        "blue",
        "purple",
        "hotpink",
        "silver",
        "gray",
        "black",
    ]
    for picture in lambda c: Image.new("RGB", (9, 9), c), lambda c: object_on("#80ffc0", c):
        hues = [hue(picture(color)) for color in colors]
        assert hues == sorted(set(hues))
        assert hues[-4] < 360 <= hues[-3]


def test_stored_values_do_not_change_by_accident():
    values = describe(Pixels.of(object_on("white")))
    assert values["palette"].hex() == "c401ef1500001000ffffff640000e6a1ff000041470f2a05"
    assert values["hue"] == 22.17


@pytest.mark.parametrize(
    ("blob", "cause"),
    [
        ("teal", "not text"),
        (b"", "not a feature blob"),
        (vector_blob("look", [1, 2]), "Expected a palette"),
        (KIND.wrap(bytes(7)), "damaged"),
        (KIND.wrap(bytes(8)), "damaged"),
        (KIND.wrap(bytes(8))[:-1], "header says"),
        (Kind("palette", Encoding.PALETTE, 2).wrap(bytes(8)), "version 2"),
    ],
)
def test_other_values_are_refused_with_the_cause(blob, cause):
    with pytest.raises(CbirError, match=cause):
        read_palette(blob)
