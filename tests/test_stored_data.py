"""`fixtures/format1.db` is never written again: every version must open it and agree with it.

It has four of the demo's pictures as PNG, once in a folder and once as the BLOBs of `objects`.
"""

import json
import shutil

import numpy as np
import pytest

from datasette_cbir import plugins
from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.features.blobs import HEADER_BYTES
from datasette_cbir.features.fingerprint import GRAIN_START
from datasette_cbir.ingest import ingest, ingest_table
from tests.support import ROOT, similar, value

COLUMNS = [column for f in plugins.features().values() if f.describe for column in f.columns]


@pytest.fixture
def format1(tmp_path):
    return shutil.copy(ROOT / "tests" / "fixtures" / "format1.db", tmp_path)


@pytest.mark.parametrize("column", COLUMNS)
def test_feature_values_have_not_changed(format1, connect, column):
    sql = (
        f"select {column}, cbir_describe(picture, '{column}')"
        " from objects join objects_cbir on id = json_array(title, part)"
    )
    rows = connect(format1).execute(sql).fetchall()
    assert len(rows) == 4
    for golden, now in rows:
        if column in ("look", "fingerprint"):  # Sums of floats, which processors round apart.
            assert now[:HEADER_BYTES] == golden[:HEADER_BYTES]
            old, new = (np.frombuffer(b, np.uint8)[HEADER_BYTES:] for b in (golden, now))
            assert np.abs((new - old)[:GRAIN_START].view(np.int8)).max() <= 1
            assert np.unpackbits((new ^ old)[GRAIN_START:]).sum() <= 2
        else:
            assert now == golden


def test_a_catalog_of_format_1_is_searched(format1, connect, cbir):
    conn = connect(format1)
    picture = value(conn, "select picture from objects where title like 'floral/%'")
    for method in ("best", "look", "cascade", "layer1", "odh64", "dominant"):
        assert similar(conn, "images", picture, 1, method)[0][0] == 2
        assert json.loads(similar(conn, "objects", picture, 1, method)[0][0])[0].startswith(
            "floral"
        )
    assert cbir("duplicates", format1, "--json").stdout.strip() == "[]"
    assert value(conn, "select path from images_cbir_failures") == "empty.jpg"


def test_a_catalog_of_format_1_is_brought_up_to_date_whole(format1, connect, tmp_path):
    conn = connect(format1)
    before = conn.execute("select * from images natural join images_cbir").fetchall()
    assert ingest_table(format1, "objects", "picture", workers=1).unchanged == 4
    assert "lbg" in open_catalog(conn, "objects").features
    assert ingest(format1, [ROOT / "demo_db" / "pictures" / "everyday"], workers=1).added == 2
    assert conn.execute("select * from images natural join images_cbir").fetchall()[:4] == before
