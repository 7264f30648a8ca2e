import io
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from datasette_cbir.ingest import ingest, ingest_table
from datasette_cbir.search import cache
from tests.support import ALPHA, GALLERY, PHOTO, rows_of
from tests.web.test_permissions import every_address

METADATA_MARKS = (b"Exif\0\0", b"GPS", b"http://ns.adobe.com/xap", b"secret place")


def with_position(folder):
    exif = Image.Exif()
    exif[0x010E], exif[0x8825] = (
        "secret place",
        {1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 40.0)},
    )
    folder.mkdir()
    with Image.open(PHOTO) as photo:
        for n in range(32):
            photo.rotate(5 * n).save(folder / f"{n}.jpg", exif=exif, comment="secret place")
    return folder


@pytest.mark.parametrize("camera", [False, True])
async def test_nothing_gives_away_a_path_a_position_or_metadata(serve, tmp_path, request, camera):
    folders = [with_position(tmp_path / "photos")]
    folders += [request.getfixturevalue("test_data") / "camera"] if camera else []
    (folders[0] / "empty.jpg").touch()
    (folders[0] / "gone.jpg").symlink_to(tmp_path / "nowhere.jpg")
    database = tmp_path / "demo.db"
    assert ingest(database, folders, workers=1).failed == 2
    sources = {folder.name: str(folder) for folder in folders}
    client = (
        await serve(database, config={"plugins": {"datasette-cbir": {"sources": sources}}})
    ).client
    addresses = [*every_address(), "/demo/images_cbir_failures", "/demo/images.json"]
    addresses += [f"{GALLERY}/large/{key}" for key in range(33, 50) if camera]
    responses = [await client.get(address) for address in addresses]
    assert {response.status_code for response in responses} == {200}
    for content in [database.read_bytes(), *(response.content for response in responses)]:
        for mark in (*METADATA_MARKS, b"latitude", b"48.858", *(bytes(f.parent) for f in folders)):
            assert mark not in content


async def test_a_picture_opens_large_only_from_a_named_folder(
    serve, own_db, connect, demo_pictures
):
    assert (await (await serve(own_db)).client.get(f"{GALLERY}/large/31")).status_code == 404
    with connect(own_db) as conn:
        conn.execute("update images set path = 'met-11938.webp' where id = 31")
        conn.execute("update images set path = 'met-11938.webp', source = 'b' where id = 27")
        conn.execute("update images set path = '../everyday/coffee.jpg' where id = 30")
        conn.execute("update images set path = ? where id = 29", [str(PHOTO)])
    settings = {"sources": dict.fromkeys(("pictures", "b"), str(PHOTO.parent.with_name("floral")))}
    client = (await serve(own_db, config={"plugins": {"datasette-cbir": settings}})).client
    assert Image.open(io.BytesIO((await client.get(f"{GALLERY}/large/31")).content)).width == 1072
    for key in (27, 28, 29, 30):
        assert (await client.get(f"{GALLERY}/large/{key}")).status_code == 404


async def test_a_tables_path_opens_large_only_while_it_stays_under_the_root(
    serve, tmp_path, connect
):
    (root := tmp_path / "root").mkdir()
    shutil.copy(PHOTO, root / "a.jpg")
    with connect(path := tmp_path / "museum.db") as conn:
        conn.execute("create table objects as select 'a.jpg' as file")
    ingest_table(path, "objects", "file", root=root, workers=1)
    client = (await serve(path, config={"plugins": {"datasette-cbir": {"root": str(root)}}})).client
    assert (await client.get("/-/cbir/museum/objects/large/1")).status_code == 200
    (root / "a.jpg").unlink()
    (root / "a.jpg").symlink_to(PHOTO)
    assert (await client.get("/-/cbir/museum/objects/large/1")).status_code == 404


async def test_a_server_gets_past_the_journal_of_a_killed_ingest(serve, own_db, tmp_path):
    served = shutil.copy(own_db, tmp_path / "served.db")
    client = (await serve(served)).client
    with closing(sqlite3.connect(own_db)) as writer:
        writer.execute("pragma cache_size = 1")
        writer.execute("update images_cbir_thumbnails set thumbnail = zeroblob(50000)")
        for suffix in ("", "-journal"):
            shutil.copy(f"{own_db}{suffix}", f"{served}{suffix}")
    response = await client.get("/-/cbir/served/images/thumbnail/1")
    assert response.status_code == 200 and Image.open(io.BytesIO(response.content)).width


async def test_a_copy_is_served_immutable_under_a_base_url_beside_another(serve, demo_db, tmp_path):
    copies = [shutil.copy(demo_db, tmp_path / name) for name in ("demo.db", "other.db")]
    datasette = await serve(immutables=list(map(str, copies)), settings={"base_url": "/photos/"})
    for address in every_address():
        response = await datasette.client.get(address)
        assert response.status_code == (404 if "/large/" in address else 200)
        for target in re.findall(r'(?:href|src|action)="(/[^"]*)"', response.text):
            assert target.startswith("/photos/") and "/photos/photos" not in target, address
    for page in ("/demo/images", GALLERY):
        ours = re.findall(r'"(/[^"]*)/datasette_cbir/', (await datasette.client.get(page)).text)
        assert set(ours) == {"/photos/-/static-plugins"}
    form = {"files": {"image": PHOTO.read_bytes()}, "headers": {"Cookie": "a=b"}}
    assert (await datasette.client.post(GALLERY, **form)).status_code == 200
    assert len(await rows_of(datasette.client, "/-/cbir/other/images/similar/1.json")) == 40
    assert sorted(path.name for path in tmp_path.iterdir()) == ["demo.db", "other.db"]


def test_without_the_plugin_a_catalog_is_an_ordinary_database(own_db):
    conn = sqlite3.connect(own_db)
    assert conn.execute("pragma integrity_check").fetchone() == ("ok",)
    assert conn.execute("delete from images_cbir where id = 1").rowcount == 1
    assert conn.execute("select name from images_cbir_palette where id = 1").fetchone() == (
        "black",
    )
    conn.close()


async def test_thumbnails_are_cached_and_revalidated(client):
    address = (await client.get(f"{GALLERY}.json")).json()["rows"][0]["thumbnail"]
    response = await client.get(address)
    assert response.headers["cache-control"] == "public, max-age=86400"
    again = await client.get(address, headers={"If-None-Match": response.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


async def test_best_and_preloaded_methods_are_ready_at_the_start_and_no_others(serve, own_db):
    await serve(own_db, config={"plugins": {"datasette-cbir": {"preload": ["odh8", "color"]}}})
    held = {what[0] for file, _, what in cache._slots if file == str(own_db) and what != "size"}
    assert held == {"look", "odh8", "palette"}


async def test_a_mistaken_setting_or_a_newer_format_is_named_on_the_page(serve, own_db, connect):
    client = (await serve(own_db, config={"plugins": {"datasette-cbir": {"sorces": {}}}})).client
    assert "has no setting sorces" in (await client.get(GALLERY)).text
    with connect(own_db) as conn:
        conn.execute("update images_cbir_info set value = '2' where key = 'format'")
    client = (await serve(own_db)).client
    assert "upgrade datasette-cbir" in (await client.get(GALLERY)).text
    assert (await client.get("/demo/images")).status_code == 200


@pytest.mark.parametrize(
    "page",
    [
        *(f"/demo/images{part}" for part in ("", "/31", "_cbir", "_cbir/31", "_cbir_thumbnails")),
        "/demo" + "/-/query" * ALPHA + "?sql=select+*+from+images_cbir_thumbnails+where+id=31",
    ],
)
async def test_datasettes_own_pages_show_pictures_and_link_to_similar_ones(client, page):
    html = (await client.get(page)).text
    assert "Binary" not in html
    assert f'href="{GALLERY}/similar/31' in html and "cbir-cell-" in html
