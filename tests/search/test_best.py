import io
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from datasette_cbir import plugins
from datasette_cbir.errors import CbirError
from datasette_cbir.features.look import DIMENSIONS, look
from datasette_cbir.features.vectors import VECTOR_SIMILARITY, vector_blob
from datasette_cbir.search import neighbors
from datasette_cbir.search.best import rank
from datasette_cbir.search.diffusion import SHORTLIST_ROWS
from datasette_cbir.search.index import ColumnIndex

ROWS = 2 * SHORTLIST_ROWS
KINDS = 8


@dataclass(frozen=True)
class Question:
    """A `Search` of indexes in memory."""

    indexes: dict
    values: dict
    k: int = 10**6
    among: np.ndarray | None = None
    exclude: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    def value(self, column):
        return self.values.get(column)

    def index(self, column, measure):
        return self.indexes.get(column, ColumnIndex([], measure))


def index_of(values, keys=None):
    return ColumnIndex.of(
        np.arange(len(values)) if keys is None else keys, values, VECTOR_SIMILARITY
    )


def ask(looks, query, **settings):
    return Question({"look": index_of(looks)}, {"look": query}, **settings)


def clustered(name="look", dimensions=DIMENSIONS, spread=1.0, rows=ROWS):
    """Vectors whose kind is their position modulo `KINDS`."""
    rng = np.random.default_rng(dimensions)
    centers = rng.normal(size=(KINDS, dimensions))[np.arange(rows) % KINDS]
    return [vector_blob(name, row) for row in centers + rng.normal(0, spread, centers.shape)]


def recompressed(image, quality):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def copies_of(image):
    resized = [image.resize((image.width // by, image.height // by)) for by in (2, 4)]
    return [*resized, recompressed(image, 30)]


def assert_copies_come_first(paths):
    looks = []
    for path in paths:
        image = Image.open(path).convert("RGB")
        looks += [look(version) for version in (image, *copies_of(image))]
    everything, originals = index_of(looks), index_of(looks[::4])
    for number, path in enumerate(paths):
        own = 4 * number
        found = rank(Question({"look": everything}, {"look": looks[own]}, 3, None, np.array([own])))
        assert sorted(found.keys) == [own + 1, own + 2, own + 3], path
        for copy in looks[own + 1 : own + 4]:
            assert rank(Question({"look": originals}, {"look": copy}, 1)).keys == [number], path


def quality(rank_of, labels, step):
    """Mean average precision, and precision at 20, with each query left out."""
    figures = []
    for query in range(0, len(labels), step):
        hits = labels[rank_of(query).keys] == labels[query]
        precisions = hits.cumsum() / np.arange(1, len(labels))
        figures.append((precisions[hits].mean(), precisions[19]))
    return np.mean(figures, axis=0)


def qualities(looks, labels, step=1):
    """Of `look`, then of `best`."""
    index = index_of(looks)

    def best(row):
        return rank(Question({"look": index}, {"look": looks[row]}, exclude=np.array([row])))

    def plain(row):
        return index.top(looks[row], len(looks), None, np.array([row]))

    return quality(plain, labels, step), quality(best, labels, step)


@pytest.fixture(scope="module", params=["look", "neural", "some neural"])
def question(request):
    looks, neurals = clustered(rows=ROWS + 1), clustered("neural", 200, rows=ROWS + 1)
    looks[100:110], neurals[100:110] = [looks[8]] * 10, [neurals[8]] * 10
    indexes = {"look": index_of(looks[:-1])}
    if request.param != "look":
        keys = np.arange(0, ROWS, 1 if request.param == "neural" else 3)
        indexes["neural"] = index_of([neurals[key] for key in keys], keys)
    return Question(indexes, {"look": looks[-1], "neural": neurals[-1]}, exclude=np.array([16]))


def test_best_is_registered():
    assert plugins.methods()["best"].rank is rank


def test_every_row_but_the_excluded_is_ranked_once_with_ties_in_key_order(question):
    found = rank(question)
    assert sorted(found.keys) == [key for key in range(ROWS) if key != 16]
    assert (np.lexsort((found.keys, -found.scores)) == np.arange(ROWS - 1)).all()
    assert 0 <= found.scores[-1] < found.scores[0] <= 1
    assert (found.keys[:50] % KINDS == 0).mean() > 0.8


@given(k=st.integers(1, ROWS), share=st.sampled_from([None, 0, 0.01, 0.3, 1]), seed=st.integers(0))
def test_neither_k_nor_a_filter_changes_a_score(question, k, share, seed):
    chances = np.random.default_rng(seed).random(ROWS + 9)
    among = None if share is None else np.flatnonzero(chances < share)
    full, found = rank(question), rank(replace(question, k=k, among=among))
    kept = np.isin(full.keys, full.keys if among is None else among)
    assert found.keys.tolist() == full.keys[kept][:k].tolist()
    assert found.scores.tolist() == full.scores[kept][:k].tolist()


def test_text_keys_rank_as_numbers_do():
    looks = clustered()
    names = np.array([f"row {key:04}" for key in range(ROWS)], object)
    numbered = ask(looks, looks[5], among=np.arange(0, ROWS, 2), exclude=np.array([4]))
    named = Question(
        {"look": index_of(looks, names)}, numbered.values, ROWS, names[::2], names[4:5]
    )
    assert rank(named).keys.tolist() == names[rank(numbered).keys].tolist()


@pytest.mark.parametrize("size", [0, 1, 2, 3])
def test_a_tiny_catalog_ranks_its_own_pictures_and_others(size):
    looks = clustered(spread=0.5)
    for key in range(size):
        assert rank(ask(looks[:size], looks[key + KINDS])).keys[0] == key
        others = rank(ask(looks[:size], looks[key], exclude=np.array([key])))
        assert sorted(others.keys) == [other for other in range(size) if other != key]
    assert len(rank(ask(looks[:size], looks[7])).keys) == size


@pytest.mark.parametrize("repeats", [2, 50, SHORTLIST_ROWS, SHORTLIST_ROWS + 1, ROWS])
@pytest.mark.parametrize("others", [0, 7])
@pytest.mark.parametrize("query", [0, KINDS], ids=["the same", "alike"])
def test_identical_rows_share_a_score(repeats, others, query):
    looks = clustered()
    found = rank(ask(looks[1 : 1 + others] + [looks[0]] * repeats, looks[query]))
    assert found.keys[:repeats].tolist() == list(range(others, others + repeats))
    assert np.ptp(found.scores[:repeats]) == 0
    assert (found.scores[0] == 1) == (query == 0)


def test_a_query_with_no_value_finds_nothing():
    assert not len(rank(ask(clustered(rows=5), None)).keys)


def test_a_vector_of_another_length_is_refused():
    with pytest.raises(CbirError):
        rank(ask(clustered(rows=5), vector_blob("look", [1, 2, 3])))


def test_a_short_result_takes_one_scan_and_any_other_two(monkeypatch):
    looks, scans, top = clustered(), [], ColumnIndex.top
    monkeypatch.setattr(ColumnIndex, "top", lambda *given: scans.append(1) or top(*given))
    rank(ask(looks, looks[0], k=20))
    assert len(scans) == 1
    rank(ask(looks, looks[0], among=np.arange(99)))
    assert len(scans) == 3


def test_re_ranking_finds_kinds_that_noise_hides():
    (plain, _), (best, _) = qualities(clustered(spread=2.5), np.arange(ROWS) % KINDS, step=21)
    assert best > plain + 0.15


def test_neural_vectors_decide_the_order_but_a_copy_still_comes_first():
    looks, neurals = clustered(spread=50), clustered("neural", 200)
    indexes = {"look": index_of(looks), "neural": index_of(neurals)}
    found = rank(Question(indexes, {"look": looks[1], "neural": neurals[0]}, 50))
    assert found.keys[0] == 1
    assert (found.keys[1:] % KINDS == 0).all()


def test_copies_of_demo_pictures_come_first(demo_pictures):
    assert_copies_come_first(demo_pictures[::2])


@pytest.mark.parametrize("pattern", ["corel1k/dinosaurs/*", "corel1k/*/*7.jpg", "grocery/Arla-*/*"])
def test_copies_come_before_look_alikes(test_data, pattern):
    assert_copies_come_first(sorted(test_data.glob(pattern)))


@pytest.mark.parametrize(
    ("folder", "look_map", "best_map", "best_precision"),
    [("corel1k", 0.63, 0.75, 0.84), ("grocery", 0.37, 0.55, 0.55)],
)
def test_quality_on_labelled_photos(test_data, folder, look_map, best_map, best_precision):
    paths = sorted((test_data / folder).rglob("*.jpg"))
    labels = np.array([path.parent.name for path in paths])
    plain, best = qualities([look(Image.open(path)) for path in paths], labels)
    assert plain[0] >= look_map
    assert best[0] >= best_map
    assert best[1] >= best_precision


# Few distinct numbers, so that many cosines tie.
small_vectors = arrays(
    np.int8, st.tuples(st.integers(2, 25), st.just(3)), elements=st.integers(-2, 2)
)


@given(small_vectors, st.integers(1, 24))
def test_nearest_agrees_with_a_full_sort(values, count):
    vectors, count = neighbors.unit(values), min(count, len(values) - 1)
    expected = vectors @ vectors.T
    np.testing.assert_allclose(neighbors.dots(vectors, vectors), expected, atol=1e-6)
    np.fill_diagonal(expected, -1)
    links, cosines = neighbors.nearest(vectors, count)
    np.testing.assert_allclose(np.sort(cosines), np.sort(expected)[:, -count:], atol=1e-6)
    assert all(len(set(row)) == count for row in links)


@given(small_vectors, st.integers(1, 30))
def test_spreading_sums_the_powers_of_the_normalized_graph(values, count):
    graph = neighbors.Graph.of(neighbors.unit(values), count)
    matrix = np.zeros((len(values), len(values)))
    np.put_along_axis(matrix, graph.links, graph.weights, axis=1)
    matrix += matrix.T
    assert abs(np.linalg.eigvalsh(matrix)).max() < 1.001
    step = neighbors.DAMPING * matrix
    expected = sum(np.linalg.matrix_power(step, n)[0] for n in range(neighbors.STEPS + 1))
    source = np.eye(len(values), dtype=np.float32)[0]
    np.testing.assert_allclose(graph.spread(source), expected, atol=1e-4)
