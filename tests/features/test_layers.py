import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from datasette_cbir.color import rgb_to_luv
from datasette_cbir.features import layers
from datasette_cbir.features.layers import layer_blob, layer_distance, matched_sets, read_layer
from datasette_cbir.features.overlap import unmatched_share
from tests.support import pixel_lists

levels = st.sampled_from(list(layers.THRESHOLDS))


def blob_of(name, colors):
    return layer_blob(name, rgb_to_luv(colors), colors.sum(axis=1, dtype=int) + 1)


def slow_distance(a, b, threshold):
    first, second = read_layer(a), read_layer(b)
    points = np.array([cluster.luv for cluster in first + second])
    shares = np.array([cluster.share for cluster in first + second])
    side = np.arange(len(points)) < len(first)
    near = np.linalg.norm(points[:, None] - points, axis=2) < threshold
    count, labels = connected_components(near & (side[:, None] != side))
    total = 0
    for label in range(count):
        surplus = shares[side & (labels == label)].sum() - shares[~side & (labels == label)].sum()
        total += surplus**2 if (labels == label).sum() > 1 else abs(surplus)
    return total


@given(levels, pixel_lists(most=256), pixel_lists(most=70))
def test_distance_agrees_with_connected_components_and_is_symmetric(name, first, second):
    a, b = blob_of(name, first), blob_of(name, second)
    distance = layer_distance(a, b)
    assert distance == pytest.approx(slow_distance(a, b, layers.THRESHOLDS[name]))
    assert distance == layer_distance(b, a) <= 2
    assert layer_distance(a, a) == 0
    assert sum(matched.cost for matched in matched_sets(a, b)) == pytest.approx(distance)


@given(levels, pixel_lists(most=60), pixel_lists(most=60))
def test_the_unmatched_share_never_exceeds_the_distance(name, first, second):
    a, b = blob_of(name, first), blob_of(name, second)
    assert 0 <= unmatched_share(a, b) <= layer_distance(a, b) + 1e-12


def test_distances_worked_out_on_paper():
    red, green, blue = rgb_to_luv([(255, 0, 0), (0, 255, 0), (0, 0, 255)])

    def layer(*clusters):
        return layer_blob("layer1", *map(np.array, zip(*clusters, strict=True)))

    halves = layer((red, 1), (blue, 1))
    assert layer_distance(layer((red, 1)), layer((blue, 1))) == 2
    assert layer_distance(halves, layer((red, 1))) == 0.5**2 + 0.5
    assert layer_distance(halves, layer((red, 3), (blue, 1))) == 2 * 0.25**2
    assert layer_distance(halves, layer((red, 1), (green, 1))) == 1
    assert unmatched_share(halves, layer((red, 1), (green, 1))) == 1


def test_the_corners_of_the_gamut_survive_storage():
    corners = rgb_to_luv(255 * np.array(list(np.ndindex(2, 2, 2))))
    stored = read_layer(layer_blob("layer1", corners, np.ones(8)))
    assert np.array([cluster.luv for cluster in stored]) == pytest.approx(corners, abs=0.53)
