import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datasette_cbir import lbg
from datasette_cbir.features.lbg import random_start, train
from tests.support import pixel_lists, stripes


def slow_lbg(colors, size):
    codebook, previous = random_start(colors, size), np.inf
    while True:
        labels = ((colors[:, None] - codebook) ** 2).sum(axis=2).argmin(axis=1)
        for word in set(labels):
            codebook[word] = colors[labels == word].mean(axis=0)
        distortion = np.linalg.norm(colors - codebook[labels], axis=1).sum()
        if distortion == 0 or (previous - distortion) / distortion <= 0.001:
            return codebook, labels
        previous = distortion


@given(pixel_lists(), st.sampled_from([8, 27, 64]))
def test_training_agrees_with_the_papers_steps_done_slowly(colors, size):
    codebook, labels = train(colors, size)
    expected_codebook, expected_labels = slow_lbg(colors, size)
    assert labels.tolist() == expected_labels.tolist()
    assert codebook == pytest.approx(expected_codebook)


def test_two_flat_colors_fill_two_clusters():
    counts = lbg(stripes(("red", 40), ("blue", 60)))["lbg27"]
    assert sorted(counts)[-3:] == [0, 400, 600]
