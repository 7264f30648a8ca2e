import json
import re
from urllib.parse import urlencode

import pytest
import sqlite_utils

from datasette_cbir.catalog import browse
from tests.support import ALPHA, GALLERY, link, pairs, rows_of, similar, value

ORDERS = {
    "": "id",
    "_sort=hue": "hue nulls last, id",
    "_sort=taken_at": "taken_at nulls last, id",
    "_sort_desc=taken_at": "taken_at desc, id desc",
}


async def test_the_front_page_lists_the_catalogs(client):
    assert (await client.get("/-/cbir.json")).json()["catalogs"][0]["count"] == 108
    assert f'href="{GALLERY}"' in (await client.get("/-/cbir")).text


async def test_with_no_catalog_the_front_page_says_how_to_make_one(serve):
    assert "datasette cbir ingest" in (await (await serve()).client.get("/-/cbir")).text


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("filter", "rare"), [("", 0), ("id__gt=30", 0), ("id__gt=30", 1)])
async def test_paging_lists_every_picture_once_in_order(
    serve, own_db, connect, monkeypatch, order, filter, rare
):
    monkeypatch.setattr(browse, "RARE_SHARE", rare)
    with connect(own_db) as conn:
        conn.execute("update images set taken_at = 2000 + id % 4 || '-01-01' where id % 3")
        conn.execute("update images_cbir set hue = null where id % 5 = 0")
    client, address, seen = (
        (await serve(own_db)).client,
        f"{GALLERY}.json?_size=13&{order}&{filter}",
        [],
    )
    while address:
        page = (await client.get(address)).json()
        seen, address = seen + [row["id"] for row in page["rows"]], page["next_url"]
    sql = f"select id from images join images_cbir using (id) where id > ? order by {ORDERS[order]}"
    assert seen == [key for (key,) in conn.execute(sql, [30 if filter else 0])]
    assert page["count"] == len(seen)


async def test_a_color_search_gives_the_rows_of_its_sql_function(client, conn):
    address = f"{GALLERY}.json?_color=teal:0.3,ff8800&_tolerance=35&_backdrop=ignore&_size=9"
    sql = "select cbir_by_color('images', 'teal:0.3,ff8800,tolerance=35,backdrop=ignore', 9)"
    assert await rows_of(client, address) == pairs(json.loads(value(conn, sql)))


async def test_the_forms_lead_to_an_address_that_holds_the_whole_search(client):
    form = "_color=%23008080&_share=60&_color=%23ff8800&_share=&_tolerance=20&folder=floral"
    assert (await client.get(f"{GALLERY}?{form}")).headers[
        "location"
    ] == f"{GALLERY}?folder=floral&_color=teal:0.6,ff8800"
    form = "_color=teal&_filter_column=width&_filter_op=gte&_filter_value=9"
    assert (await client.get(f"{GALLERY}?{form}")).headers[
        "location"
    ] == f"{GALLERY}?width__gte=9&_color=teal"


async def test_searches_combine_with_filters_and_full_text_search(serve, own_db, connect):
    conn = connect(own_db)
    sqlite_utils.Database(conn)["images"].enable_fts(["path"])
    client = (await serve(own_db)).client
    through = json.dumps({"table": "images_cbir_palette", "column": "name", "value": "black"})
    filters = {"_search": "nasa", "height__lt": 1000, "_where": "id > 3"}
    filters |= {"_ref.images_cbir_palette.id": 1} if ALPHA else {"_through": through}
    among = value(
        conn,
        "select json_group_array(id) from images where path like '%/nasa-%' and height < 1000"
        " and id > 3 and id in (select id from images_cbir_palette where name = 'black' or ?)",
        ALPHA,
    )
    found = await rows_of(client, f"{GALLERY}/similar/31.json?_size=10&{urlencode(filters)}")
    assert len(found) == 10
    assert found == similar(conn, "images", 31, 10, "best", among)


async def test_a_filter_on_an_untyped_column_agrees_with_the_table_page(serve, own_db, connect):
    with connect(own_db) as conn:
        conn.execute("alter table images add stars")
        conn.execute("update images set stars = iif(id % 2, 3, '3') where id < 9")
    client = (await serve(own_db)).client
    table = (await client.get("/demo/images.json?stars=3&_shape=array")).json()
    assert (
        [key for key, _ in await rows_of(client, f"{GALLERY}.json?stars=3")]
        == [r["id"] for r in table]
        != []
    )


async def test_a_filtered_table_page_opens_as_a_gallery(client):
    page = await client.get("/demo/images?folder=floral&_sort=width&_facet=format")
    assert link(page, "View these rows as a gallery") == f"{GALLERY}?folder=floral"


async def test_an_empty_result_says_what_to_do(client):
    assert "No picture passes these filters" in (await client.get(f"{GALLERY}?folder=none")).text


async def test_the_duplicates_page_marks_the_largest_copy(serve, own_db, connect):
    with connect(own_db) as conn:
        conn.execute(
            "update images_cbir set fingerprint ="
            " (select fingerprint from images_cbir where id = 5) where id = 9"
        )
        conn.execute("update images set width = 9000 where id = 9")
    client = (await serve(own_db)).client
    groups = (await client.get(f"{GALLERY}/duplicates.json")).json()["groups"]
    assert [(group["ids"], group["largest"]) for group in groups] == [([9, 5], 9)]
    assert re.search(r"9,000 .*?Largest", (await client.get(f"{GALLERY}/duplicates")).text, re.S)
