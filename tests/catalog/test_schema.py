import pytest

from datasette_cbir.errors import CbirError
from tests.ingest.support import Database, picture, write


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "photos.db")


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "photos", {"a.png": 1})


@pytest.mark.parametrize(
    ("sql", "index"),
    [
        ("select id from images order by coalesce(taken_at, ''), id", "images_by_date"),
        ("select id from images where folder = 'a'", "images_by_folder"),
        ("select id from images_cbir order by coalesce(hue, 1000), id", "images_cbir_by_hue"),
    ],
)
def test_the_gallery_orders_have_indexes(db, photos, sql, index):
    db.ingest(photos)
    [(*_, plan)] = db.rows(f"explain query plan {sql}")
    assert index in plan


def test_side_tables_link_to_images(db, photos):
    db.ingest(photos)
    for part in ("", "_palette", "_thumbnails", "_files"):
        sql = "select `table`, `from`, `to`, on_delete from pragma_foreign_key_list(?)"
        assert db.rows(sql, f"images_cbir{part}") == [("images", "id", "id", "CASCADE")]


@pytest.mark.parametrize(
    ("taken", "message"), [("Images", "--table with a new name"), ("images_cbir_files", "taken")]
)
def test_folders_do_not_land_on_a_table_of_the_user(db, photos, taken, message):
    db.rows(f"create table {taken} (mine)")
    before = db.path.read_bytes()
    with pytest.raises(CbirError, match=message):
        db.ingest(photos)
    assert db.path.read_bytes() == before
    assert db.ingest(photos, table="shots").added == 1
    assert db.ingest(photos).table == "shots"


@pytest.mark.parametrize(
    ("table", "column", "message"),
    [
        ("none", "image", "no table"),
        ("t", "none", "choose from image, other"),
        ("t", "other", "describes the column image"),
        ("v", "image", "is a view"),
        ("b", "image", "is a BLOB"),
        ("images", "path", "catalog of folders"),
        ("images_cbir_thumbnails", "thumbnail", "part of a catalog"),
    ],
)
def test_a_column_that_cannot_be_described_is_refused(db, photos, table, column, message):
    db.rows("create table t as select ? as image, 1 as other", picture(1))
    db.rows("create view v as select * from t")
    db.rows("create table b (id primary key, image)")
    db.rows("insert into b values (x'01', null)")
    db.ingest(photos)
    db.ingest_table()
    with pytest.raises(CbirError, match=message):
        db.ingest_table(table, column)


def test_folders_are_not_added_to_a_described_table_nor_is_its_key_changed(db, photos):
    db.rows("create table t as select ? as image", picture(1))
    db.ingest_table()
    with pytest.raises(CbirError, match="--column image"):
        db.ingest(photos, table="t")
    db.rows("drop table t")
    db.rows("create table t (name text primary key, image)")
    with pytest.raises(CbirError, match="key of t has changed"):
        db.ingest_table()


def test_a_newer_format_is_refused(db, photos):
    db.ingest(photos)
    db.rows("update images_cbir_info set value = '2' where key = 'format'")
    with pytest.raises(CbirError, match="upgrade datasette-cbir"):
        db.ingest(photos)
