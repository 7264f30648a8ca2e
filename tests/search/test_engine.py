import json
import shutil
import sqlite3

import pytest

from datasette_cbir import plugins
from datasette_cbir.catalog import changes
from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.features.histograms import HIST_INTERSECT
from datasette_cbir.search import cache
from tests.support import ROOT, pairs, similar, value

PLAIN = [m for m in plugins.methods().values() if m.rank is None and m.name != "neural"]
EVERY = [name for name in plugins.methods() if name != "neural"]


def by_scalar(conn, method, key, k, where="1"):
    score = method.measure.sql.format(a=f"f.{method.column}", b=f"q.{method.column}")
    return conn.execute(
        f"select f.id, {score} as score from images_cbir f, images_cbir q"
        f" where q.id = ? and f.id != q.id and score is not null and {where}"
        f" order by score {'desc' * method.measure.higher_is_better}, f.id limit ?",
        [key, k],
    ).fetchall()


@pytest.mark.parametrize("method", PLAIN, ids=lambda method: method.name)
def test_the_index_gives_exactly_the_rows_and_scores_of_the_scalar_function(conn, method):
    for key, k in ((1, 5), (31, 20), (77, 500)):
        assert similar(conn, "images", key, k, method.name) == by_scalar(conn, method, key, k)
    for step in (2, 40):
        among = value(conn, f"select json_group_array(id) from images where id % {step} = 0")
        expected = by_scalar(conn, method, 40, 10, f"f.id % {step} = 0")
        assert similar(conn, "images", 40, 10, method.name, among) == expected


@pytest.mark.parametrize("spec", ["teal", "navy:0.3,gold,tolerance=35,backdrop=ignore"])
def test_color_search_gives_the_rows_of_the_scalar_function(conn, spec):
    sql = "select id, color_match(palette, ?) from images_cbir where id > 9 order by 2 desc, 1"
    among = json.dumps(list(range(10, 200)))
    found = json.loads(value(conn, "select cbir_by_color('images', ?, 30, ?)", spec, among))
    assert pairs(found) == conn.execute(sql, [spec]).fetchmany(30)


@pytest.mark.parametrize("name", EVERY)
def test_a_filtered_search_fills_its_page_and_an_empty_filter_finds_nothing(conn, name):
    found = similar(conn, "images", 1, 3, name, "[1, 50, 60, 70, 80, 999]")
    assert len(found) == 3 and {key for key, _ in found} < {50, 60, 70, 80}
    assert similar(conn, "images", 1, 3, name, "[]") == similar(conn, "images", 1, 0, name) == []


def test_a_query_may_be_a_key_as_text_a_picture_or_a_feature_blob(conn):
    path, blob = conn.execute(
        "select path, layer2 from images join images_cbir using (id) where id = 12"
    ).fetchone()
    picture = (ROOT / "demo_db" / "pictures" / path).read_bytes()
    by_key = similar(conn, "images", "12", "4", "layer2")
    assert similar(conn, "images", blob, 5) == [(12, 0), *by_key]
    assert similar(conn, "main.images", picture, 5, "layer2") == [(12, 0), *by_key]
    assert similar(conn, "images", picture, 1)[0][0] == 12


def test_an_attached_catalog_is_named_with_its_schema(conn, connect, demo_db):
    other = connect()
    other.execute("attach ? as 'old photos'", [str(demo_db)])
    assert similar(other, "old photos.images", 3, 5) == similar(conn, "images", 3, 5)


def test_a_catalog_in_memory_is_searched(conn, connect):
    conn.backup(copy := connect())
    assert similar(copy, "images", 3, 5) == similar(conn, "images", 3, 5)


def test_only_the_chunks_with_changed_rows_are_read_again(own_db, connect, monkeypatch):
    monkeypatch.setattr(cache, "CHUNK_ROWS", 16)
    reader, writer, method = connect(own_db), connect(own_db), plugins.methods()["odh64"]

    def blocks():
        index = cache.column_index(reader, open_catalog(reader), "odh64", HIST_INTERSECT)
        return [chunk.block for chunk in index.chunks]

    before = blocks()
    with writer:
        writer.execute(
            "update images_cbir set odh64 = (select odh64 from images_cbir where id = 1)"
            " where id = 20"
        )
        writer.execute("update images_cbir set odh64 = null where id = 21")
        writer.execute("delete from images_cbir where id = 32")
        writer.execute("insert into images (id, source, path, folder) values (500, '', '', '')")
        writer.execute(
            "insert into images_cbir (id, odh64) select 500, odh64 from images_cbir where id = 1"
        )
    assert similar(reader, "images", 1, 200, "odh64") == by_scalar(reader, method, 1, 200)
    assert similar(reader, "images", 1, 2, "odh64") == [(20, 1), (500, 1)]
    assert [old is new for old, new in zip(before, blocks(), strict=True)].count(False) == 2


def test_more_changes_than_the_log_keeps_are_noticed(own_db, connect):
    conn = connect(own_db)
    similar(conn, "images", 1, 1, "color_width")
    with conn:
        conn.execute("update images_cbir set color_width = 200 where id in (1, 50)")
        for _ in range(changes.KEPT_CHANGES):
            conn.execute("update images_cbir set color_width = 7 where id = 2")
    assert similar(conn, "images", 1, 1, "color_width") == [(50, 0)]
    assert value(conn, "select count(*) from images_cbir_changes") == changes.KEPT_CHANGES


def test_a_change_that_is_rolled_back_is_forgotten(own_db, connect):
    conn = connect(own_db)
    for twin in (50, 60):
        conn.execute("update images_cbir set color_width = 200 where id in (1, ?)", [twin])
        assert similar(conn, "images", 1, 1, "color_width") == [(twin, 0)]
        conn.rollback()


def test_a_file_that_is_replaced_by_an_older_copy_is_noticed(own_db, demo_db, connect):
    with connect(own_db) as conn:
        before = similar(conn, "images", 1, 3, "look")
        conn.execute("delete from images_cbir where id = ?", [before[0][0]])
    assert similar(conn, "images", 1, 3, "look") != before
    conn.close()
    shutil.copy(demo_db, own_db)
    assert similar(connect(own_db), "images", 1, 3, "look") == before


def test_rows_deleted_from_the_described_table_make_room_for_others(own_db, connect):
    conn = connect(own_db)
    before = similar(conn, "images", 1, 30, "look")
    conn.executemany("delete from images where id = ?", [[key] for key, _ in before[:25]])
    assert similar(conn, "images", 1, 5, "look") == before[25:]


@pytest.mark.parametrize("damage", ["x'00'", "'text'", "odh8", "substr(odh64, 1, 100)"])
def test_a_damaged_stored_value_is_an_error_and_never_a_score(own_db, connect, damage):
    conn = connect(own_db)
    conn.execute(f"update images_cbir set odh64 = {damage}, layer1 = {damage} where id = 9")
    for method in ("odh64", "layer1"):
        with pytest.raises(sqlite3.OperationalError):
            similar(conn, "images", 1, 5, method)
        assert "failed" not in value(conn, "select cbir_last_error()")


def test_a_newer_format_is_refused(own_db, connect):
    conn = connect(own_db)
    conn.execute("update images_cbir_info set value = '2' where key = 'format'")
    with pytest.raises(sqlite3.OperationalError):
        similar(conn, "images", 1, 5)
    assert "upgrade datasette-cbir" in value(conn, "select cbir_last_error()")
