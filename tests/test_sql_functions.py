import gc
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlite_utils
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from datasette_cbir import register_functions, vector_blob
from datasette_cbir.sql_functions import NAMES
from tests.fuzz import call_everything
from tests.support import ROOT, png, similar, stripes, value

PAIRS = {
    "hist_intersect": ("odh64", 1),
    "hist_cosine": ("odh27", 1),
    "layer_distance": ("layer1", 0),
    "unmatched_share": ("layer1", 0),
    "vector_similarity": ("look", 1),
    "dominant_dist": ("dominant", 0),
    "average_dist": ("average", 0),
}


def cause(conn, sql, *parameters):
    with pytest.raises(sqlite3.OperationalError):
        conn.execute(sql, parameters).fetchall()
    return value(conn, "select cbir_last_error()")


def test_these_are_all_the_functions(connect):
    ours = connect().execute("select distinct name from pragma_function_list where not builtin")
    with closing(sqlite3.connect(":memory:")) as plain:
        others = plain.execute("select name from pragma_function_list").fetchall()
    assert {name for (name,) in set(ours) - set(others)} == set(NAMES)


@pytest.mark.parametrize("name", PAIRS)
def test_a_value_against_itself_gives_a_real_and_null_gives_null(conn, name):
    column, same = PAIRS[name]
    sql = f"select {name}({column}, {column}), {name}({column}, null), {name}(null, {column})"
    row = conn.execute(sql + " from images_cbir").fetchone()
    assert row == (same, None, None)
    assert isinstance(row[0], float)


@pytest.mark.parametrize(
    "call",
    [
        "cbir_similar(null, 1, 5)",
        "cbir_similar('images', null, 5)",
        "cbir_similar('images', 1, 5, 'look', null)",
        "cbir_by_color('images', null, 5)",
        "cbir_describe(null, 'look')",
        "cbir_inspect(null)",
        "color_share(null, 'red')",
        "color_match(null, 'red')",
        "cbir_last_error()",
    ],
)
def test_null_in_gives_null_out(conn, call):
    assert value(conn, f"select {call}") is None


def test_colors_may_be_written_in_any_way(conn):
    rows = conn.execute(
        "select dominant_dist(column1, 'White') from (values ('black'), ('#000'), ('fff'))"
    )
    assert [row[0] for row in rows] == pytest.approx([100, 100, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("hist_intersect(odh8, odh64)", "Cannot compare odh8 (version 1) with odh64"),
        ("hist_intersect(odh8, lbg8)", "Cannot compare odh8 (version 1) with lbg8"),
        ("hist_cosine(layer1, layer1)", "Expected a histogram blob, not layer1"),
        ("hist_intersect(substr(odh8, 1, 20), substr(odh8, 1, 20))", "its header says 24"),
        ("layer_distance(layer1, layer2)", "Cannot compare layer1"),
        ("layer_distance(layer1, substr(layer1, 1, length(layer1) - 4))", "its header says"),
        ("layer_distance(layer1, x'')", "not a feature blob"),
        ("vector_similarity(look, 'look')", "not text"),
        ("vector_similarity(7, look)", "not a number"),
        ("dominant_dist(dominant, '#12345g')", "'#12345g' is not a color"),
        ("average_dist(look, average)", "is not a color"),
        ("average_dist(123456, average)", "is not a color"),
        ("cbir_inspect(x'00010203040506070809')", "not a feature blob"),
        ("cbir_describe(look, 'look')", "cbir_describe:"),
        ("cbir_describe('/etc/passwd', 'look')", "as a BLOB"),
        ("cbir_describe(look, 'nothing')", "Unknown feature 'nothing'"),
        ("cbir_similar('nothing', 1, 5)", "No catalog"),
        ("cbir_similar('images', 999, 5)", "no described picture with the key '999'"),
        ("cbir_similar('images', 1.5, 5)", "no described picture"),
        ("cbir_similar('images', 1, -1)", "from 0 to 10,000"),
        ("cbir_similar('images', 1, 10001)", "from 0 to 10,000"),
        ("cbir_similar('images', 1, 'many')", "whole number"),
        ("cbir_similar('images', 1, 5, 'magic')", "Unknown method 'magic'"),
        ("cbir_similar('images', 1, 5, 'neural')", "--with neural"),
        ("cbir_similar('images', odh8, 5, 'odh64')", "ranks by odh64, not by odh8"),
        ("cbir_similar('images', palette, 5)", "No method ranks by palette"),
        ("cbir_similar('images', 1, 5, 'look', '{}')", "JSON array"),
        ("cbir_by_color('images', 'tael', 5)", "'tael' is not a color"),
    ],
)
def test_a_bad_argument_is_an_error_whose_cause_is_kept(conn, call, words):
    assert words in cause(conn, f"select {call} from images_cbir where id = 10")


def test_vectors_of_other_versions_and_models_are_not_compared(conn):
    plain = vector_blob("neural", [1, 2])
    for other in (
        vector_blob("neural", [1, 2], version=2),
        vector_blob("neural", [1, 2], model="m"),
    ):
        assert "Cannot compare" in cause(conn, "select vector_similarity(?, ?)", plain, other)


def test_describing_a_file_gives_what_ingest_stored(conn):
    stored = conn.execute(
        "select path, f.* from images join images_cbir f using (id) where id = 30"
    )
    path, _, *values = stored.fetchone()
    data = (ROOT / "demo_db" / "pictures" / path).read_bytes()
    columns = [column[0] for column in stored.description[2:]]
    assert [value(conn, "select cbir_describe(?, ?)", data, c) for c in columns] == values


def test_a_picture_with_nothing_visible_has_no_values_and_no_matches(conn):
    empty = png(Image.new("RGBA", (8, 8)))
    assert value(conn, "select cbir_describe(?, 'layer1')", empty) is None
    assert similar(conn, "images", empty, 5) == []


def test_inspect_gives_the_kind_and_the_contents(conn):
    picture = png(stripes(("white", 75), ("black", 25)))

    def inspect(column):
        return json.loads(value(conn, "select cbir_inspect(cbir_describe(?, ?))", picture, column))

    assert inspect("odh8")["shares"] == pytest.approx([0.25, 0, 0, 0, 0, 0, 0, 0.75], abs=1e-4)
    clusters = inspect("layer2")["clusters"]
    assert [(c["color"], c["share"]) for c in clusters] == [("#ffffff", 0.75), ("#000000", 0.25)]
    assert [inspect(c)["kind"] for c in ("look", "palette")] == ["look", "palette"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_damaged_blobs_give_a_known_error_or_a_number_in_range(conn, data):
    row = conn.execute("select odh8, layer1, layer3, look, palette, fingerprint from images_cbir")
    whole = data.draw(st.sampled_from(row.fetchone()))
    blob = bytearray(whole[: data.draw(st.just(len(whole)) | st.integers(1, len(whole)))])
    for _ in range(data.draw(st.integers(0, 3))):
        blob[data.draw(st.integers(0, len(blob) - 1))] = data.draw(st.integers(0, 255))
    if len(blob) >= 8 and data.draw(st.booleans()):
        blob[6:8] = (len(blob) - 8).to_bytes(2, "little")
    call_everything(conn, bytes(blob), whole)


def test_sqlite_utils_has_the_functions(demo_db):
    sql = "select hist_intersect(odh8, odh8) as same from images_cbir limit 1"
    command = [sys.executable, "-m", "sqlite_utils", "query", demo_db, sql]
    assert json.loads(subprocess.check_output(command)) == [{"same": 1.0}]


def test_sqlite_utils_keeps_the_functions_that_a_connection_already_has(conn):
    cause(conn, "select cbir_inspect(1)")
    assert sqlite_utils.Database(conn).execute("select cbir_last_error()").fetchone()[0]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_connection_lets_go_of_its_file(own_db, connect):
    dropped = sqlite3.connect(own_db)
    register_functions(dropped)
    dropped.execute("begin exclusive")
    del dropped
    gc.collect()
    assert value(connect(own_db), "select count(*) from images") == 108


def test_nothing_heavy_is_imported_without_a_catalog(tmp_path):
    sqlite_utils.Database(tmp_path / "plain.db")["notes"].insert({"text": "#ff0000"})
    script = (
        "import sys; from datasette.cli import cli;"
        "cli(['plain.db', '--get', '/plain/notes'], standalone_mode=False)"
    )
    check = "import atexit, sys; atexit.register(lambda: print(sorted(sys.modules)));"
    output = subprocess.check_output(
        [sys.executable, "-c", check + script], cwd=tmp_path, text=True
    )
    modules = output.splitlines()[-1]
    assert "'datasette_cbir'" in modules
    assert "'numba'" not in modules and "'PIL'" not in modules
