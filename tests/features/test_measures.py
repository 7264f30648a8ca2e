import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datasette_cbir import CbirError, histogram_blob, vector_blob
from datasette_cbir.features.histograms import hist_cosine, hist_intersect
from datasette_cbir.features.vectors import vector_similarity


@st.composite
def two_lists(draw, lowest):
    size = draw(st.integers(1, 200))
    lists = st.lists(st.integers(lowest, 1000), min_size=size, max_size=size).filter(any)
    return np.array(draw(lists)), np.array(draw(lists))


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@given(two_lists(0))
def test_histogram_measures_follow_their_formulas(counts):
    a, b = (histogram_blob("bins", each) for each in counts)
    shares = [each / each.sum() for each in counts]
    assert hist_intersect(a, b) == pytest.approx(np.minimum(*shares).sum(), abs=2e-3)
    assert hist_cosine(a, b) == pytest.approx(cosine(*shares), abs=2e-3)
    assert hist_intersect(a, a) == hist_cosine(a, a) == 1


def test_disjoint_histograms_score_zero():
    a, b = histogram_blob("bins", [1, 0]), histogram_blob("bins", [0, 1])
    assert hist_intersect(a, b) == hist_cosine(a, b) == 0


@given(two_lists(-1000))
def test_vector_similarity_is_the_cosine(numbers):
    a, b = (vector_blob("numbers", each) for each in numbers)
    assert vector_similarity(a, b) == pytest.approx(cosine(*numbers), abs=0.04)
    assert vector_similarity(a, a) == 1


@pytest.mark.parametrize("make", [histogram_blob, vector_blob])
@pytest.mark.parametrize("numbers", [[], [0, 0], [1, np.nan], [np.inf], np.ones(70_000)])
def test_numbers_that_cannot_be_stored_are_refused(make, numbers):
    with pytest.raises(CbirError):
        make("numbers", numbers)
