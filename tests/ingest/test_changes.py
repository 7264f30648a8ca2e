"""A library that changes."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from datasette_cbir.catalog.changes import changed_since, current_mark
from datasette_cbir.catalog.names import Tables
from datasette_cbir.errors import CbirError
from tests.ingest.support import counts, picture, write

FILES = {"a.png": 1, "trip/b.png": 2, "trip/day/c.png": 3}


def rename(folder, *pairs):
    for old, new in pairs:
        (folder / new).parent.mkdir(parents=True, exist_ok=True)
        (folder / old).rename(folder / new)


def test_renamed_files_and_folders_keep_their_ids_undecoded(db, photos, decoded):
    db.ingest(write(photos, FILES))
    rename(photos, ("a.png", "new/z.png"), ("trip", "2020"))
    assert counts(db.ingest(photos, prune=True)) == {"moved": 3}
    assert db.rows("select id, path, folder from images") == [
        (1, "new/z.png", "new"),
        (2, "2020/b.png", "2020"),
        (3, "2020/day/c.png", "2020/day"),
    ]
    assert len(decoded) == 3


def test_ids_follow_pictures_that_take_each_others_names(db, photos, decoded):
    db.ingest(write(photos, {"1.png": 1, "2.png": 2, "3.png": 3}))
    rename(photos, ("1.png", "x"), ("2.png", "1.png"), ("x", "2.png"), ("3.png", "4.png"))
    assert counts(db.ingest(write(photos, {"3.png": 9}))) == {"moved": 3, "added": 1}
    assert db.values("select path from images order by id") == ["2.png", "1.png", "4.png", "3.png"]
    assert len(decoded) == 4


def test_a_file_moved_over_another_loses_no_row(db, photos):
    db.ingest(write(photos, {"1.png": 1, "2.png": 2, "3.png": 3}))
    rename(photos, ("2.png", "3.png"), ("1.png", "2.png"))
    assert counts(db.ingest(photos)) == {"updated": 2, "missing": 1}
    assert db.values("select path from images order by id") == ["1.png", "2.png", "3.png"]


def test_identical_files_keep_their_own_ids_and_a_copy_gets_a_new_one(db, photos):
    db.ingest(write(photos, {"old/a.png": 1, "old/b.png": 1, "stays.png": 2}))
    rename(photos, ("old/a.png", "z/a.png"), ("old/b.png", "y/b.png"))
    db.ingest(write(photos, {"copy.png": 2}))
    paths = db.values("select path from images order by id")
    assert paths == ["z/a.png", "y/b.png", "stays.png", "copy.png"]


def test_a_move_is_followed_when_only_its_destination_is_given(db, photos):
    db.ingest(write(photos, FILES))
    rename(photos, ("a.png", "trip/a.png"))
    assert counts(db.ingest(photos / "trip")) == {"moved": 1, "unchanged": 2}


@pytest.mark.parametrize("together", [True, False])
def test_a_file_keeps_its_id_in_another_source(db, photos, tmp_path, together):
    other = write(tmp_path / "other", {"x.png": 7})
    db.ingest(write(photos, FILES), other)
    before = db.ids()
    rename(tmp_path, ("photos/a.png", "other/a.png"))
    for paths in [(photos, other)] if together else [(photos,), (other,)]:
        db.ingest(*paths)
    assert db.ids()["other/a.png"] == before["photos/a.png"] and len(db.ids()) == 4


@pytest.mark.parametrize(
    ("new", "given", "prefix"),
    [
        ("drive/photos", "drive/photos", "photos"),
        ("renamed", "renamed", "renamed"),
        ("renamed", "renamed/trip", "renamed"),
        ("drive/all/renamed", "drive", "drive/all/renamed"),
    ],
)
def test_a_source_that_moved_is_known_by_its_contents(db, photos, decoded, new, given, prefix):
    db.ingest(write(photos, FILES))
    shutil.copytree(photos, photos.parent / new, copy_function=shutil.copy)
    shutil.rmtree(photos)
    assert set(counts(db.ingest(photos.parent / given))) == {"moved"}
    assert db.ids() == {f"{prefix}/{path}": key for path, key in FILES.items()}
    assert len(decoded) == 3 and len(db.rows("select * from images_cbir_sources")) == 1


def test_a_source_that_left_a_link_behind_has_moved(db, photos, tmp_path):
    db.ingest(write(photos, FILES))
    photos.rename(tmp_path / "new")
    photos.symlink_to(tmp_path / "new")
    assert counts(db.ingest(photos)) == {"moved": 3}


def test_a_copy_beside_its_original_is_another_source(db, photos, tmp_path):
    db.ingest(write(photos, FILES))
    assert counts(db.ingest(shutil.copytree(photos, tmp_path / "copy"))) == {"added": 3}


def test_the_run_that_finds_a_source_elsewhere_prunes_nothing(db, photos, tmp_path):
    db.ingest(write(photos, FILES))
    (photos / "a.png").unlink()
    moved = photos.rename(tmp_path / "moved")
    assert counts(db.ingest(moved, prune=True)) == {"moved": 2, "missing": 1}
    assert counts(db.ingest(moved, prune=True)) == {"unchanged": 2, "pruned": 1}


def test_two_cameras_stay_apart(db, tmp_path):
    for n, camera in enumerate("ab"):
        files = {f"{i}.bmp": picture(10 * n + i, "BMP") for i in range(2)}
        db.ingest(write(tmp_path / camera / "DCIM", files), prune=True)
    assert db.ids() == {"DCIM/0.bmp": 1, "DCIM/1.bmp": 2, "DCIM-2/0.bmp": 3, "DCIM-2/1.bmp": 4}
    assert counts(db.ingest(tmp_path / "a/DCIM", prune=True)) == {"unchanged": 2}


def test_a_subfolder_adds_no_copy_and_prunes_only_itself(db, photos):
    db.ingest(write(photos, FILES))
    write(photos, {"trip/new.png": 4, "trip2/other.png": 5})
    (photos / "a.png").unlink()
    assert counts(db.ingest(photos / "trip", prune=True)) == {"added": 1, "unchanged": 2}
    assert db.ids()["photos/trip/new.png"] == 4


@pytest.mark.parametrize("also", [[], ["trip"], ["trip/b.png"]])
def test_a_parent_becomes_the_source_and_the_ids_stay(db, photos, decoded, also):
    db.ingest(write(photos, FILES | {"trip/bad.png": b"x"}) / "trip")
    report = db.ingest(*(photos / path for path in also), photos)
    assert counts(report) == {"added": 1, "moved": 2, "failed": 1}
    assert db.rows("select source, path, folder from images order by id") == [
        ("photos", "trip/b.png", "trip"),
        ("photos", "trip/day/c.png", "trip/day"),
        ("photos", "a.png", ""),
    ]
    assert len(decoded) == 4 and list(db.failures()) == ["trip/bad.png"]


def test_rows_go_only_with_prune_and_ids_are_not_used_again(db, photos):
    db.ingest(write(photos, FILES))
    shutil.rmtree(photos / "trip/day")
    assert counts(db.ingest(photos)) == {"unchanged": 2, "missing": 1}
    assert counts(db.ingest(photos, prune=True)) == {"unchanged": 2, "pruned": 1}
    db.ingest(write(photos, {"z.png": 9}))
    assert db.values("select id from images_cbir order by id") == [1, 2, 4]


def test_a_missing_file_that_comes_back_is_not_decoded(db, photos, decoded):
    db.ingest(write(photos, FILES))
    (photos / "a.png").unlink()
    db.ingest(photos)
    assert counts(db.ingest(write(photos, {"a.png": 1}))) == {"unchanged": 3}
    assert len(decoded) == 3


@pytest.mark.parametrize("left", [None, {}, {"README": b"Mount the drive here"}])
def test_a_drive_that_is_not_mounted_is_an_error_and_loses_nothing(db, photos, left):
    db.ingest(write(photos, FILES))
    shutil.rmtree(photos)
    if left is not None:
        photos.mkdir()
        write(photos, left)
    with pytest.raises(CbirError, match="is its drive mounted"):
        db.ingest(photos, prune=True)
    assert len(db.ids()) == 3


@pytest.mark.parametrize("state", ["empty", "broken link", "unreadable"])
def test_a_doubtful_subfolder_keeps_its_rows(db, photos, monkeypatch, state):
    db.ingest(write(photos, FILES))
    scandir = os.scandir

    def refuse_trip(path):
        if str(path).endswith("trip"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    if state == "unreadable":
        monkeypatch.setattr(os, "scandir", refuse_trip)
    else:
        shutil.rmtree(photos / "trip")
        (photos / "trip").mkdir() if state == "empty" else (photos / "trip").symlink_to("none")
    assert db.ingest(photos, prune=True).missing == 2 and len(db.ids()) == 3
    unreadable = {"trip": "Cannot read it: Permission denied"}
    assert db.failures() == (unreadable if state == "unreadable" else {})


def test_pruned_pictures_leave_no_bytes(db, photos):
    files = {f"album-{n % 40}/{n * 7919 % 1000:03}-secret.png": n for n in range(300)}
    for part in range(3):  # Rows that arrive out of order make SQLite shuffle its pages.
        db.ingest(write(photos, dict(list(files.items())[part::3])))
    gone = db.rows(
        "select path, digest, substr(thumbnail, -40), look, odh64 from images"
        " natural join images_cbir_files natural join images_cbir_thumbnails"
        " natural join images_cbir where id % 7 < 4"
    )
    for path, *_ in gone:
        (photos / path).unlink()
    assert db.ingest(photos, prune=True).pruned == len(gone)
    data = db.path.read_bytes()
    assert [v for path, *values in gone for v in (path.encode(), *values) if v in data] == []


def test_pruning_vacuums_and_leaves_a_keyless_table_as_it_was(db, photos):
    db.ingest(write(photos, FILES))
    db.rows("create table notes as select 'a' as note union select 'b'")
    db.rows("delete from notes where rowid = 1")
    db.rows("create table spare as select zeroblob(50000)")
    db.rows("drop table spare")
    schema = db.values("select name from sqlite_master order by 1")
    (photos / "a.png").unlink()
    assert db.ingest(photos, prune=True).notes == []
    assert db.values("pragma freelist_count")[0] <= 1
    assert db.rows("select rowid, note from notes") == [(2, "b")]
    assert db.values("select name from sqlite_master order by 1") == schema


def test_a_deleted_row_of_a_keyless_table_is_vacuumed_away(db):
    db.rows("create table t (image)")
    db.rows("insert into t values (?), (?)", picture(1), picture(2))
    db.ingest_table()
    db.rows("delete from t where rowid = 1")
    db.rows("create table spare as select zeroblob(50000)")
    db.rows("drop table spare")
    assert db.ingest_table().pruned == 1 and db.values("pragma freelist_count")[0] <= 1
    assert db.values("select rowid from t") == db.values("select id from t_cbir") == [2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([f"100/{n}.png" for n in range(3)], [f"100/{n}.png" for n in range(3)]),
        ([f"100/{n}.png" for n in range(5)], [f"100/{n}.png" for n in range(2, 7)]),
    ],
)
def test_another_card_at_the_same_path_is_refused(db, photos, first, second):
    db.ingest(write(photos, {name: n for n, name in enumerate(first)}))
    before = db.contents()
    shutil.rmtree(photos)
    write(photos, {name: 10 + n for n, name in enumerate(second)})
    with pytest.raises(CbirError, match=r"folder of its own.*--replace"):
        db.ingest(photos, prune=True)
    assert db.contents() == before
    assert db.ingest(photos, replace=True).updated == len({*first} & {*second})


def test_a_card_does_not_overwrite_the_missing_rows_of_another(db, photos):
    db.ingest(write(photos, {"3.png": 3, "4.png": 4, "5.png": 5}))
    shutil.rmtree(photos)
    db.ingest(write(photos, {"1.png": 11, "2.png": 12}))
    with pytest.raises(CbirError, match="other pictures"):
        db.ingest(write(photos, {"3.png": 13, "4.png": 14, "5.png": 15}))


def test_two_files_that_show_something_else_were_edited(db, photos):
    db.ingest(write(photos, {"a.png": 1, "b.png": 2}))
    assert counts(db.ingest(write(photos, {"a.png": 3, "b.png": 4}))) == {"updated": 2}


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image,
        lambda image: image.reduce(2).transpose(Image.Transpose.ROTATE_90),
        lambda image: image.point(lambda level: level * 0.7),
    ],
)
def test_a_folder_that_was_all_saved_again_counts_as_edits(db, photos, demo_pictures, edit):
    db.ingest(write(photos, {f"{n}.jpg": demo_pictures[n].read_bytes() for n in range(3)}))
    for path in photos.iterdir():
        edit(Image.open(path).convert("RGB")).save(path, quality=60, comment="tagged")
    assert counts(db.ingest(photos)) == {"updated": 3}


@pytest.mark.parametrize("inside", ["", "inner"])
@pytest.mark.parametrize(
    "files",
    [
        {"a.png": 1, "trip/b.png": 2},
        FILES | {"a.png": 9},
        FILES | {"own.png": 9},
    ],
)
def test_a_folder_with_copies_takes_no_rows_from_their_source(db, tmp_path, files, inside):
    db.ingest(write(tmp_path / "far/away/photos", FILES))
    before = db.ids()
    other = write(tmp_path / "else/where/picks" / inside, files)
    for _ in range(2):
        db.ingest(other.parent if inside else other, prune=True)
    assert before.items() <= db.ids().items() and len(db.ids()) == len(FILES) + len(files)


def test_a_row_deleted_with_sql_leaves_no_picture_behind(db, photos):
    db.ingest(write(photos, FILES))
    db.rows("delete from images where id = 1")
    (photos / "a.png").unlink()
    db.ingest(photos)
    assert db.values("select id from images_cbir order by id") == [2, 3]


def test_readers_are_told_of_each_move_edit_and_removal(db, photos):
    db.ingest(write(photos, FILES | {"z.png": 4}))
    with closing(sqlite3.connect(db.path)) as conn:
        mark = current_mark(conn, Tables("images"))
        rename(photos, ("a.png", "b.png"))
        (photos / "z.png").unlink()
        db.ingest(write(photos, {"trip/b.png": 8}), prune=True)
        assert changed_since(conn, Tables("images"), mark) == {1, 2, 4}
