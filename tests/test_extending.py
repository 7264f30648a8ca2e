"""The example in docs/extending.md, installed as it is written there."""

import json
import os
import subprocess
import sys

from tests.support import GALLERY, PHOTO, code_blocks, pairs


def test_the_example_shows_in_ingest_sql_search_the_page_and_evaluate(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "cbir_hues.py").write_text(code_blocks("docs/extending.md", "python")[0])
    (project / "pyproject.toml").write_text(code_blocks("docs/extending.md", "toml")[0])

    def run(*arguments):
        command = [sys.executable, "-m", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    folders = [PHOTO.parent, PHOTO.parent.with_name("floral")]
    run("datasette", "cbir", "ingest", "demo.db", *folders)
    run("pip", "install", "--quiet", "--no-build-isolation", "--target", "site", project)
    assert "12 updated" in run("datasette", "cbir", "ingest", "demo.db", *folders)

    sql = (
        "select f.id, hist_intersect(f.hues, q.hues) as score from images_cbir f, images_cbir q"
        " where q.id = 1 and f.id != 1 order by score desc"
    )
    expected = pairs(json.loads(run("sqlite_utils", "query", "demo.db", sql)))
    assert len(expected) == 11 and expected[0][1] > expected[-1][1]
    found = run("datasette", "cbir", "search", "demo.db", "--id", 1, "--by", "hues", "--json")
    assert pairs(json.loads(found)) == expected
    page = run("datasette", "demo.db", "--get", f"{GALLERY}/similar/1?_by=hues")
    assert "selected>hues: twelve hues" in page and f"{expected[0][1]:.3f}" in page
    figures = json.loads(
        run("datasette", "cbir", "evaluate", "demo.db", "--label", "source", "--json")
    )
    assert 0 < figures["hues"]["map"] <= 1
