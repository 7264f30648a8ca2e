"""Every command, search and page, at each size of catalog."""

import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .catalogs import Catalogs
from .crops import photos
from .search import similar
from .serving import DATASETTE, get, served
from .timing import amount, milliseconds, side_by_side

METHODS = (
    "best",
    "look",
    "odh64",
    "odh64-cosine",
    "cascade",
    "layer1",
    "layer3",
    "dominant",
    "color_width",
)
PAGES = {
    "thumbnail": "/thumbnail/{key}",
    "similar, by a region": "/similar/{key}?_region=10,10,60,60",
    "similar, filtered by an unindexed column": "/similar/{key}?width__gt=200",
    "gallery, filtered by an unindexed column": "?width__gt=200&_sort=hue",
    "figures": "/figures/{key}",
    "match": "/match/{key}?_with=1",
    "statistics, once counted": "/statistics",
}
KEYS = range(100, 1000, 100)


def command(*arguments: object) -> float:
    run = partial(subprocess.run, check=True, capture_output=True)
    return milliseconds(run, [*DATASETTE, "cbir", *map(str, arguments)]) / 1000


def measure(catalogs: Catalogs, size: int) -> Iterator[tuple[str, str]]:
    path, conn, photo = catalogs.path(size), catalogs.connect(size), photos(catalogs.data)[0]
    for method in METHODS:
        (time,) = side_by_side(partial(similar, conn, method), inputs=KEYS, rounds=3)
        yield f"`cbir_similar`, `{method}`", amount(time, "ms")
    with served(path) as (client, server):
        yield "A server's memory after start-up", amount(server.memory_info().rss / 1e6, "MB")
        for name, page in PAGES.items():
            (time,) = side_by_side(partial(get, client, page), inputs=KEYS[:4], rounds=3)
            yield f"Page: {name}", amount(time, "ms")
        (time,) = side_by_side(
            lambda _: client.post(client.gallery, content=photo.read_bytes()).raise_for_status()
        )
        yield "Page: search by upload", amount(time, "ms")
        table = client.gallery.replace("/-/cbir", "") + "?_nofacet=1&_nosuggest=1"
        (time,) = side_by_side(lambda _: client.get(table).raise_for_status())
        yield "Page: Datasette's table, with thumbnails", amount(time, "ms")
    yield "`search --id`, with start-up", amount(command("search", path, "--id", 5), "s")
    yield "`search IMAGE`, with start-up", amount(command("search", path, photo), "s")
    yield (
        "`evaluate --by best`",
        amount(command("evaluate", path, "--label", "folder", "--by", "best"), "s"),
    )
    yield "`duplicates`", amount(command("duplicates", path, "--json"), "s")
    yield "The file", amount(path.stat().st_size / 1e6, "MB")


def rows(catalogs: Catalogs, sizes: Sequence[int]) -> Iterator[list[str]]:
    columns = [dict(measure(catalogs, size)) for size in sizes]
    for work in columns[0]:
        yield [work, *(column[work] for column in columns)]


def reduce_rows(data: Path) -> Iterator[list[str]]:
    photo = data / "camera" / "Nikon D3100.jpg"
    with TemporaryDirectory() as scratch:
        for method in ("odh64", "layer1", "lbg64"):
            seconds = command("reduce", photo, f"{scratch}/out.png", "--by", method)
            yield [f"`reduce --by {method}` of a camera JPEG, with start-up", amount(seconds, "s")]
