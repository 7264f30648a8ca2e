import pytest
from click.testing import CliRunner

from datasette_cbir.cli.ingest import ingest
from tests.ingest.support import picture, write


def test_the_command_says_what_it_did_and_how_to_look(photos, tmp_path, monkeypatch):
    write(photos, {"a.png": 1, "bad\n.jpg": b""})
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(ingest, ["my photos.db", "photos", "--workers", "1"])
    assert result.exit_code == 0 and "Describing" in result.stderr
    assert result.stdout.splitlines() == [
        "Pictures: 1 added, 1 failed.",
        "  bad?.jpg: The file is empty",
        "The table images_cbir_failures lists every failure.",
        "To look at them, run: datasette 'my photos.db'",
        "and open http://127.0.0.1:8001/-/cbir/my+photos/images",
    ]


def test_the_command_updates_a_table(db):
    db.rows("create table t as select ? as image", picture(1))
    db.ingest_table()
    result = CliRunner().invoke(ingest, [str(db.path), "--table", "t", "--column", "image"])
    assert "1 unchanged" in result.stdout and "/-/cbir/photos/t" in result.stdout


@pytest.mark.parametrize(
    "arguments", [["--column", "c"], [".", "--table", "t", "--column", "c"], [".", "--root", "."]]
)
def test_options_that_do_not_go_together_are_refused(db, arguments):
    result = CliRunner().invoke(ingest, [str(db.path), *arguments])
    assert result.exit_code == 1 and "needs --table" in result.stderr and not db.path.exists()
