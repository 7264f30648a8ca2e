import errno
import io
import os
import re
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from datasette_cbir import pictures, plugins
from datasette_cbir.catalog.record import digest
from datasette_cbir.errors import CbirError, MissingExtra
from datasette_cbir.features.palette import read_palette
from datasette_cbir.features.pixels import Pixels
from datasette_cbir.ingest import describe, locate_original, pool
from datasette_cbir.ingest.paths import stored_name
from tests.ingest.support import counts, picture, write


def geotagged():
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Acme"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2019:05:04 10:20:30"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (48, 51, 29), 3: "W", 4: (2, 17, 40)})
    return picture(1, "JPEG", exif=exif)


def test_a_row_holds_what_the_features_give(db, photos, demo_pictures):
    data = demo_pictures[0].read_bytes()
    db.ingest(write(photos, {"a/b/c.jpg": data}))
    read = pictures.read_picture(data)
    assert db.rows("select id, source, path, folder, width, height, bytes from images") == [
        (1, "photos", "a/b/c.jpg", "a/b", read.width, read.height, len(data))
    ]
    for feature in plugins.features().values():
        for name, value in (
            {} if feature.optional else feature.describe(Pixels(read.image))
        ).items():
            assert db.values(f"select {name} from images_cbir") == [value]
    swatches = read_palette(*db.values("select palette from images_cbir"))
    assert db.rows("select rank, color, name, share, background from images_cbir_palette") == [
        (rank, s.color, s.name, s.share, s.background) for rank, s in enumerate(swatches, 1)
    ]
    assert db.values("select thumbnail from images_cbir_thumbnails") == [
        pictures.thumbnail(read.image)
    ]
    assert db.values("select digest from images_cbir_files") == [digest(data)]
    assert os.listdir(db.path.parent) == [db.path.name]  # noqa: PTH208


def test_ids_follow_the_order_of_paths(db, photos):
    names = ["z.png", "a/z.png", "a.png", "b/c/d.png", "B.png"]
    db.ingest(write(photos, {name: seed for seed, name in enumerate(names)}))
    assert db.values("select path from images order by id") == sorted(names)


def test_a_picture_with_nothing_visible_has_a_row_of_nulls(db, photos):
    Image.new("RGBA", (5, 5)).save(file := io.BytesIO(), "PNG")
    assert counts(db.ingest(write(photos, {"a.png": file.getvalue()}))) == {"added": 1}
    assert set(db.rows("select * from images_cbir")[0]) == {1, None}
    assert counts(db.ingest(photos)) == {"unchanged": 1}


def test_a_second_run_reads_and_writes_nothing(db, photos, decoded):
    db.ingest(write(photos, {"a.png": 1, "bad.jpg": b"text"}))
    before = db.path.read_bytes()
    assert counts(db.ingest(photos)) == {"unchanged": 1, "failed": 1}
    assert len(decoded) == 2
    assert db.path.read_bytes() == before


def test_a_new_date_alone_decodes_nothing(db, photos, decoded):
    db.ingest(write(photos, {"a.png": 1}))
    os.utime(photos / "a.png", (1, 1))
    assert counts(db.ingest(photos)) == {"unchanged": 1}
    assert len(decoded) == 1


def test_an_edit_that_keeps_size_and_date_is_described_again(db, photos):
    db.ingest(write(photos, {"a.bmp": picture(1, "BMP")}))
    status, before = (photos / "a.bmp").stat(), db.rows("select id, odh64 from images_cbir")
    write(photos, {"a.bmp": picture(2, "BMP")})
    os.utime(photos / "a.bmp", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert counts(db.ingest(photos)) == {"updated": 1}
    [(key, histogram)] = db.rows("select id, odh64 from images_cbir")
    assert key == before[0][0] and histogram != before[0][1]


def test_a_user_column_survives_edits_moves_and_damage(db, photos):
    db.ingest(write(photos, {"a.png": 1}))
    db.rows("alter table images add caption")
    db.rows("update images set caption = 'mine'")
    db.ingest(write(photos, {"a.png": 2}))
    (photos / "a.png").rename(photos / "b.png")
    db.ingest(photos)
    assert counts(db.ingest(write(photos, {"b.png": b"damaged"}), prune=True)) == {"failed": 1}
    assert counts(db.ingest(write(photos, {"b.png": 3}))) == {"updated": 1}
    assert db.rows("select id, path, caption from images") == [(1, "b.png", "mine")]
    assert db.failures() == {}


def test_a_failure_goes_with_its_file_but_not_with_another_folder(db, photos):
    db.ingest(write(photos, {"a/bad.jpg": b"", "b/bad.jpg": b"", "b/ok.png": 1}))
    (photos / "b/bad.jpg").unlink()
    assert db.ingest(photos / "b").failed == 0
    assert db.failures() == {"a/bad.jpg": "The file is empty"}


@pytest.mark.parametrize(
    "error", [OSError(errno.EIO, "Input/output error", "/a/b"), KeyError("/a/b")]
)
def test_a_passing_error_names_no_path_and_is_tried_again(db, photos, monkeypatch, error):
    def fail(file, **options):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(pictures, "read_picture", fail)
        assert db.ingest(write(photos, {"a.png": 1})).failed == 1
    assert "/a/b" not in db.failures()["a.png"]
    assert counts(db.ingest(photos)) == {"added": 1}


def test_a_file_that_changes_while_it_is_read_is_left_for_the_next_run(db, photos, monkeypatch):
    thumbnail = pictures.thumbnail
    with monkeypatch.context() as patch:
        bigger = {"a.png": picture(2, size=(30, 30))}
        patch.setattr(pictures, "thumbnail", lambda i: write(photos, bigger) and thumbnail(i))
        db.ingest(write(photos, {"a.png": 1}))
    assert db.failures() == {"a.png": "It changed while it was being read"}
    assert counts(db.ingest(photos)) == {"added": 1}


def test_a_file_is_tried_again_once_its_extra_is_there(db, photos, monkeypatch):
    def fail(file, **options):
        raise MissingExtra("heic", "HEIC")

    with monkeypatch.context() as patch:
        patch.setattr(pictures, "read_picture", fail)
        db.ingest(write(photos, {"a.heic": 1}))
    monkeypatch.setattr(pictures, "extra_installed", lambda name: False)
    assert counts(db.ingest(photos)) == {"failed": 1}
    assert "datasette-cbir[heic]" in db.failures()["a.heic"]
    monkeypatch.setattr(pictures, "extra_installed", lambda name: name == "heic")
    assert counts(db.ingest(photos)) == {"added": 1}


def test_failures_are_tried_again_after_an_upgrade(db, photos, decoded):
    db.ingest(write(photos, {"bad.jpg": b"text"}))
    db.rows("""update images_cbir_info set value = '"older"' where key = 'decoders'""")
    db.ingest(photos)
    assert len(decoded) == 2


def test_a_large_file_is_streamed_to_the_same_row(db, photos, monkeypatch):
    db.ingest(write(photos, {"a.png": 1}))
    monkeypatch.setattr(describe, "WHOLE_READ_BYTES", 10)
    db.ingest(write(photos, {"b.png": 1}))
    sql = "select distinct digest, bytes, odh64 from images natural join images_cbir_files"
    assert len(db.rows(f"{sql} natural join images_cbir")) == 1 < len(db.ids())


def test_a_file_past_the_limit_is_refused_unread(db, photos, decoded):
    os.truncate(write(photos, {"huge.tif": b""}) / "huge.tif", pictures.MAX_BYTES + 1)
    db.ingest(photos)
    assert "past the limit" in db.failures()["huge.tif"] and not decoded


def test_clutter_loops_and_links_to_the_same_folders_are_skipped(db, photos, tmp_path):
    clutter = ["._a.png", "@eaDir/a.png", "$RECYCLE.BIN/a.png", ".hidden/a.png", "notes.txt", "png"]
    write(photos, dict.fromkeys([*clutter, "real/A.PNG"], 1))
    outside = write(tmp_path / "outside", {"b.png": 2})
    links = {"loop": photos, "up": tmp_path, "again": photos / "real", "self": photos / "self"}
    links |= {"out": outside}
    links |= {"out2": outside, "annexed.png": photos / ".hidden/a.png"}
    for name, target in links.items():
        (photos / name).symlink_to(target)
    (outside / "back").symlink_to(outside)
    os.mkfifo(photos / "pipe.jpg")
    assert counts(db.ingest(photos)) == {"added": 3}
    assert sorted(db.ids()) == ["photos/annexed.png", "photos/out/b.png", "photos/real/A.PNG"]
    assert counts(db.ingest(photos / "out")) == {"unchanged": 1}


def test_a_broken_link_is_a_failure_that_keeps_its_row_and_starts_no_worker(
    db, photos, monkeypatch
):
    write(photos, {"a.png": 1, "b.png": 2})
    (photos / "link.png").symlink_to("b.png")
    assert counts(db.ingest(photos)) == {"added": 3}
    (photos / "b.png").unlink()
    monkeypatch.setattr(pool.Pool, "warm_up", None)
    assert counts(db.ingest(photos, prune=True)) == {"unchanged": 1, "pruned": 1, "failed": 1}
    assert db.failures() == {"link.png": "Cannot read it: No such file or directory"}


def test_a_link_to_the_parent_of_another_adds_the_rest(db, photos, tmp_path):
    outside = write(tmp_path / "outside", {"inner/a.png": 1, "b.png": 2})
    photos.mkdir()
    (photos / "1").symlink_to(outside / "inner")
    (photos / "2").symlink_to(outside)
    db.ingest(photos)
    assert sorted(db.ids()) == ["photos/1/a.png", "photos/2/b.png"]


def test_odd_names_are_indexed_and_found_again(db, tmp_path):
    names = ["#?%'\".png", "e\u0301.png", os.fsdecode(b"\xff/caf\xe9.png"), "caf\ufffdE9.png"]
    folder = write(tmp_path / os.fsdecode(b"r\xe9"), {name: n for n, name in enumerate(names)})
    assert counts(db.ingest(folder)) == {"added": 4}
    assert counts(db.ingest(folder, prune=True)) == {"unchanged": 4}
    found = {locate_original(folder, path) for path in db.values("select path from images")}
    assert found == {folder / name for name in names}


@given(
    st.lists(
        st.sampled_from([b"a", b"E9", b"\xe9", b"\xc3", b"\xa9", "\ufffd".encode()]), min_size=1
    )
)
def test_any_name_is_stored_as_text_that_leads_back_to_it(pieces):
    name = os.fsdecode(b"".join(pieces))
    assert locate_original(Path(), stored_name(name).encode().decode()) == Path(name)


def test_named_files_join_their_folder_and_are_not_pruned_as_unfound(db, photos):
    write(photos, {"a.png": 1, "b.png": 2, ".hidden/c.dat": 3})
    assert counts(db.ingest(photos / "b.png", photos / ".hidden/c.dat")) == {"added": 2}
    assert counts(db.ingest(photos, photos / "a.png", prune=True)) == {"added": 1, "unchanged": 1}
    assert db.ids() == {"photos/.hidden/c.dat": 1, "photos/b.png": 2, "photos/a.png": 3}


def test_a_missing_path_is_refused_before_a_database_is_made(db, photos):
    with pytest.raises(CbirError, match="no folder or file"):
        db.ingest(photos)
    assert not db.path.exists()


def test_the_file_holds_no_location_position_or_exif_by_default(db, photos, tmp_path):
    db.ingest(write(photos, {"a.jpg": geotagged(), "cut.jpg": geotagged()[:-300], "x.png": b"x"}))
    assert db.rows("select taken_at, camera_make from images") == [("2019-05-04T10:20:30", "Acme")]
    assert not re.search(f"{tmp_path.name}|latitude|Exif|EXIF".encode(), db.path.read_bytes())


def test_gps_is_added_remembered_and_erased(db, photos):
    db.ingest(write(photos, {"a.jpg": geotagged()}))
    assert counts(db.ingest(photos, gps=True)) == {"updated": 1}
    db.ingest(write(photos, {"b.jpg": geotagged()}))
    position = pytest.approx((48.858056, -2.294444))
    assert db.rows("select latitude, longitude from images") == [position] * 2
    stored = struct.pack(">d", db.values("select latitude from images")[0])
    assert stored in db.path.read_bytes()
    assert counts(db.ingest(photos, gps=False)) == {"unchanged": 2}
    db.ingest(write(photos, {"c.jpg": geotagged()}))
    assert stored not in db.path.read_bytes()
    assert counts(db.ingest(photos, gps=True)) == {"updated": 3}


def test_gps_does_not_overwrite_a_column_of_the_user(db, photos):
    db.ingest(write(photos, {"a.jpg": geotagged()}))
    db.rows("alter table images add Latitude default 5")
    with pytest.raises(CbirError, match="your own column Latitude"):
        db.ingest(photos, gps=True)
    db.ingest(photos, gps=False)
    assert db.values("select latitude from images") == [5]


def test_camera_files_leave_no_location_or_exif(db, test_data):
    report = db.ingest(test_data / "camera")
    assert report.added == len(list((test_data / "camera").glob("*.jpg"))) and not report.failed
    assert not re.search(rb"Exif\0\0|latitude|" + bytes(test_data), db.path.read_bytes())
