"""`best`: the default ranking. Copies of the query, then a re-ranking of the best vectors."""

import numpy as np

from ..features.look import APPEARANCE_DIMENSIONS, SKETCH_LENGTH
from ..features.methods import NO_MATCHES, Index, Keys, Method, Ranking, Search
from ..features.vectors import VECTOR_SIMILARITY, read_vector, vector_like
from ..hookspecs import hookimpl
from .diffusion import SCAN_SHARE, Shortlist, diffuse, scan_score
from .index import locate

# A distance is about 1 - cosine for the sketches, plus this weight of the same for appearance.
APPEARANCE_WEIGHT = 0.04
COPY_DISTANCE = 0.02
# Counting the sketch more keeps a blurred copy on the shortlist among many look-alikes.
SKETCH_BOOST = 6


def rank(search: Search) -> Ranking:
    """The best `search.k` rows, with scores from 0 to 1 that neither `k` nor `among` changes."""
    looks, neurals = (search.index(column, VECTOR_SIMILARITY) for column in ("look", "neural"))
    look = _query(search, "look", looks)
    if look is None:
        return NO_MATCHES
    shortlist = Shortlist.of(looks, _sketch_boosted(look), search.exclude)
    found = [_copies(shortlist, look) if shortlist else NO_MATCHES]
    among = search.among
    if neural := _query(search, "neural", neurals):
        neural_shortlist = Shortlist.of(neurals, neural, search.exclude)
        found.append(_reranked(search, neurals, neural, neural_shortlist, among))
        # Rows that the model has yet to reach are ranked by look, on the same scale.
        among = _lacking(neurals, looks.keys if among is None else among)
    if among is None or len(among):
        found.append(_reranked(search, looks, look, shortlist, among))
    return _merged(found, search.k, search.among)


def _query(search: Search, column: str, index: Index) -> bytes | None:
    value = search.value(column) if len(index.keys) else None  # A value may cost a model's run.
    return value if isinstance(value, bytes) else None


def _lacking(index: Index, keys: Keys) -> Keys:
    return keys[:0] if np.array_equal(keys, index.keys) else keys[index.positions(keys) < 0]


def _sketch_boosted(look: bytes) -> bytes:
    values = read_vector(look).astype(float)
    values[APPEARANCE_DIMENSIONS:] *= SKETCH_BOOST
    return vector_like(look, values)


def _copies(shortlist: Shortlist, look: bytes) -> Ranking:
    """The rows that are the query, resized or recompressed. They outscore all others."""
    values = np.vstack([read_vector(look), shortlist.values]).astype(np.float32)
    values /= np.maximum(np.linalg.norm(values[:, :APPEARANCE_DIMENSIONS], axis=1), 1)[:, None]
    gaps = np.square(values[1:] - values[0]) / 2
    appearance, sketch = (part.sum(axis=1) for part in np.hsplit(gaps, [APPEARANCE_DIMENSIONS]))
    distances = sketch / SKETCH_LENGTH**2 + APPEARANCE_WEIGHT * appearance
    near = distances < COPY_DISTANCE
    return Ranking(shortlist.keys[near], 1 - distances[near].astype(float))


def _reranked(
    search: Search, index: Index, query: bytes, shortlist: Shortlist | None, among: Keys | None
) -> Ranking:
    if shortlist is None:
        found = index.top(query, search.k, among, search.exclude)
        return Ranking(found.keys, (1 + found.scores) / 2)
    diffused, expanded = diffuse(shortlist, query)
    head = _merged([diffused], search.k, among)
    if len(head.keys) == search.k and (head.scores > SCAN_SHARE).all():
        return head  # No row outside the shortlist could score as much.
    rest = index.top(expanded, search.k, among, search.exclude)
    return _merged([head, Ranking(rest.keys, scan_score(rest.scores))], search.k, None)


def _merged(rankings: list[Ranking], k: int, among: Keys | None) -> Ranking:
    """The best `k` of the rows in `among`, each with the highest of its scores."""
    keys = np.concatenate([ranking.keys for ranking in rankings])
    scores = np.concatenate([ranking.scores for ranking in rankings])
    order = np.argsort(-scores)
    keys, highest = np.unique(keys[order], return_index=True)
    scores = scores[order[highest]]
    if among is not None:
        allowed = locate(among, keys) >= 0
        keys, scores = keys[allowed], scores[allowed]
    best = np.argsort(-scores, kind="stable")[:k]
    return Ranking(keys[best], scores[best])


@hookimpl
def register_methods() -> list[Method]:
    return [Method("best", "look", VECTOR_SIMILARITY, "the best ranking for this catalog", rank)]
