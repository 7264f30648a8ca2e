from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings

from datasette_cbir import clustering
from datasette_cbir.color import rgb_to_luv
from datasette_cbir.features.octree import cluster_colors
from tests.support import pixel_lists, stripes


def slow_leaves(colors):
    """The paper's step 1: a whole tree, folded at its smallest parent of leaves."""
    leaves = defaultdict(list)
    for i, (r, g, b) in enumerate(colors.tolist()):
        path = tuple((r >> s & 1) * 4 + (g >> s & 1) * 2 + (b >> s & 1) for s in range(7, -1, -1))
        leaves[path].append(i)
    while len(leaves) > 256:
        families = defaultdict(list)
        for path in leaves:
            families[path[:-1]].append(path)
        above = {parent[:n] for parent in families for n in range(len(parent))}
        parent = min(
            families.keys() - above,
            key=lambda p: (sum(len(leaves[child]) for child in families[p]), -len(p), p),
        )
        leaves[parent] = [i for child in families[parent] for i in leaves.pop(child)]
    return list(leaves.values())


def slow_layers(colors):
    points, leaves = rgb_to_luv(colors), slow_leaves(colors)
    means = np.array([points[leaf].mean(axis=0) for leaf in leaves])
    counts = np.array([len(leaf) for leaf in leaves])
    means[means[:, 0] < 19.6] = 0
    for threshold in (16, 24, 32):
        while True:
            gaps = np.linalg.norm(means[:, None] - means, axis=2) + np.diag([np.inf] * len(means))
            i, j = np.unravel_index(gaps.argmin(), gaps.shape)
            if gaps[i, j] >= threshold:
                break
            means[i] = np.average(means[[i, j]], axis=0, weights=counts[[i, j]])
            counts[i] += counts[j]
            means, counts = np.delete(means, j, 0), np.delete(counts, j)
        yield np.column_stack([counts, means])


def in_order(clusters):
    return clusters[np.lexsort(clusters.round(4).T)]


@settings(max_examples=15)
@given(pixel_lists(most=420))
def test_clusters_agree_with_the_papers_steps_done_slowly(colors):
    layers = cluster_colors(colors).layers.values()
    for layer, expected in zip(layers, slow_layers(colors), strict=True):
        found = np.column_stack([layer.counts, layer.means])
        assert in_order(found) == pytest.approx(in_order(expected), abs=1e-6)


def test_a_tree_that_must_be_folded_agrees_too():
    colors = np.random.default_rng(1).normal(130, 45, (420, 3)).clip(0, 255).astype(np.uint8)
    found = cluster_colors(colors)
    assert 249 <= len(found.leaf_paths) == len(slow_leaves(colors))
    assert sorted(found.layers["layer1"].counts) == sorted(next(slow_layers(colors))[:, 0])


def test_flat_colors_give_the_values_worked_out_on_paper():
    found = clustering(stripes(("red", 20), ("white", 30), ("blue", 50)))
    assert (found.dominant, found.dominant_share, found.color_width) == ("#0000ff", 0.5, 3)
    assert found.layers["layer3"].counts.tolist() == [500, 300, 200]


def test_the_average_is_taken_in_luv():
    assert clustering(stripes(("black", 1), ("white", 1))).average == "#777777"  # L* = 50


def test_grays_20_apart_merge_at_the_second_level():
    layers = clustering(stripes(("#777777", 1), ("#ababab", 1))).layers  # L* = 50 and 70
    assert [len(layer.counts) for layer in layers.values()] == [2, 1, 1]


def test_navy_is_black_in_the_layers_but_stays_the_dominant_color():
    navy = stripes(("navy", 4))
    assert clustering(navy).dominant == clustering(navy).average == "#000080"
    assert not clustering(navy).layers["layer1"].means.any()
    assert clustering(navy, black_lightness=5).layers["layer1"].means.any()
