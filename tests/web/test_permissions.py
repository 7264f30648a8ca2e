import re
import shutil

import pytest

from datasette_cbir.catalog.names import Part
from datasette_cbir.web.routes import JSON, KEY, VIEWS, routes
from tests.support import ALPHA, GALLERY, PHOTO, ROOT

OWNER = {"allow": {"id": "owner"}}
SOURCES = {"plugins": {"datasette-cbir": {"sources": {"pictures": str(ROOT / "demo_db/pictures")}}}}
PRIVATE = {
    "table": {"databases": {"demo": {"tables": {"images": OWNER}}}},
    "thumbnails": {"databases": {"demo": {"tables": {"images_cbir_thumbnails": OWNER}}}},
    "database": {"databases": {"demo": OWNER}},
    "instance": OWNER,
}


def signed_in(datasette, name):
    return {"Cookie": "ds_actor=" + datasette.sign({"a": {"id": name}}, "actor")} if name else {}


def every_address():
    """An address for each registered route, and for its JSON twin."""
    assert len(routes()) == len(VIEWS)
    for pattern in VIEWS:
        path = re.sub(r"\(\?P<database>.*?<table>.*?\)", "demo/images", pattern).replace(KEY, "/31")
        for ending in ("", ".json") if JSON in path else ("",):
            yield path.replace(JSON, ending).removesuffix("$") + "?_with=32&_by=layer1"


@pytest.mark.parametrize("level", PRIVATE)
@pytest.mark.parametrize("visitor", [None, "stranger", "owner"])
async def test_every_route_checks_permission(serve, demo_db, level, visitor):
    datasette = await serve(demo_db, config=PRIVATE[level] | SOURCES)
    headers = signed_in(datasette, visitor)
    for address in every_address():
        response = await datasette.client.get(address, headers=headers)
        if visitor == "owner":
            assert response.status_code == 200, address
            assert "public" not in response.headers.get("cache-control", "")
        elif address.startswith(GALLERY) or level == "instance":
            assert response.status_code == 403, address
        else:
            assert "/demo/" not in response.text and "108" not in response.text
    upload = await datasette.client.post(GALLERY, content=PHOTO.read_bytes(), headers=headers)
    assert upload.status_code == (200 if visitor == "owner" else 403)


@pytest.mark.parametrize("visitor", [None, "stranger", "owner"])
async def test_side_tables_sql_and_the_download_follow_the_table(serve, demo_db, visitor):
    datasette = await serve(immutables=[str(demo_db)], config=PRIVATE["table"], crossdb=True)
    query = "/-/query" * ALPHA + ".json?sql=select+1"
    addresses = [f"/demo/images{part}.json" for part in Part] + [
        "/demo/images_cbir_thumbnails/1.blob?_blob_column=thumbnail",
        "/demo.db",
        f"/demo{query}",
        f"/_memory{query}",
    ]
    for address in addresses:
        response = await datasette.client.get(address, headers=signed_in(datasette, visitor))
        assert response.status_code == (200 if visitor == "owner" else 403), address
    for address in ("/", "/demo", "/demo.json"):
        page = await datasette.client.get(address, headers=signed_in(datasette, visitor))
        assert ("images_cbir" in page.text) == (visitor == "owner"), address
        assert visitor == "owner" or "/-/cbir" not in page.text


@pytest.mark.parametrize(
    "address", ["/-/cbir/demo/IMAGES", "/-/cbir/demo/main~2Eimages", "/demo/IMAGES_CBIR"]
)
async def test_another_spelling_of_a_private_table_gets_nothing(serve, demo_db, address):
    datasette = await serve(demo_db, config=PRIVATE["table"])
    assert (await datasette.client.get(address + ".json")).status_code in (403, 404)


async def test_a_private_catalog_leaves_other_databases_alone(serve, demo_db, tmp_path):
    client = (
        await serve(demo_db, shutil.copy(demo_db, tmp_path / "open.db"), config=PRIVATE["table"])
    ).client
    assert [each["database"] for each in (await client.get("/-/cbir.json")).json()["catalogs"]] == [
        "open"
    ]
    assert "View SQL" in (await client.get("/-/cbir/open/images/similar/1")).text


async def test_a_table_that_is_allowed_in_a_private_database_has_its_pages(serve, demo_db):
    config = {"databases": {"demo": OWNER | {"tables": {"images": {"allow": True}}}}}
    client = (await serve(demo_db, config=config)).client
    assert (await client.get(f"{GALLERY}/similar/1")).status_code == 200
    assert (await client.get("/demo/images_cbir_failures")).status_code == 403


async def test_a_catalog_made_while_serving_is_private_at_once(serve, demo_db, tmp_path, connect):
    (conn := connect(tmp_path / "demo.db")).execute("create table notes (text)")
    client = (await serve(tmp_path / "demo.db", config=PRIVATE["table"])).client
    assert (await client.get("/demo")).status_code == 200
    connect(demo_db).backup(conn)
    assert (await client.get("/demo/images_cbir_thumbnails.json")).status_code == 403


async def test_with_sql_turned_off_pages_work_and_run_none_for_a_visitor(serve, demo_db):
    client = (await serve(demo_db, settings={"default_allow_sql": False})).client
    page = await client.get(f"{GALLERY}/similar/1?folder=floral")
    assert page.status_code == 200 and "View SQL" not in page.text
    assert (await client.get(f"{GALLERY}?_where=1")).status_code == 403
