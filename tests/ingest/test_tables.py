import pytest

from datasette_cbir.catalog.record import digest
from datasette_cbir.errors import CbirError
from tests.ingest.support import counts, picture, write


def fill(db, columns, *rows, options=""):
    db.rows(f"create table t ({columns}) {options}")
    for row in rows:
        db.rows(f"insert into t values ({', '.join('?' * len(row))})", *row)


def described(db):
    return dict(db.rows("select id, digest from t_cbir_files natural join t_cbir"))


@pytest.mark.parametrize(
    ("columns", "given", "stored"),
    [
        ("id integer primary key, image", [(-5,), (0,)], [-5, 0]),
        ("id text primary key, image", [("007",), ("a/b 'c'",)], ["007", "a/b 'c'"]),
        ("id primary key, image", [(7,), ("x",)], ["7", "x"]),
        ("id int primary key, image", [(7,), ("x",)], ["7", "x"]),
        ("id real primary key, image", [(1.5,), (2.0,)], ["1.5", "2.0"]),
        ("a, b, image, primary key (b, a)", [(1, "é"), (2, None)], ['["é",1]', "[null,2]"]),
        ("title, image", [("x",), ("y",)], [1, 2]),
    ],
)
def test_every_kind_of_key_works(db, columns, given, stored):
    fill(db, columns, *((*key, picture(n)) for n, key in enumerate(given)))
    before = db.rows("select * from sqlite_master where tbl_name = 't'"), db.rows("select * from t")
    assert counts(db.ingest_table()) == {"added": 2}
    assert described(db) == {key: digest(picture(n)) for n, key in enumerate(stored)}
    assert counts(db.ingest_table()) == {"unchanged": 2}
    assert db.rows("select * from sqlite_master where tbl_name = 't'") == before[0]
    assert db.rows("select * from t") == before[1]
    assert not db.rows("select * from sqlite_master where sql like '%references%'")


def test_names_may_hold_spaces_and_quotes(db):
    db.rows(
        """create table [my "odd" `t`.{x}] ([the 'key'] text primary key, [a "b"]) without rowid"""
    )
    db.rows("""insert into [my "odd" `t`.{x}] values ('k', ?)""", picture(1))
    report = db.ingest_table('MY "odd" `t`.{x}', 'A "b"', gps=True)
    assert (report.table, report.added) == ('my "odd" `t`.{x}', 1)


def test_empty_cells_and_rows_with_no_key_are_skipped(db):
    cells = [None, "", " \n", b"", picture(1)]
    fill(db, "id text primary key, image", *enumerate(cells), (None, picture(2)))
    report = db.ingest_table()
    assert counts(report) == {"added": 1} and "no key" in report.notes[0]


def test_changed_emptied_and_deleted_rows_are_followed(db):
    fill(db, "id text primary key, image", *((f"key-{n}", picture(n)) for n in range(5)))
    db.ingest_table()
    db.rows("update t set image = ? where id = 'key-0'", picture(9))
    db.rows("update t set image = null where id = 'key-1'")
    db.rows("update t set image = x'00' where id = 'key-2'")
    db.rows("delete from t where id = 'key-3'")
    assert counts(db.ingest_table()) == {"updated": 1, "unchanged": 1, "failed": 1, "pruned": 2}
    assert described(db) == {"key-0": digest(picture(9)), "key-4": digest(picture(4))}
    assert list(db.failures("t")) == ["key-2"]
    assert ("key-3",) not in db.rows("select id from t_cbir_changes")
    db.rows("delete from t where id = 'key-2'")
    assert counts(db.ingest_table()) == {"unchanged": 2}


def test_renumbered_rows_are_not_decoded_again(db, decoded):
    fill(db, "image", *((picture(n),) for n in range(4)))
    db.ingest_table()
    sql = "select thumbnail, odh64, color from t_cbir natural join t_cbir_thumbnails"
    sql += " natural join t_cbir_palette where id > ? order by id, rank"
    before = db.rows(sql, 1)
    db.rows("delete from t where rowid = 1")
    db.rows("update t set rowid = rowid - 1")
    assert counts(db.ingest_table()) == {"moved": 3}
    assert described(db) == {n: digest(picture(n)) for n in (1, 2, 3)}
    assert db.rows(sql, 0) == before and len(decoded) == 4


def test_files_are_followed_and_outlast_their_drive(db, photos, tmp_path, decoded):
    write(photos, {"a.png": 1, "b/c.png": 2})
    fill(db, "image", ("a.png",), (str(photos / "b/c.png"),))
    assert counts(db.ingest_table(root=photos)) == {"added": 2}
    assert db.values("select cell from t_cbir_files")[0] == digest("a.png")
    write(photos, {"a.png": 3, "b/c.png": 2})
    assert counts(db.ingest_table(root=photos)) == {"updated": 1, "unchanged": 1}
    photos.rename(tmp_path / "away")
    photos.mkdir()
    assert counts(db.ingest_table(root=photos)) == {"failed": 2}
    assert str(tmp_path) not in str(db.failures("t")) and len(described(db)) == 2
    (tmp_path / "away").replace(photos)
    assert counts(db.ingest_table(root=photos)) == {"unchanged": 2} and len(decoded) == 3


def test_paths_stay_under_the_root(db, photos, tmp_path, monkeypatch):
    secret = write(tmp_path, {"photos-2/s.png": 1, "photos/a.png": 2}) / "photos-2/s.png"
    (photos / "link.png").symlink_to(secret)
    fill(db, "image", ("../photos-2/s.png",), (str(secret),), ("link.png",), ("a.png",))
    monkeypatch.chdir(photos)
    assert counts(db.ingest_table()) == {"added": 1, "failed": 3}
    assert all("outside" in error for error in db.failures("t").values())


def test_no_cell_stops_the_run(db, photos):
    write(photos, {"a.png": 1})
    fill(db, "image", (5,), ("a\0b",), (".",), ("x" * 5000,), ("http://",), ("a.png",))
    db.rows("insert into t values (cast(x'ff41' as text))")
    assert counts(db.ingest_table(root=photos)) == {"added": 1, "failed": 6}


def test_a_missing_database_or_root_is_refused(db, photos):
    with pytest.raises(CbirError, match="no database"):
        db.ingest_table()
    with pytest.raises(CbirError, match="no folder"):
        db.ingest_table(root=photos)
