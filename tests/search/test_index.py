import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datasette_cbir.features.histograms import HIST_INTERSECT, hist_intersect, histogram_blob
from datasette_cbir.features.scalars import DIFFERENCE
from datasette_cbir.search import index
from datasette_cbir.search.select import best_rows


@given(st.integers(0, 2**32), st.integers(0, 900), st.integers(1, 80), st.booleans())
def test_selection_agrees_with_a_stable_sort(seed, count, k, higher):
    random = np.random.default_rng(seed)
    scores = random.choice([np.nan, *random.normal(size=random.integers(1, 200))], count)
    rows = sorted(np.flatnonzero(~np.isnan(scores)), key=lambda row: scores[row] * (-1) ** higher)
    assert best_rows(scores, k, higher).tolist() == rows[:k]


@given(st.integers(0, 2**32), st.integers(1, 30), st.sampled_from([None, 0.0, 0.05, 0.9]))
def test_chunks_threads_and_filters_do_not_change_the_result(seed, k, share):
    random = np.random.default_rng(seed)
    keys = np.flatnonzero(random.random(1500) < 0.7)
    values = random.integers(0, 40, len(keys))
    among = None if share is None else np.flatnonzero(random.random(1600) < share)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "CHUNK_ROWS", 128)
        found = index.ColumnIndex.of(keys, values.tolist(), DIFFERENCE).top(17, k, among, keys[:3])
    allowed = np.isin(keys, keys[3:] if among is None else np.intersect1d(among, keys[3:]))
    expected = sorted(zip(abs(values[allowed] - 17), keys[allowed], strict=True))[:k]
    assert list(zip(found.scores, found.keys, strict=True)) == expected


@given(
    st.integers(0, 2**32), st.integers(1, 30), st.integers(1, 64), st.sampled_from([0.05, 0.5, 5])
)
def test_ruling_out_histograms_early_does_not_change_the_result(seed, k, bins, evenness):
    random = np.random.default_rng(seed)
    kinds = [histogram_blob("h", shares) for shares in random.dirichlet([evenness] * bins, 300)]
    values, keys = [kinds[n] for n in random.integers(0, 300, 900)], np.arange(900)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "CHUNK_ROWS", 200)
        found = index.ColumnIndex.of(keys, values, HIST_INTERSECT).top(
            values[-1], k, None, keys[-1:]
        )
    expected = sorted((-hist_intersect(values[key], values[-1]), key) for key in keys[:-1])[:k]
    assert list(zip(-found.scores, found.keys, strict=True)) == expected
