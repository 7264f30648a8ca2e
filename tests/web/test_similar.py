import io
from urllib.parse import quote

import pytest
from datasette.utils import tilde_encode
from PIL import Image

from datasette_cbir import plugins
from datasette_cbir.search import as_sql
from tests.support import GALLERY, PHOTO, link, pairs, png, rows_of, similar


async def sql_rows(client, page):
    """What the query editor gives for a page's link."""
    address = link(await client.get(page), "View SQL")
    assert (await client.get(address)).status_code == 200
    return pairs((await client.get(address.replace("?", ".json?_shape=array&", 1))).json())


@pytest.mark.parametrize("method", [name for name in plugins.methods() if name != "neural"])
async def test_the_page_its_sql_and_cbir_similar_agree(client, conn, method):
    expected = similar(conn, "images", 31, 12, method)
    assert await rows_of(client, f"{GALLERY}/similar/31.json?_by={method}&_size=12") == expected
    assert await sql_rows(client, f"{GALLERY}/similar/31?_by={method}&_size=12") == expected


@pytest.mark.parametrize(
    "page", ["/similar/31?_by=odh8", "/similar/31?_by=cascade", "?_color=teal:0.5"]
)
@pytest.mark.parametrize("large", [False, True])
async def test_the_sql_keeps_the_filters_and_uses_the_index_in_a_large_catalog(
    client, monkeypatch, page, large
):
    if large:
        monkeypatch.setattr(as_sql, "MAX_SCALAR_ROWS", 100)
        monkeypatch.setattr(as_sql, "MAX_CASCADE_ROWS", 100)
    address = f"{GALLERY}{page}&path__contains=met&height__gt=800&_size=5"
    data = (await client.get(address.replace("?", ".json?"))).json()
    assert await sql_rows(client, address) == pairs(data["rows"])
    assert ("json_each(cbir_" in data["sql"]) == (large or "_color" in page)


async def test_later_pages_continue_the_ranking(client, conn):
    first = (await client.get(f"{GALLERY}/similar/31.json?_size=5")).json()
    assert await rows_of(client, first["next_url"]) == similar(conn, "images", 31, 10)[5:]


async def test_the_cascade_shows_its_stages_and_takes_thresholds(client):
    address = f"{GALLERY}/similar/31?_by=cascade&_max_average=12&_max_layer2=0.3"
    data = (await client.get(address.replace("?", ".json?"))).json()
    kept = {stage["name"]: stage["kept"] for stage in data["stages"]}
    assert kept["all"] > kept["average"] > kept["layer2"] == len(data["rows"]) > 0
    assert await sql_rows(client, address) == pairs(data["rows"])


async def test_the_cascade_has_one_page_and_no_sql_that_would_ignore_its_limits(
    client, monkeypatch
):
    monkeypatch.setattr(as_sql, "MAX_CASCADE_ROWS", 100)
    address = f"{GALLERY}/similar/31.json?_by=cascade&_size=5"
    data = (await client.get(address)).json()
    assert data["next"] is None and "cbir_similar" in data["sql"]
    assert "sql" not in (await client.get(f"{address}&_max_average=12")).json()


async def test_an_uploads_form_leads_to_its_next_page(client, conn):
    fields = {"_filter_column": "", "_filter_op": "contains", "_size": "5", "_next": "5"}
    data = PHOTO.read_bytes()
    response = await client.post(f"{GALLERY}.json", files={"image": data}, data=fields)
    assert pairs(response.json()["rows"]) == similar(conn, "images", data, 10)[5:]


async def test_an_upload_is_searched_as_a_form_or_as_a_body(client, conn):
    data = PHOTO.read_bytes()
    form = {
        "files": {"image": ("a.jpg", data)},
        "data": {"_by": "layer1"},
        "headers": {"Cookie": "a=b"},
    }
    for address, request in (("_size=5", form), ("_size=5&_by=layer1", {"content": data})):
        response = await client.post(f"{GALLERY}.json?{address}", **request)
        assert pairs(response.json()["rows"]) == similar(conn, "images", data, 5, "layer1")


async def test_a_region_is_searched_as_that_part_of_the_picture(client, conn):
    with Image.open(io.BytesIO((await client.get(f"{GALLERY}/thumbnail/30")).content)) as whole:
        part = png(whole.crop((0, whole.height // 2, whole.width // 4, whole.height)))
    expected = [hit for hit in similar(conn, "images", part, 6, "look") if hit[0] != 30][:5]
    address = f"{GALLERY}/similar/30.json?_region=0,50,25,50&_by=look&_size=5"
    assert await rows_of(client, address) == expected


async def test_the_figures_add_up(client, conn):
    figures = (await client.get(f"{GALLERY}/figures/31.json")).json()
    assert [sum(found["shares"]) for found in figures["odh"].values()] == pytest.approx([1] * 3)
    assert figures["reductions"]["odh64"]["psnr"] > figures["reductions"]["odh8"]["psnr"]
    reduced = Image.open(io.BytesIO((await client.get(f"{GALLERY}/reduced/31?_by=odh8")).content))
    assert len(reduced.getcolors()) == len(figures["reductions"]["odh8"]["colors"])

    other, distance = similar(conn, "images", 31, 1, "layer2")[0]
    match = (await client.get(f"{GALLERY}/match/31.json?_with={other}&_by=layer2")).json()
    assert match["distance"] == distance == pytest.approx(sum(s["cost"] for s in match["sets"]))

    counts = (await client.get(f"{GALLERY}/statistics.json")).json()["clusters"]["layer1"]
    widths = conn.execute("select color_width, count(*) from images_cbir group by 1")
    assert {width: n for width, n in enumerate(counts) if n} == dict(widths)


KEYS = {
    "undeclared": ("", [()] * 6),
    "integer": (", n integer primary key", [(n,) for n in (-3, 0, 5, 7, 2**62, 9)]),
    "text": (
        ", k text primary key",
        [(k,) for k in ("a/b.json", "it's", "007", "é ,~", "<i>", "1")],
    ),
    "untyped": (", k primary key", [(k,) for k in (1, "b", 2.5, "d", 5, "f")]),
    "compound": (
        ", a text, b integer, primary key (a, b)",
        [(a, b) for a in ('x"', "é,/") for b in (1, 2, 3)],
    ),
}


@pytest.mark.parametrize("kind", KEYS)
async def test_every_page_works_on_a_users_own_table(serve, make_museum, connect, kind):
    path, table, _ = make_museum(*KEYS[kind])
    client, base = (await serve(path)).client, f"/-/cbir/museum/{tilde_encode(table)}"
    rows = (await client.get(f"{base}.json?_sort=-taken_at")).json()["rows"]
    assert sorted(row["label"] for row in rows) == [f"<b>Object {i}</b>" for i in range(6)]
    for row in rows:
        for method in ("best", "layer1", "cascade"):
            expected = similar(connect(path), table, row["id"], 40, method)
            assert len(expected) == 5
            assert await rows_of(client, f"{row['similar']}.json?_by={method}") == expected
            assert (
                await sql_rows(client, f"{row['similar']}?_by={method}&title__notblank=1")
                == expected
            )
        page = await client.get(row["similar"])
        assert "<b>" not in page.text and "<i>" not in page.text
        assert (await client.get(row["thumbnail"])).headers["content-type"] == "image/jpeg"
        if kind != "untyped":  # Datasette itself cannot address such rows.
            assert row["thumbnail"] in (await client.get(link(page, "Its row"))).text
    match = f"/match/{tilde_encode(str(rows[0]['id']))}?_with={quote(str(rows[1]['id']))}"
    for page in ("", "?_color=black", "/duplicates", "/statistics", match):
        assert (await client.get(base + page)).status_code == 200
    following = (await client.get(f"{base}.json?_size=4&_sort=hue&title__contains=O")).json()[
        "next_url"
    ]
    assert len(await rows_of(client, following)) == 2


async def test_a_filter_counts_only_rows_that_have_a_picture(serve, make_museum, connect):
    path, _, _ = make_museum(*KEYS["undeclared"], table="objects")
    with connect(path) as conn:
        conn.execute("insert into objects (title) values ('Object without a picture')")
    response = await (await serve(path)).client.get("/-/cbir/museum/objects.json?title__contains=O")
    assert response.json()["count"] == 6


async def test_a_dropped_table_does_not_hide_other_catalogs(serve, make_museum, connect, demo_db):
    path, _, _ = make_museum(*KEYS["undeclared"], table="objects")
    with connect(path) as conn:
        conn.execute("drop table objects")
    listed = (await (await serve(path, demo_db)).client.get("/-/cbir.json")).json()["catalogs"]
    assert "no such table" in listed[0]["error"] and listed[1]["count"] == 108


async def test_no_page_shows_one_rows_picture_for_another(serve, make_museum, connect):
    path, _, quoted = make_museum(*KEYS["undeclared"], table="objects")
    client, base = (await serve(path)).client, "/-/cbir/museum/objects"
    with connect(path) as conn:
        conn.execute(f"delete from {quoted} where rowid = 5")
        conn.execute(f"update {quoted} set rowid = 5 where rowid = 6")  # As VACUUM may.
    for page in (".json", ".json?_color=black", "/similar/1.json"):
        assert {key for key, _ in await rows_of(client, base + page)} | {1} == {1, 2, 3, 4}
    for page in ("/thumbnail/5", "/similar/5", "/thumbnail/6"):
        assert (await client.get(base + page)).status_code == 404
    assert "thumbnail/5" not in (await client.get("/museum/objects")).text
