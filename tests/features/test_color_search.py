import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datasette_cbir.color import parse_color, to_hex
from datasette_cbir.errors import CbirError
from datasette_cbir.features.blobs import Encoding, Kind
from datasette_cbir.features.color_names import appearances
from datasette_cbir.features.color_search import (
    COLOR_MATCH,
    ColorQuery,
    WantedColor,
    color_match,
    color_share,
    parse_spec,
)
from datasette_cbir.features.palette import KIND, describe, read_palette
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.features.vectors import vector_blob

BASIC = [
    "black",
    "silver",
    "gray",
    "white",
    "maroon",
    "red",
    "purple",
    "fuchsia",
    "green",
    "lime",
    "olive",
    "yellow",
    "navy",
    "blue",
    "teal",
    "aqua",
    "orange",
    "pink",
]
RGB = st.tuples(*[st.integers(0, 255)] * 3)
QUERIES = st.builds(
    ColorQuery,
    st.lists(
        st.builds(WantedColor, RGB, st.none() | st.floats(0.01, 0.2)), min_size=1, max_size=5
    ).map(tuple),
    st.floats(0, 100),
    st.booleans(),
)


def blob_of(image):
    return describe(Pixels.of(image))["palette"]


def stripes(**percents):
    row = np.repeat([parse_color(name) for name in percents], [*percents.values()], axis=0)
    return blob_of(np.tile(row.astype(np.uint8), (60, 1, 1)))


@pytest.fixture(scope="module")
def photos(demo_pictures):
    return [blob_of(Image.open(path)) for path in demo_pictures[::2]]


@given(st.permutations(BASIC), st.integers(3, 45))
def test_the_share_of_a_flat_color_is_the_truth(names, percent):
    truth = dict(zip(names, [percent, 50 - percent, 30, 20], strict=False))
    palette = stripes(**truth)
    for name in names:
        assert color_share(palette, name) == pytest.approx(truth.get(name, 0) / 100, abs=0.03)


@given(RGB)
def test_a_color_matches_itself_with_no_tolerance(color):
    assert color_share(blob_of(Image.new("RGB", (2, 2), color)), to_hex(color), 0) == 1


@given(RGB, st.floats(1, 100))
def test_share_follows_its_formula(photos, color, tolerance):
    tone, x, y = appearances([color])[0].round()
    chroma = np.hypot(x, y)
    reach = tolerance * (np.array([1.35, 1, 1]) + np.array([0.012, 0.012, 0.011]) * chroma)
    for palette in photos[::6]:
        swatches = read_palette(palette)
        tones, xs, ys = appearances([parse_color(s.color) for s in swatches]).round().T
        chromas = np.hypot(xs, ys)
        turns = 2 * np.sqrt(chroma * chromas) * np.sin((np.arctan2(ys, xs) - np.arctan2(y, x)) / 2)
        distances = np.linalg.norm(np.c_[tones - tone, chromas - chroma, turns] / reach, axis=1)
        expected = ((1 - distances) / 0.8).clip(0, 1) ** 4 @ [s.share for s in swatches]
        assert color_share(palette, to_hex(color), tolerance) == pytest.approx(expected, abs=1e-3)


def test_navy_ranks_navy_pictures_above_black_ones():
    def share(color):
        noisy = np.random.default_rng(0).normal(parse_color(color), 6, (40, 40, 3))
        return color_share(blob_of(noisy.clip(0, 255).astype(np.uint8)), "navy")

    assert min(map(share, ["000080", "14235a", "0a1045"])) > 0.01
    assert max(map(share, ["000000", "181818"])) == 0


def test_several_colors_reward_having_them_all():
    palettes = [
        stripes(orange=50, blue=50),
        stripes(orange=90, blue=10),
        stripes(orange=4, blue=4, gray=92),
        stripes(orange=100),
        stripes(gray=100),
    ]
    scores = [color_match(palette, "orange,blue") for palette in palettes]
    assert scores == sorted(set(scores), reverse=True)
    assert (scores[0], scores[-1]) == (0.5, 0)


def test_a_given_share_rewards_being_near_it():
    scores = [color_match(stripes(teal=n, tan=100 - n), "teal:30%") for n in (15, 30, 60)]
    assert scores == pytest.approx([0.5, 1, 0.5])


def test_a_backdrop_can_be_left_out():
    image = Image.new("RGB", (100, 100), "white")
    image.paste("red", (30, 25, 70, 75))
    specs = "red", "white", "red,backdrop=ignore", "white,backdrop=ignore"
    assert [color_match(blob_of(image), spec) for spec in specs] == [0.2, 0.8, 1, 0]


@given(QUERIES, st.sets(st.integers(0, 39)))
def test_the_scan_is_exactly_the_scalar_function(photos, query, some):
    block, rows = COLOR_MATCH.pack(photos), np.array(sorted(some), np.int64)
    expected = np.array([color_match(palette, str(query)) for palette in photos])
    assert COLOR_MATCH.scan(block, query, None).tolist() == expected.tolist()
    assert COLOR_MATCH.scan(block, query, rows).tolist() == expected[rows].tolist()


def test_a_long_scan_is_exact_though_its_running_total_wraps():
    block = COLOR_MATCH.pack([stripes(red=75, blue=25)] * 1000)
    assert set(COLOR_MATCH.scan(block, parse_spec("red"), None)) == {0.75}


def test_one_color_scores_its_share(photos):
    shares = [color_share(palette, "tan", 35) for palette in photos]
    assert shares == [color_match(palette, "tan,tolerance=35") for palette in photos]
    assert {type(share) for share in shares} == {float}
    assert max(shares) > 0.1


def test_none_in_gives_none_out():
    red = stripes(red=1)
    assert (
        color_share(None, "red") is color_share(red, None) is color_share(red, "red", None) is None
    )
    assert color_match(None, "red") is color_match(red, None) is None


@pytest.mark.parametrize(
    "arguments",
    [(5,), (b"red",), ("red", -1), ("red", "wide"), ("red", b"1"), ("red" + " " * 999,)],
)
def test_a_bad_color_or_tolerance_is_refused(arguments):
    with pytest.raises(CbirError):
        color_share(stripes(red=1), *arguments)


@pytest.mark.parametrize(
    "bad",
    [
        1.5,
        "text",
        b"",
        vector_blob("look", [1] * 8),
        KIND.wrap(bytes(8)),
        KIND.wrap(bytes(6) + b"\x10\x27" + b"\0"),
        Kind("palette", Encoding.PALETTE, 2).wrap(bytes(6) + b"\x10\x27"),
    ],
)
def test_a_value_that_is_no_palette_is_refused_everywhere(bad):
    for use in (
        lambda: color_share(bad, "red"),
        lambda: color_match(bad, "red"),
        lambda: COLOR_MATCH.pack([bad]),
        lambda: COLOR_MATCH.pack([stripes(red=1), bad]),
    ):
        with pytest.raises(CbirError):
            use()


@given(st.binary(min_size=6, max_size=6))
def test_a_forged_swatch_still_gives_a_share(swatch):
    assert 0 <= color_share(KIND.wrap(swatch + b"\x10\x27"), "gray", 100) <= 1


def test_a_vivid_patch_on_corel_photos_is_found(test_data):
    paths = sorted((test_data / "corel1k").rglob("*.jpg"))
    palettes = [blob_of(Image.open(path)) for path in paths]
    for color in "magenta", "lime", "cyan", "yellow", "blue", "orange":
        rows, patched = random.Random(color).sample(range(len(paths)), 20), list(palettes)
        for row in rows:
            image = Image.open(paths[row])
            image.paste(color, (101, 101, 155, 155))
            patched[row] = blob_of(image)
        scores = COLOR_MATCH.scan(COLOR_MATCH.pack(patched), parse_spec(color), None)
        assert np.isin(np.argsort(-scores)[:40], rows).sum() >= 18, color
