"""Cells that hold an http(s) address."""

import re
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from urllib.parse import unquote

from ..catalog.writer import Entry, Failure
from .run import Content

AT_ONCE = 16
IIIF_SIDE = 768
IIIF_SIZE = f"!{IIIF_SIDE},{IIIF_SIDE}"
IIIF_IMAGE = re.compile(
    r"(?P<region>.+/(?:full|square|(?:pct:)?[\d.]+(?:,[\d.]+){3}))"
    r"/\^?(?P<size>max|full|pct:[\d.]+|!?\d{0,9},\d{0,9})"
    r"(?P<rest>/!?[\d.]+/(?:default|color|gray|grey|bitonal|native)\.\w+(?:\?.*)?)"
)
ESCAPED_SIZE = re.compile(r"(?<=/)[^/]*(?=/[^/]+/[^/]+$)")
IIIF_INFO = re.compile(r"(?P<image>.+)/info\.json(?P<query>\?.*)?")


@dataclass(frozen=True)
class Address:
    url: str


def is_address(text: str) -> bool:
    return text.lstrip()[:8].lower().startswith(("http://", "https://"))


def addresses_to_try(url: str) -> list[str]:
    """A small size first if this is a IIIF image, though a server need not offer one."""
    plain = ESCAPED_SIZE.sub(lambda found: unquote(found[0]), url)
    if (match := IIIF_IMAGE.fullmatch(plain)) and not _is_small(match["size"]):
        return [f"{match['region']}/{IIIF_SIZE}{match['rest']}", url]
    if match := IIIF_INFO.fullmatch(url):
        rest = f"0/default.jpg{match['query'] or ''}"
        return [f"{match['image']}/full/{size}/{rest}" for size in (IIIF_SIZE, "max", "full")]
    return [url]


def _is_small(size: str) -> bool:
    return "," in size and all(int(side or 0) <= IIIF_SIDE for side in size.lstrip("!").split(","))


def download_in_order(
    items: Iterable[tuple[Entry, Content | Address]],
) -> Generator[tuple[Entry, Content], None, None]:
    """The same items, with what each address holds in its place."""
    ahead: deque[tuple[Entry, Content | Future[bytes | Failure]]] = deque()

    def oldest() -> tuple[Entry, Content]:
        entry, content = ahead.popleft()
        return entry, content.result() if isinstance(content, Future) else content

    with ExitStack() as stack:
        downloader = None
        for entry, content in items:
            if isinstance(content, Address):
                from .download import Downloader  # Every worker would wait for httpx to load.

                downloader = downloader or stack.enter_context(closing(Downloader()))
                ahead.append((entry, downloader.start(addresses_to_try(content.url))))
            else:
                ahead.append((entry, content))
            while ahead and (len(ahead) >= AT_ONCE or not isinstance(ahead[0][1], Future)):
                yield oldest()
        while ahead:
            yield oldest()
