import json

import pytest
from PIL import Image

from datasette_cbir.ingest import ingest
from tests.support import PHOTO, pairs, similar, value


@pytest.mark.parametrize("method", ["best", "cascade", "odh64", "dominant"])
def test_search_gives_the_rows_of_cbir_similar(cbir, demo_db, conn, method):
    result = cbir("search", demo_db, "--id", 31, "--by", method, "-n", 7, "--json")
    assert pairs(json.loads(result.stdout)) == similar(conn, "images", 31, 7, method)


def test_search_by_a_file_lists_that_picture_first(cbir, demo_db):
    assert "everyday/coffee.jpg" in cbir("search", demo_db, PHOTO).stdout.splitlines()[2]


def test_search_by_color_takes_options_and_a_filter(cbir, demo_db, conn):
    options = ["--tolerance", 30, "--ignore-backdrop", "--where", "folder like 'f%' -- flowers"]
    result = cbir("search", demo_db, "--color", "brown", *options, "--json")
    sql = (
        "select cbir_by_color('images', 'brown,tolerance=30,backdrop=ignore', 20,"
        " (select json_group_array(id) from images where folder = 'floral'))"
    )
    assert pairs(json.loads(result.stdout)) == pairs(json.loads(value(conn, sql)))


def test_duplicates_lists_the_largest_copy_first(cbir, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    with Image.open(PHOTO) as photo:
        photo.reduce(2).save(folder / "a\x1b[2J.jpg")
        photo.save(folder / "b.jpg")
        photo.rotate(90).save(folder / "c.jpg")
    ingest(database := tmp_path / "photos.db", [folder], workers=1)
    assert [
        group["ids"] for group in json.loads(cbir("duplicates", database, "--json").stdout)
    ] == [[2, 1]]
    assert "photos/a?[2J.jpg" in cbir("duplicates", database).stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("search missing.db --id 1", "does not exist"),
        ("search PHOTO --id 1", "not a database"),
        ("search DB", "Give one of"),
        ("search DB --id 1 --color red", "Give one of"),
        ("search DB --id 999", "no described picture"),
        ("search DB --id 1 --by magic", "Unknown method"),
        ("search DB --id 1 -n -1", "not in the range"),
        ("search DB --id 1 --table other", "No catalog"),
        ("search DB --id 1 --where kind=1", "no such column"),
        ("search DB --id 1 --where dominant_dist(path,'red')", "is not a color"),
        ("search DB --color tael", "is not a color"),
        ("search DB --text bus", "--with neural"),
        ("search DB DB", "picture"),
        ("evaluate DB --label kind", "no column 'kind'"),
        ("evaluate DB --label path", "nothing to find"),
        ("evaluate DB --label folder --report DB", "would destroy the input"),
        ("reduce PHOTO out.png --by look", "choose from odh8"),
        ("reduce PHOTO out.doc --by odh8", "must end in"),
        ("reduce PHOTO no/out.png --by odh8", "No such file"),
        ("reduce PHOTO PHOTO --by odh8", "would destroy the input"),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(cbir, own_db, monkeypatch, arguments, words):
    monkeypatch.chdir(own_db.parent)
    (photo := own_db.with_name("photo.jpg")).write_bytes(PHOTO.read_bytes())
    result = cbir(*({"DB": own_db, "PHOTO": photo}.get(word, word) for word in arguments.split()))
    assert isinstance(result.exception, SystemExit) and result.exit_code != 0
    assert words in result.stderr and result.stderr.count("\n") == 1
    assert sorted(path.name for path in own_db.parent.iterdir()) == ["demo.db", "photo.jpg"]
