"""Whatever a visitor sends gets an answer or a clear refusal."""

import asyncio
import random
import threading
from urllib.parse import urlencode

import pytest
from PIL import Image

from datasette_cbir.search import cache
from datasette_cbir.web import uploads, work
from tests.support import ALPHA, GALLERY, PHOTO, png

QUERY = "/demo" + "/-/query" * ALPHA
NAMES = (
    "_by _size _next _color _share _tolerance _backdrop _text _region _sort _sort_desc _with _v"
    " _max_average _max_layer3 _search _search_x _where _through _filter_op _filter_column"
    " id id__gt id__in id__no path__glob path__arraycontains taken_at__date nothing self __ _ref.x"
).split()
VALUES = [
    *(
        "",
        "0",
        "-1",
        "1e400",
        "nan",
        "9" * 30,
        "²",
        "\0",
        "'\"`",
        "%",
        "[",
        "[1,2]",
        "[[],{}]",
        "{}",
    ),
    *(
        '["\\ud800",1]',
        "[NaN,1]",
        "teal",
        "cascade",
        "hue",
        "32",
        "1,1,1,1",
        "99.9,99.9,0.01,0.01",
        "<b>",
    ),
]


async def test_no_parameter_gives_a_500_or_becomes_markup(client):
    pick = random.Random(0)
    pages = ["", "/similar/31", "/duplicates", "/match/31", "/reduced/31", "/thumbnail/31"]
    single = [
        (page, [(name, value)])
        for name in NAMES
        for value in VALUES
        for page in [pick.choice(pages[:2])]
    ]
    mixed = [
        (pick.choice(pages), [(pick.choice(NAMES), pick.choice(VALUES)) for _ in "123"])
        for _ in range(200)
    ]
    for page, parameters in single + mixed:
        ending = pick.choice(["", ".json", ".json"])
        response = await client.get(
            f"{GALLERY}{page}{ending}?{urlencode([('_size', 2), *parameters])}"
        )
        assert response.status_code in (200, 302, 400, 404), (page, parameters)
        assert ending or page.startswith("/thumb") or "<b>" not in response.text


@pytest.mark.parametrize("key", ["0", "x", "9" * 30, "~FF", "~00", "%00", "1.5", "~", ""])
async def test_an_unknown_key_is_not_found(client, key):
    for page in ("similar", "thumbnail", "figures", "large"):
        assert (await client.get(f"{GALLERY}/{page}/{key}")).status_code == 404


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ("_size=1001", "from 1 to 1,000"),
        ("_color=red&_next=10000", "from 0 to 9,999"),
        ("_color=tael", "is not a color"),
        ("colour=red", "no column 'colour'"),
        ("_text=a+bus", "--with neural"),
    ],
)
async def test_a_refusal_names_its_cause(client, parameters, words):
    response = await client.get(f"{GALLERY}.json?{parameters}")
    assert response.status_code == 400
    assert not response.json()["ok"] and words in response.json()["error"]


async def test_uploads_past_a_limit_or_damaged_are_refused(client, monkeypatch):
    async def status(content, kind="image/png"):
        return (
            await client.post(GALLERY, content=content, headers={"content-type": kind})
        ).status_code

    async def of_unstated_length():
        for _ in range(200):
            yield bytes(1000)

    assert await status(png(Image.new("1", (9000, 9000)))) == 413
    assert await status(png(Image.new("RGBA", (9, 9)))) == 400
    for kind in ("image/png", "multipart/form-data", "multipart/form-data; boundary=x"):
        for content in (b"", b"--x\r\n", b"http://127.0.0.1/a.jpg", PHOTO.read_bytes()[:9000]):
            assert await status(content, kind) == 400
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 100_000)
    assert await status(bytes(100_001)) == await status(of_unstated_length()) == 413
    assert (await client.post(f"{GALLERY}/similar/1")).status_code in (403, 405)


async def test_heavy_work_past_the_limit_gets_a_503_while_other_pages_answer(client):
    release = threading.Event()
    try:
        with pytest.raises(work.Busy):
            for _ in range(100):
                work.PICTURES.start(release.wait)
        response = await client.post(GALLERY, content=PHOTO.read_bytes())
        assert response.status_code == 503 and response.headers["retry-after"]
        for page in ("", "/similar/1", "/thumbnail/1"):
            assert (await client.get(GALLERY + page)).status_code == 200
    finally:
        release.set()


async def test_slow_work_on_a_whole_catalog_goes_on_in_the_background(client, monkeypatch):
    monkeypatch.setattr(work, "PATIENCE_SECONDS", 0.01)
    work.WHOLE_CATALOG.start((release := threading.Event()).wait)
    response = await client.get(f"{GALLERY}/duplicates")
    release.set()
    assert response.status_code == 503 and response.headers["refresh"]
    monkeypatch.undo()
    assert (await client.get(f"{GALLERY}/duplicates")).status_code == 200


async def test_the_query_page_shows_each_visitor_the_cause_of_their_own_error(client):
    async def ask(color):
        response = await client.get(
            QUERY, params={"sql": f"select dominant_dist('{color}', 'red')"}
        )
        return f"{color}&#39; is not a color" in response.text

    assert all(await asyncio.gather(*(ask(f"color{n}") for n in range(12))))
    later = await client.get(
        f"{QUERY}.json", params={"sql": "select cbir_last_error() e", "_shape": "array"}
    )
    assert later.json() == [{"e": None}]


async def test_served_sql_takes_only_small_pictures_and_runs_no_model(client):
    for picture, feature, words in ((3000, "look", "pixels"), (9, "neural", "served SQL may not")):
        sql = (
            f"select cbir_describe(x'{png(Image.new('1', (picture, picture))).hex()}', '{feature}')"
        )
        assert words in (await client.get(f"{QUERY}.json", params={"sql": sql})).json()["error"]


async def test_heavy_calls_stop_at_the_time_limit(serve, demo_db, monkeypatch):
    from datasette_cbir.sql_functions import calls

    datasette, made, read = (
        await serve(demo_db, settings={"sql_time_limit_ms": 300}),
        [],
        calls.read_picture,
    )

    def slowly(*arguments, **options):
        made.append(threading.Event().wait(0.2))
        return read(*arguments, **options)

    monkeypatch.setattr(calls, "read_picture", slowly)
    sql = "select cbir_describe(thumbnail, 'average') from images_cbir_thumbnails"
    response = await datasette.client.get(f"{QUERY}.json", params={"sql": sql})
    assert response.status_code == 400 and "time limit" in response.text
    assert 0 < len(made) <= 4


async def test_a_facet_that_times_out_in_our_function_does_not_fail_its_page(
    serve, own_db, connect
):
    with connect(own_db) as conn:
        conn.execute("create view near as select cbir_similar('images', id, 1) as hit from images")
    client = (
        await serve(
            own_db, settings={"facet_suggest_time_limit_ms": 1, "sql_time_limit_ms": 20_000}
        )
    ).client
    assert (await client.get("/demo/near")).status_code == 200


async def test_loading_an_index_does_not_count_against_the_time_limit(serve, own_db, monkeypatch):
    datasette, read = await serve(own_db, settings={"sql_time_limit_ms": 300}), cache.read_column

    def slowly(*arguments):
        threading.Event().wait(0.4)
        return read(*arguments)

    monkeypatch.setattr(cache, "read_column", slowly)
    sql = (
        "select count(*) n from json_each(cbir_similar('images', 1, 99, 'odh8')) cross join images"
    )
    response = await datasette.client.get(f"{QUERY}.json", params={"sql": sql, "_shape": "array"})
    assert response.json() == [{"n": 99 * 108}]
