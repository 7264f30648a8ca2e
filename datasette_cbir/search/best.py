"""`best`: the default ranking, by the strongest vectors that a catalog has."""

from ..features.methods import NO_MATCHES, Method, Ranking, Search
from ..features.vectors import VECTOR_SIMILARITY
from ..hookspecs import hookimpl


def rank(search: Search) -> Ranking:
    """The best `search.k` rows."""
    for column in "neural", "look":
        index = search.index(column, VECTOR_SIMILARITY)
        if len(index.keys) and (query := search.value(column)) is not None:
            return index.top(query, search.k, search.among, search.exclude)
    return NO_MATCHES


@hookimpl
def register_methods() -> list[Method]:
    return [Method("best", "look", VECTOR_SIMILARITY, "the best ranking for this catalog", rank)]
