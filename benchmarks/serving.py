"""Pages from a real server on loopback, start-up, and a minute under load."""

import html
import json
import random
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from .catalogs import DIFFERENT, Catalogs
from .timing import Row, milliseconds, row, side_by_side

DATASETTE = [sys.executable, "-m", "datasette"]
PAGES = {
    "The similar page": "/similar/{key}",
    "The gallery": "",
    "The gallery by hue, far in": "?_sort=hue&_next=[300,{key}]",
    "The gallery by date, far in": '?_sort=-taken_at&_next=["",{key}]',
    "The gallery by color": "?_color=teal",
    "The gallery of one folder": "?folder=07",
}
CLIENTS, LOAD_SECONDS = 16, 60


@contextmanager
def served(path: Path) -> Iterator[tuple[httpx.Client, psutil.Popen]]:
    """A client whose addresses start at the catalog's gallery, and its server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    base = f"http://127.0.0.1:{port}/-/cbir/{path.stem}/images"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        psutil.Popen([*DATASETTE, path, "--port", str(port)], **quiet) as server,
        httpx.Client(timeout=120, trust_env=False) as client,
    ):
        try:
            client.gallery = base
            for _ in range(6000):
                with suppress(httpx.TransportError):
                    client.get(f"http://127.0.0.1:{port}/-/versions.json")
                    break
                time.sleep(0.05)
            yield client, server
        finally:
            server.terminate()


def get(client: httpx.Client, page: str, key: int = 1) -> httpx.Response:
    return client.get(client.gallery + page.replace("{key}", str(key))).raise_for_status()


def page_rows(catalogs: Catalogs, size: int) -> Iterator[Row]:
    with served(catalogs.path(size)) as (large, _), served(catalogs.path(1000)) as (small, _):
        for name, page in PAGES.items():
            times = side_by_side(
                partial(get, large, page), partial(get, small, page), inputs=range(500, 1000, 50)
            )
            yield row(f"{name} at {size:,}", *times, "ms", "at 1,000", "at most 3")


def cold_rows(catalogs: Catalogs, size: int) -> Iterator[Row]:
    """Each method's "View SQL" link as the first use of its index, then ten new pictures."""
    with TemporaryDirectory(dir=catalogs.work) as scratch:
        path = Path(shutil.copy(catalogs.path(size), scratch))
        with served(path) as (client, _):
            methods = re.findall(
                r'<option value="([^"]+)"[^>]*>\1:', get(client, "/similar/5").text
            )
            pages = [*(f"/similar/5?_by={method}" for method in methods), "?_color=teal&folder=07"]
            links = [
                re.search(r'href="([^"]+)">View SQL', get(client, page).text)[1] for page in pages
            ]
        with served(path) as (client, _):
            site = httpx.URL(client.gallery)
            failed = sum(
                client.get(site.join(html.unescape(link))).status_code != 200 for link in links
            )
            yield (
                f"View SQL links that fail on a cold index at {size:,}",
                f"{failed} of {len(links)}",
                "",
                "",
                "0",
            )
            usual = side_by_side(partial(get, client, "/similar/{key}"), inputs=range(1, 9))[0]
            command = [
                *DATASETTE,
                "cbir",
                "ingest",
                path,
                catalogs.folder(10, seed=2),
                "--workers",
                "1",
            ]
            with subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as adding:
                times = []
                while adding.poll() is None:
                    times.append(milliseconds(get, client, "/similar/7"))
            times.append(milliseconds(get, client, "/similar/7"))
            assert get(client, ".json").json()["count"] == size + 10
            yield row(
                "The slowest similar page while ten pictures are added",
                max(times),
                usual,
                "ms",
                "usually",
                "",
            )


def start_rows() -> Iterator[Row]:
    """Datasette has no switch to leave one plugin out, so the peer hides its entry point."""
    hide = (
        "import importlib.metadata as m; every = m.distributions; m.distributions = lambda **k:"
        " (d for d in every(**k) if not d._path.name.startswith('{}'));"
    )
    with TemporaryDirectory() as scratch:
        with closing(sqlite3.connect(path := f"{scratch}/plain.db")) as conn, conn:
            conn.execute("create table notes (a, b, c, d, e)")
            conn.executemany("insert into notes values (?, ?, ?, ?, ?)", ["abcde"] * 200)

        def run(hidden: str, arguments: list[str], _: None) -> None:
            script = hide.format(hidden) + "from datasette.cli import cli; cli()"
            subprocess.run(
                [sys.executable, "-c", script, *arguments], check=True, capture_output=True
            )

        for name, arguments in (
            ("`datasette --help`", ["--help"]),
            ("Starting and serving a table with no catalog", [path, "--get", "/plain/notes"]),
        ):
            times = side_by_side(
                partial(run, "nothing", arguments),
                partial(run, "datasette_cbir", arguments),
                rounds=21,
            )
            yield row(name, *times, "ms", "without the plugin", "at most 1.1")


def _one_request(client: httpx.Client, conn: sqlite3.Connection, pick: random.Random) -> str:
    """Make a request and check its answer against what an ingest does not change."""
    key, kind = (
        pick.randrange(1, DIFFERENT),
        pick.choice(["odh64", "look", "best", "color", "upload", "thumbnail"]),
    )
    (thumbnail,) = conn.execute(
        "select thumbnail from images_cbir_thumbnails where id = ?", [key]
    ).fetchone()
    old = "&id__lte=100000&_size=5" if kind == "odh64" else "&_size=5"
    if kind == "upload":
        response = client.post(f"{client.gallery}.json?_by=look{old}", files={"image": thumbnail})
    else:
        page = {"color": f".json?_color=teal{old}", "thumbnail": f"/thumbnail/{key}"}
        response = client.get(
            client.gallery + page.get(kind, f"/similar/{key}.json?_by={kind}{old}")
        )
    if response.status_code != 200:
        return str(response.status_code)
    if kind == "thumbnail":
        return "right" if response.content == thumbnail else "wrong"
    hits = [{"id": hit["id"], "score": hit["score"]} for hit in response.json()["rows"]]
    if kind != "best":  # Its scores follow the whole catalog. For the others, compare the old rows.
        call = (
            "cbir_by_color('images', 'teal', 5)"
            if kind == "color"
            else "cbir_similar('images', :query, 5, :by)"
        )
        values = (
            {"query": thumbnail, "by": "look"} if kind == "upload" else {"query": key, "by": kind}
        )
        expected = json.loads(conn.execute(f"select {call}", values).fetchone()[0])
        if (kept := [hit for hit in hits if hit["id"] <= DIFFERENT]) != expected[: len(kept)]:
            return "wrong"
    return "right" if len(hits) == 5 else "wrong"


def load_rows(catalogs: Catalogs) -> Iterator[Row]:
    def visit(number: int) -> Counter:
        pick = random.Random(number)
        with closing(catalogs.connect(DIFFERENT)) as conn:
            return Counter(
                _one_request(client, conn, pick) for _ in iter(lambda: time.time() < end, False)
            )

    more = catalogs.folder(20_000, seed=3)
    with TemporaryDirectory(dir=catalogs.work) as scratch:
        path = Path(shutil.copy(catalogs.path(DIFFERENT), scratch))
        command = [*DATASETTE, "cbir", "ingest", path, more, "--workers", "1"]
        with (
            served(path) as (client, server),
            subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as adding,
        ):
            end, memory = time.time() + LOAD_SECONDS, []
            with ThreadPoolExecutor(CLIENTS) as pool:
                visits = pool.map(visit, range(CLIENTS))
                for _ in range(6):
                    time.sleep(LOAD_SECONDS / 6)
                    memory.append(f"{server.memory_info().rss / 1e6:.0f}")
                answers = sum(visits, Counter())
            added = get(client, ".json").json()["count"] - DIFFERENT
            assert adding.poll() in (None, 0)
            adding.terminate()
    work = f"{CLIENTS} clients for {LOAD_SECONDS} s at {DIFFERENT:,}, while {added:,} are added"
    yield (
        work,
        ", ".join(f"{n:,} {what}" for what, n in answers.most_common()),
        "",
        "",
        "no 500, none wrong",
    )
    yield "The server's memory, each 10 s of that", f"{', '.join(memory)} MB", "", "", "levels off"


def rows(catalogs: Catalogs, size: int) -> Iterator[Row]:
    yield from page_rows(catalogs, size)
    yield from cold_rows(catalogs, size)
    yield from start_rows()
    yield from load_rows(catalogs)
