import json
import re

import numpy as np
import pytest

from datasette_cbir import plugins
from datasette_cbir.evaluate.metrics import quality
from tests.support import similar


def test_figures_worked_out_on_paper():
    found = quality(np.array([1, 0, 1] + [0] * 26 + [1], bool), total=4)
    assert found.as_dict() == pytest.approx(
        {
            "precision_at_20": 2 / 20,
            "recall_at_20": 2 / 4,
            "map": (1 + 2 / 3 + 3 / 30) / 4,
            "paper_map_at_20": (1 + 1 + 3 / 4) / 3,
        }
    )
    assert found.precision_by_recall[[0, 5, 10, 15, 20]] == pytest.approx([1, 1, 2 / 3, 0.1, 0])


def test_finding_nothing_but_the_query_scores_one_on_the_papers_figure():
    assert quality(np.zeros(50, bool), total=5).figures.tolist() == [0, 0, 0, 1]


def test_every_method_is_measured_and_agrees_with_sql(cbir, demo_db, conn):
    found = json.loads(cbir("evaluate", demo_db, "--label", "folder", "--json").stdout)
    assert set(found) == set(plugins.methods()) - {"neural"}
    folders = dict(conn.execute("select id, folder from images"))
    precisions = {
        key: np.mean(
            [folders[hit] == folder for hit, _ in similar(conn, "images", key, 20, "look")]
        )
        for key, folder in folders.items()
    }
    assert found["look"]["precision_at_20"] == pytest.approx(np.mean(list(precisions.values())))
    floral = [precisions[key] for key in folders if folders[key] == "floral"]
    assert found["look"]["classes"]["floral"]["precision_at_20"] == pytest.approx(np.mean(floral))


def test_ties_do_not_favor_the_first_class(cbir, own_db, connect):
    with connect(own_db) as conn:
        conn.execute("update images_cbir set color_width = 1")
        conn.execute("update images set folder = id > 54")
    result = cbir("evaluate", own_db, "--label", "folder", "--by", "color_width", "--json")
    for figures in json.loads(result.stdout)["color_width"]["classes"].values():
        assert figures["precision_at_20"] == pytest.approx(0.5, abs=0.06)


def test_a_sample_of_queries_is_seeded_and_declared(cbir, demo_db):
    runs = [
        cbir("evaluate", demo_db, "--label", "folder", "--by", "odh8", "--queries", 9) for _ in "12"
    ]
    assert runs[0].stdout == runs[1].stdout
    assert "a seeded sample of 9" in runs[0].stderr


def test_the_report_needs_no_other_file_and_keeps_labels_as_text(cbir, own_db, connect, tmp_path):
    with connect(own_db) as conn:
        conn.execute("update images set folder = '<b>' || folder")
    report = tmp_path / "report.html"
    cbir(
        "evaluate", own_db, "--label", "folder", "--by", "best", "--by", "odh8", "--report", report
    )
    html = report.read_text()
    assert html.count("<polyline") == 4 and "stroke-dasharray" not in html
    assert "&lt;b&gt;floral" in html and "<b>" not in html
    assert not re.search(r"src=|href=|url\(", html)
