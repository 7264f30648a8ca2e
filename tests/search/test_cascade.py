import pytest

from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.catalog.rows import Filter, filtered_keys
from datasette_cbir.search.as_sql import as_sql
from datasette_cbir.search.engine import search
from datasette_cbir.search.queries import ByRow
from tests.support import pairs, similar

TIGHT = {
    "average": 35,
    "dominant": 50,
    "color_width": 14,
    "unmatched": 0.4,
    "layer3": 0.3,
    "layer2": 0.25,
}


def cascade(conn, key, k=10, among=None, **options):
    return search(conn, open_catalog(conn), ByRow(key), "cascade", k, among, options)


def test_each_stage_keeps_what_its_limit_allows(conn):
    stages = cascade(conn, 31, **TIGHT).ranking.stages
    conditions = [
        "1",
        "average_dist(f.average, q.average) <= 35",
        "dominant_dist(f.dominant, q.dominant) <= 50",
        "abs(f.color_width - q.color_width) <= 14",
        "unmatched_share(f.layer1, q.layer1) <= 0.4",
        "layer_distance(f.layer3, q.layer3) <= 0.3",
        "layer_distance(f.layer2, q.layer2) <= 0.25",
    ]
    for n in range(7):
        sql = (
            "select count(*) from images_cbir f, images_cbir q where q.id = 31 and f.id != 31 and "
        )
        assert stages[n].kept == conn.execute(sql + " and ".join(conditions[: n + 1])).fetchone()[0]
    assert stages[0].kept > stages[3].kept > stages[6].kept > 0


def test_cheap_features_prune_only_where_the_query_has_them_prominently(conn):
    def limits(sql):
        key = conn.execute(f"select id from images_cbir order by {sql}").fetchone()[0]
        return {stage.name: stage.limit for stage in cascade(conn, key, k=1).ranking.stages}

    assert limits("dominant_share desc")["dominant"] is not None
    assert limits("dominant_share")["dominant"] is None
    assert limits("color_width desc")["color_width"] is not None
    assert limits("abs(color_width - 10)")["color_width"] is None


@pytest.mark.parametrize("options", [{}, TIGHT, {"average": 0}, {"layer3": 0}])
@pytest.mark.parametrize("filter", [None, Filter("width > :least", {"least": 1000})])
def test_the_cascade_as_plain_sql_gives_the_same_rows(conn, options, filter):
    catalog = open_catalog(conn)
    for key in range(1, 108, 13):
        matches = cascade(conn, key, among=filtered_keys(conn, catalog, filter), **options)
        statement = as_sql(catalog, ByRow(key), matches, 10, filter, 108, None)
        assert "cbir_similar" not in statement.sql
        rows = conn.execute(statement.sql, statement.parameters)
        assert [row[:2] for row in rows] == pairs(matches.rows())


def test_a_layer_blob_is_enough_for_a_query(conn):
    blob = conn.execute("select layer1 from images_cbir where id = 31").fetchone()[0]
    assert similar(conn, "images", blob, 5, "cascade") == similar(conn, "images", blob, 5, "layer1")


def test_a_row_that_lacks_a_cheap_feature_does_not_shift_the_others(own_db, connect):
    conn = connect(own_db)
    before = cascade(conn, 31, **TIGHT).rows()
    conn.execute("update images_cbir set average = null, layer3 = null where id = 1")
    assert cascade(conn, 31, **TIGHT).rows() == before
