"""Searches and SQL functions, beside faiss, sqlite-vec and a function that does nothing."""

import json
import os
import sqlite3
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import apsw
import faiss
import numpy as np
import sqlite_vec

from datasette_cbir import plugins
from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.features.blobs import HEADER_BYTES
from datasette_cbir.search import cache

from .catalogs import DIFFERENT, Catalogs
from .timing import Row, row, side_by_side

SCALAR_ROWS = 200_000
COLORS = ("teal", "navy", "ff8800", "olive", "white", "red:0.3,green")


def query_keys(count: int) -> list[int]:
    return np.random.default_rng(1).integers(1, DIFFERENT, count).tolist()


def similar(conn: sqlite3.Connection, method: str, key: int, *among: str) -> list[dict]:
    sql = f"select cbir_similar('images', ?, 20, ?{', ?' * len(among)})"
    return json.loads(conn.execute(sql, [key, method, *among]).fetchone()[0])


def stored(conn: sqlite3.Connection, column: str, dtype: type) -> np.ndarray:
    blobs = conn.execute(f"select {column} from images_cbir order by id").fetchall()
    data = np.frombuffer(b"".join(blob[HEADER_BYTES:] for (blob,) in blobs), dtype)
    return data.reshape(len(blobs), -1)


def vec0(vectors: np.ndarray, declaration: str, convert: str) -> partial:
    """An in-memory table, with the chunks as large as sqlite-vec allows."""
    db = apsw.Connection(":memory:")
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.execute(f"create virtual table v using vec0(e {declaration}, chunk_size=4096)")
    with db:
        rows = ((n, vector.tobytes()) for n, vector in enumerate(vectors, 1))
        db.executemany(f"insert into v (rowid, e) values (?, {convert}(?))", rows)
    sql = f"select rowid, distance from v where e match {convert}(?) and k = 21"
    return partial(lambda key: db.execute(sql, [vectors[key - 1].tobytes()]).fetchall())


def flat(vectors: np.ndarray, metric: int) -> list[partial]:
    """One index, and one with a shard for each core: faiss gives a single query one thread."""
    whole = faiss.IndexFlat(vectors.shape[1], metric)
    whole.add(vectors)
    shards = faiss.IndexShards(vectors.shape[1], True, True)
    for part in np.array_split(vectors, os.cpu_count() or 1):
        shards.add_shard(shard := faiss.IndexFlat(vectors.shape[1], metric))
        shard.add(part)
    shards.syncWithSubIndexes()
    return [
        partial(lambda key, index=index: index.search(vectors[key - 1 : key], 21))
        for index in (whole, shards)
    ]


def peer_rows(conn: sqlite3.Connection, size: int) -> Iterator[Row]:
    shares = stored(conn, "odh64", np.uint16).astype(np.float32) / 0xFFFF
    looks = stored(conn, "look", np.int8)
    units = looks / np.linalg.norm(looks.astype(np.float32), axis=1, keepdims=True)
    # For shares that sum to 1, L1 distance is 2 - 2 * intersection, so the ranking is the same.
    cases = (
        (
            "odh64",
            shares,
            faiss.METRIC_L1,
            [(shares, "float[64] distance_metric=l1", "vec_f32")],
            "0.25",
            "0.04",
        ),
        (
            "look",
            units,
            faiss.METRIC_INNER_PRODUCT,
            [
                (units, f"float[{looks.shape[1]}] distance_metric=l2", "vec_f32"),
                (looks, f"int8[{looks.shape[1]}] distance_metric=cosine", "vec_int8"),
            ],
            "0.33",
            "0.05",
        ),
    )
    for method, vectors, metric, tables, *targets in cases:
        indexes, key = flat(vectors, metric), query_keys(1)[0]
        theirs = indexes[0](key)[0][0, 1:]
        scores = [hit["score"] for hit in similar(conn, method, key)]
        assert np.allclose(1 - theirs / 2 if method == "odh64" else theirs, scores, atol=1e-4)
        ours, whole, sharded, *vec = side_by_side(
            partial(similar, conn, method),
            *indexes,
            *(vec0(*table) for table in tables),
            inputs=query_keys(10),
        )
        work = f"Exact top 20 of {size:,} by `{method}`"
        yield row(work, ours, whole, "ms", "faiss `IndexFlat`", f"at most {targets[0]}")
        yield row(work, ours, sharded, "ms", "the same, sharded over the cores", "")
        yield row(work, ours, min(vec), "ms", "sqlite-vec `vec0`", f"at most {targets[1]}")


def limit_rows(conn: sqlite3.Connection, size: int) -> Iterator[Row]:
    """No scan of every vector can beat reading them."""
    parts = np.array_split(
        stored(conn, "look", np.int8).view(np.int64).ravel(), os.cpu_count() or 1
    )
    with ThreadPoolExecutor(len(parts)) as pool:
        times = side_by_side(
            partial(similar, conn, "look"),
            lambda _: list(pool.map(np.sum, parts)),
            inputs=query_keys(10),
        )
    yield row(f"Exact top 20 of {size:,} by `look`", *times, "ms", "only reading its bytes", "")


def own_rows(conn: sqlite3.Connection, size: int) -> Iterator[Row]:
    def by_color(key: int) -> None:
        conn.execute(
            "select cbir_by_color('images', ?, 20)", [COLORS[key % len(COLORS)]]
        ).fetchall()

    searches = {"`best`": partial(similar, conn, "best"), "color": by_color}
    for step in (2, 50):
        among = conn.execute(f"select json_group_array(id) from images where id % {step} = 0")
        name = f"`look`, among {100 // step}% of the rows"
        searches[name] = partial(
            lambda keys, key: similar(conn, "look", key, keys), among.fetchone()[0]
        )
    look, *times = side_by_side(
        partial(similar, conn, "look"), *searches.values(), inputs=query_keys(24)
    )
    for name, time in zip(searches, times, strict=True):
        yield row(f"Top 20 of {size:,} by {name}", time, look, "ms", "our `look`", "at most 3")


@contextmanager
def one_core() -> Iterator[None]:
    """Every thread of this process on one core. Linux only."""
    allowed = os.sched_getaffinity(0)

    def allow(cores: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
            os.sched_setaffinity(int(thread), cores)

    allow({min(allowed)})
    try:
        yield
    finally:
        allow(allowed)


def cascade_rows(conn: sqlite3.Connection) -> Iterator[Row]:
    keys, searches = query_keys(300), [partial(similar, conn, m) for m in ("cascade", "layer1")]
    found = [[{hit["id"] for hit in search(key)} for search in searches] for key in keys]
    recall = np.mean([len(ours & every) / len(every) for ours, every in found])
    work = f"`cascade` on {DIFFERENT:,} different pictures"
    yield f"{work}: share of `layer1`'s top 20", f"{recall:.3f}", "", "", "at least 0.95"
    times = side_by_side(*searches, inputs=keys[:100], rounds=3)
    yield row(work, *times, "ms", "exhaustive `layer1` on all cores", "at most 0.1")
    if hasattr(os, "sched_setaffinity"):
        with one_core():
            times = side_by_side(*searches, inputs=keys[:100], rounds=3)
        yield row(f"{work}, on one core", *times, "ms", "exhaustive `layer1`", "at most 0.1")


def scalar_rows(conn: sqlite3.Connection) -> Iterator[Row]:
    conn.create_function("does_nothing", 2, lambda a, b: None)
    for name, column, target in (
        ("hist_intersect", "odh64", 2.2),
        ("layer_distance", "layer1", 4),
        ("dominant_dist", "dominant", 4),
        ("color_share", "palette", 4),
        ("vector_similarity", "look", None),
    ):

        def scan(function: str, key: int, column: str = column) -> None:
            other = (
                "'teal'"
                if column == "palette"
                else f"(select {column} from images_cbir where id = {key})"
            )
            conn.execute(
                f"select sum({function}({column}, {other})) from images_cbir"
                f" where id <= {SCALAR_ROWS}"
            ).fetchall()

        times = side_by_side(
            partial(scan, name), partial(scan, "does_nothing"), inputs=query_keys(4), rounds=3
        )
        work = f"`{name}` over {SCALAR_ROWS:,} rows"
        yield row(work, *times, "ms", "an empty function", f"at most {target}" if target else "")


def load_rows(conn: sqlite3.Connection, size: int) -> Iterator[Row]:
    for name in ("odh64", "look", "layer1", "dominant"):

        def load(_: None, name: str = name) -> object:
            cache._slots.clear()
            return cache.column_index(
                conn, open_catalog(conn), name, plugins.methods()[name].measure
            )

        def fetch(_: None, name: str = name) -> object:
            return conn.execute(f"select {name} from images_cbir").fetchall()

        work = f"Loading `{name}` at {size:,}"
        yield row(
            work, *side_by_side(load, fetch, rounds=3), "ms", "fetching the column", "at most 1.5"
        )
        tracemalloc.start()
        load(None)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        allowed = (
            1.5 * conn.execute(f"select sum(length({name})) from images_cbir").fetchone()[0]
            + 16 * size
        )
        yield row(
            f"Memory of `{name}`",
            held / 1e6,
            allowed / 1e6,
            "MB",
            "1.5 times its bytes + 16 a row",
            "at most 1",
        )


def rows(catalogs: Catalogs, size: int) -> Iterator[Row]:
    conn = catalogs.connect(size)
    yield from peer_rows(conn, size)
    yield from limit_rows(conn, size)
    yield from own_rows(conn, size)
    yield from cascade_rows(catalogs.connect(DIFFERENT))
    yield from scalar_rows(conn)
    yield from load_rows(conn, size)
