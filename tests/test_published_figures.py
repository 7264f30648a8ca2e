"""The figures that the papers and our docs give, on the labeled photo sets."""

import json

import numpy as np
import pytest
from PIL import Image

from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.evaluate import evaluate
from datasette_cbir.ingest import ingest
from datasette_cbir.reduce import reduce_colors
from tests.support import similar, value

# Tables III and IV of the entropy paper: the averages by intersection and by cosine.
PAPER = {
    "odh8": (0.73, 0.72),
    "odh27": (0.76, 0.76),
    "odh64": (0.79, 0.78),
    "lbg8": (0.62, 0.62),
    "lbg27": (0.63, 0.63),
    "lbg64": (0.65, 0.64),
}


@pytest.fixture(scope="module")
def catalogs(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labeled")
    for name, optional in (("corel1k", ["lbg"]), ("grocery", [])):
        assert ingest(folder / name, [test_data / name], with_features=optional).failed == 0
    return folder


def figures(conn, method):
    return evaluate(conn, open_catalog(conn), "folder", [method]).as_dict()[method]


@pytest.mark.parametrize("column", PAPER)
def test_the_entropy_papers_tables_are_reproduced(catalogs, connect, column):
    conn = connect(catalogs / "corel1k")
    found = [figures(conn, method)["paper_map_at_20"] for method in (column, f"{column}-cosine")]
    assert found == pytest.approx(PAPER[column], abs=0.025 if "odh" in column else 0.05)


def test_the_psnr_of_peppers_is_the_papers(test_data):
    with Image.open(test_data / "peppers.png") as peppers:
        found = [reduce_colors(peppers, method).mean_psnr for method in ("odh8", "odh27", "odh64")]
    assert found == pytest.approx([20.541, 24.998, 26.900], abs=0.3)


@pytest.mark.parametrize(
    ("order", "least"),
    [
        ("hist_intersect(f.odh64, q.odh64) desc", 0.51),
        ("layer_distance(f.layer1, q.layer1)", 0.58),
        ("dominant_dist(f.dominant, q.dominant)", 0.40),
    ],
)
def test_plain_sql_finds_pictures_of_the_same_kind(catalogs, connect, order, least):
    conn = connect(catalogs / "corel1k")
    folders = dict(conn.execute("select id, folder from images"))
    sql = (
        "select f.id from images_cbir q, images_cbir f"
        f" where q.id = ? and f.id != q.id order by {order} limit 20"
    )
    hits = [folders[hit] == folders[key] for key in folders for (hit,) in conn.execute(sql, [key])]
    assert np.mean(hits) >= least


def test_the_layers_are_about_as_small_as_the_papers(catalogs, connect):
    sql = "select avg(length(layer1) + length(layer2) + length(layer3) - 3 * 8) from images_cbir"
    assert 100 < value(connect(catalogs / "corel1k"), sql) <= 135


@pytest.mark.parametrize("name", ["corel1k", "grocery"])
def test_the_cascade_finds_what_the_exhaustive_scan_finds(catalogs, connect, name):
    conn = connect(catalogs / name)
    found = [
        len(
            set(similar(conn, "images", key, 20, "cascade"))
            & set(similar(conn, "images", key, 20, "layer1"))
        )
        for key in json.loads(value(conn, "select json_group_array(id) from images"))
    ]
    assert np.mean(found) / 20 >= 0.95
