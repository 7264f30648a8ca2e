import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageEnhance, ImageOps
from scipy.fft import dctn
from skimage.color import rgb2hsv

from datasette_cbir import plugins
from datasette_cbir.errors import PictureError
from datasette_cbir.features.look import (
    STRUCTURE_DIMENSIONS,
    describe,
    hues,
    layout,
    look,
    texture,
)
from datasette_cbir.features.look.parts import Parts
from datasette_cbir.features.look.planes import DIRECTIONS, Planes, multiply
from datasette_cbir.features.look.projection import Projection
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.features.vectors import read_vector, vector_similarity

FIT_SCRIPT = Path(__file__).parents[2] / "benchmarks" / "fit_look.py"
GOLDEN = [37, 36, 30, -43, 33, 24, -5, 18, 2, -42, 26, -47, 5, -2, -2, -5]
seeds = st.integers(0, 2**32)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def random_planes(seed, height=8, width=12):
    rng = np.random.default_rng(seed)
    rgb = (rng.random((3, height, width), np.float32) - 0.5) * np.float32(rng.random() ** 3)
    return Planes(rgb, rng.random((height, width), np.float32))


def stripes(period, color=(255, 255, 255), phase=0):
    bright = (np.arange(160) + phase) % period < period / 2
    return np.tile(np.outer(bright, color), (160, 1, 1)).astype(np.uint8)


@pytest.fixture(scope="module")
def photos(demo_pictures):
    return [Pixels.of(Image.open(path)).image for path in demo_pictures[::4]]


def test_look_is_registered_as_a_default_feature_and_a_method():
    assert not plugins.features()["look"].optional
    assert plugins.methods()["look"].column == "look"


def test_values_change_only_on_purpose():
    """Raise `VERSION` along with these."""
    y, x = np.indices((120, 160))
    picture = np.dstack([x + y // 2, x * y // 9 % 200, 255 - 2 * y]).astype(np.uint8)
    np.testing.assert_allclose(read_vector(look(picture))[::8], GOLDEN, atol=1)


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.sampled_from([3, 4]))))
def test_any_picture_has_a_value_unless_nothing_is_visible(picture):
    visible = picture.shape[2] == 3 or (picture[..., 3] >= 128).any()
    sizes = [len(value) for value in describe(Pixels.of(picture)).values()]
    assert sizes == ([136] if visible else [])


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 3000, 3), (3000, 1, 3), (2, 2), (500, 400)])
def test_odd_shapes_and_gray_pictures_have_a_repeatable_value(shape):
    assert look(noise(*shape)) == look(Image.fromarray(noise(*shape)))
    assert look(noise(*shape)) != look(noise(*shape, seed=1))


def test_a_picture_with_nothing_visible_is_an_error():
    with pytest.raises(PictureError, match="no visible pixels"):
        look(np.zeros((9, 9, 4), np.uint8))


def test_hidden_colors_count_for_nothing():
    picture = noise(90, 120, 4)
    repainted = np.where(picture[..., 3:] < 128, noise(90, 120, 4, seed=1) // 2, picture)
    assert look(picture) == look(repainted)


def test_a_transparent_margin_counts_for_nothing():
    framed = np.zeros((150, 180, 4), np.uint8)
    framed[20:110, 50:170] = np.dstack([noise(90, 120, 3), np.full((90, 120), 255)])
    assert look(framed) == look(noise(90, 120, 3))


def test_a_hole_adds_no_color():
    ring = Image.new("RGBA", (100, 100), "red")
    ring.paste((0, 0, 255, 0), (20, 20, 80, 80))
    solid = Parts.of(Pixels.of(Image.new("RGB", (9, 9), "red")))
    np.testing.assert_allclose(Parts.of(Pixels.of(ring)).color[0], solid.color[0], atol=0.01)


def test_flat_pictures_are_compared_by_color():
    red, crimson, blue = (look(Image.new("RGB", (8, 8), c)) for c in ("red", "#f01008", "blue"))
    assert vector_similarity(red, crimson) > vector_similarity(red, blue) + 0.1


def test_texture_tells_apart_pictures_with_the_same_colors():
    fine, shifted = look(stripes(8)), look(stripes(8, phase=3))
    for other in stripes(40), stripes(8).transpose(1, 0, 2):
        assert vector_similarity(fine, shifted) > vector_similarity(fine, look(other)) + 0.05


def test_a_mirrored_cropped_and_dimmed_view_is_nearest_to_its_picture(photos):
    originals = [look(photo) for photo in photos]
    for number, photo in enumerate(photos):
        view = ImageEnhance.Brightness(ImageOps.mirror(ImageOps.crop(photo, 12))).enhance(0.9)
        assert np.argmax([vector_similarity(look(view), value) for value in originals]) == number


@given(seeds, st.tuples(*[st.integers(1, 20)] * 3))
def test_multiply_is_the_matrix_product(seed, sizes):
    rng = np.random.default_rng(seed)
    left, right = rng.random(sizes[:2], np.float32), rng.random(sizes[1:], np.float32)
    np.testing.assert_allclose(multiply(left, right), left @ right, rtol=1e-5)


@given(seeds)
def test_edges_agree_with_the_arctangent(seed):
    planes = random_planes(seed)
    down, across = (2 * change[1:-1, 1:-1] for change in np.gradient(planes.opponents[0]))
    strength, direction = (part[1:-1, 1:-1] for part in planes.edges)
    np.testing.assert_allclose(strength, np.hypot(down, across), atol=1e-6)
    error = (direction * 180.0 / DIRECTIONS - np.degrees(np.arctan2(down, across)) + 90) % 180 - 90
    assert (abs(error[strength > 0.002]) < 90 / DIRECTIONS + 5).all()


@given(seeds)
def test_texture_histograms_agree_with_a_pixel_by_pixel_count(seed):
    planes = random_planes(seed)
    luma, (strength, direction) = planes.opponents[0], planes.edges
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    rings = [[code >> bit & 1 for bit in range(8)] for code in range(256)]
    uniform = [bits for bits in rings if sum(bits[i] != bits[i - 1] for i in range(8)) <= 2]
    patterns, edges = np.zeros(59), np.zeros((DIRECTIONS, texture.STRENGTHS))
    for y, x in np.add(list(np.ndindex(6, 10)), 1):
        bits = [luma[y + dy, x + dx] > luma[y, x] + texture.FAINT_STEP for dy, dx in ring]
        patterns[uniform.index(bits) if bits in uniform else -1] += planes.visible[y, x]
        level = np.digitize(strength[y, x], texture.STRENGTH_STEPS)
        edges[direction[y, x], level] += planes.visible[y, x]
    faint, *_, found_edges = texture.texture_histograms(planes)
    np.testing.assert_allclose(faint**2, patterns / patterns.sum(), atol=1e-5)
    np.testing.assert_allclose(found_edges**2, edges.ravel() / edges.sum(), atol=1e-5)


@given(arrays(np.uint8, (4, 4, 3)))
def test_color_histograms_agree_with_tents_around_each_bin(picture):
    def tents(positions, bins):
        return np.maximum(1 - abs(positions[:, None] - np.arange(bins)), 0)

    hue, saturation, value = rgb2hsv(picture).reshape(-1, 3).T
    saturation *= value * (1 + hues.DARK) / (value + hues.DARK)
    counts = np.einsum(
        "ps,ph,pv->shv",
        tents(saturation * (hues.SATURATIONS - 1), hues.SATURATIONS),
        tents(hue * hues.HUES, hues.HUES) + tents((hue - 1) * hues.HUES, hues.HUES),
        tents(value * (hues.VALUES - 1), hues.VALUES),
    )
    expected = np.concatenate([counts[0].sum(axis=0), counts[1:].ravel()]) / len(hue)
    rgb = picture.transpose(2, 0, 1).astype(np.float32, order="C") / 255 - 0.5
    whole, *_ = hues.color_histograms(Planes(rgb, np.ones((4, 4), np.float32)))
    np.testing.assert_allclose(whole**2, expected, atol=1e-3)


@given(seeds)
def test_the_sketch_is_the_lowest_frequencies_of_the_cosine_transform(seed):
    planes = random_planes(seed)
    spectra = dctn(planes.opponents, axes=(1, 2))[:, :6, :6] / (4 * planes.visible.size)
    expected = (spectra * np.hypot(*np.indices((6, 6))))[layout.KEPT]
    expected /= np.linalg.norm(expected) + layout.PLAIN
    np.testing.assert_allclose(layout.sketch(planes), expected, atol=1e-4)


@given(seeds)
def test_the_edge_grid_sums_each_cell_by_direction(seed):
    planes = random_planes(seed)
    strength, direction = planes.edges
    votes = np.eye(DIRECTIONS)[direction] * (np.sqrt(strength) * planes.visible)[..., None]
    cells = votes.reshape(4, 2, 4, 3, DIRECTIONS).sum(axis=(1, 3)).ravel()
    np.testing.assert_allclose(layout.edge_grid(planes) ** 2, cells / cells.sum(), atol=1e-5)


def test_the_script_fits_a_projection_that_knows_a_mirrored_picture(tmp_path, photos):
    for number, photo in enumerate(photos[3:9]):
        photo.resize((400, 300)).save(tmp_path / f"{number}.jpg")
    arguments = [str(tmp_path), "--scenes", "60", "--output", str(tmp_path)]
    result = CliRunner().invoke(runpy.run_path(str(FIT_SCRIPT))["main"], arguments)
    assert result.output.startswith("Fitted on 180 views of 6 pictures")
    project = Projection.load(tmp_path / "structure.npz")
    first, mirrored, other = (
        project(Parts.of(Pixels.of(image)).structure)
        for image in (photos[10], ImageOps.mirror(photos[10]), photos[20])
    )
    assert len(first) == STRUCTURE_DIMENSIONS
    assert first @ mirrored > first @ other + 0.2
