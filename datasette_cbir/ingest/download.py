"""Fetching pictures by their addresses: several at once, politely, and within limits."""

import asyncio
import email.utils
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import UTC
from importlib.metadata import version

import httpx

from ..catalog.writer import Entry, Failure
from .run import Content

MAX_BYTES = 64 << 20
SECONDS = 60.0
"""For one request, from its first byte to its answer's last."""
AT_ONCE = 16
PER_HOST = 4
ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120.0
FAILURES_IN_A_ROW = 20
"""After so many pictures that a host failed to serve, it is left alone until the next run."""
MAX_REDIRECTS = 5
RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
IIIF_SIZE = "!768,768"
IIIF_IMAGE = re.compile(
    r"(?P<region>.+/(?:full|square|(?:pct:)?[\d.]+(?:,[\d.]+){3}))/(?:\^?max|full)"
    r"(?P<rest>/!?[\d.]+/(?:default|color|gray|grey|bitonal|native)\.\w+(?:\?.*)?)"
)
IIIF_INFO = re.compile(r"(?P<image>.+)/info\.json(?P<query>\?.*)?")


@dataclass(frozen=True)
class Address:
    url: str


def is_address(text: str) -> bool:
    return text.lstrip()[:8].lower().startswith(("http://", "https://"))


def addresses_to_try(url: str) -> list[str]:
    """A small size first if this is a IIIF image, though a server need not offer one."""
    if match := IIIF_IMAGE.fullmatch(url):
        return [f"{match['region']}/{IIIF_SIZE}{match['rest']}", url]
    if match := IIIF_INFO.fullmatch(url):
        rest = f"0/default.jpg{match['query'] or ''}"
        return [f"{match['image']}/full/{size}/{rest}" for size in (IIIF_SIZE, "max", "full")]
    return [url]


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
                downloader = downloader or stack.enter_context(closing(Downloader()))
                ahead.append((entry, downloader.start(content.url)))
            else:
                ahead.append((entry, content))
            while ahead and (len(ahead) >= AT_ONCE or not isinstance(ahead[0][1], Future)):
                yield oldest()
        while ahead:
            yield oldest()


class Refused(Exception):
    """One request failed. The text leaves out the address, which may hold a password."""

    def __init__(self, error: str, status: int = 0, retry: bool = False, pause: float = 0) -> None:
        super().__init__(error)
        self.status, self.retry, self.pause = status, retry, pause


@dataclass
class Host:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(PER_HOST))
    not_before: float = 0.0
    failures: int = 0


class Downloader:
    """An event loop in a thread of its own, since only a task can be stopped at a deadline."""

    def __init__(self) -> None:
        agent = f"datasette-cbir/{version('datasette-cbir')}"
        headers = {"User-Agent": agent, "Accept-Encoding": "identity"}
        self._client = httpx.AsyncClient(headers=headers, timeout=None)
        self._hosts: defaultdict[bytes, Host] = defaultdict(Host)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, url: str) -> Future[bytes | Failure]:
        return asyncio.run_coroutine_threadsafe(self._download(url), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._cancel(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cancel(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._client.aclose()

    async def _download(self, url: str) -> bytes | Failure:
        for address in addresses_to_try(url):
            try:
                return await self._follow(self._client.build_request("GET", address))
            except (httpx.InvalidURL, ValueError):
                return Failure("It is not a valid address")
            except Refused as refusal:
                failure = Failure(str(refusal), passing=True)
                if refusal.retry or not refusal.status:
                    break
        return failure

    async def _follow(self, request: httpx.Request) -> bytes:
        """Redirects are followed here, so that each host on the way gets its due."""
        for _ in range(MAX_REDIRECTS + 1):
            if request.url.scheme not in ("http", "https") or (request.url.port or 0) > 0xFFFF:
                raise ValueError
            answer = await self._persist(request, self._hosts[request.url.netloc])
            if isinstance(answer, bytes):
                return answer
            request = answer
        raise Refused("The server redirected it too many times")

    async def _persist(self, request: httpx.Request, host: Host) -> bytes | httpx.Request:
        attempt = 0
        while True:
            async with host.turns:
                await _wait_for(host)
                try:
                    answer = await self._request(request)
                except Refused as refusal:
                    attempt += 1
                    host.not_before = max(host.not_before, time.monotonic() + refusal.pause)
                    if not refusal.retry or attempt == ATTEMPTS:
                        host.failures = host.failures + 1 if refusal.retry else 0
                        raise
                else:
                    host.failures = 0
                    return answer
            await asyncio.sleep(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))

    async def _request(self, request: httpx.Request) -> bytes | httpx.Request:
        try:
            async with asyncio.timeout(SECONDS):
                response = await self._client.send(request, stream=True)
                try:
                    return response.next_request or await _body(response)
                finally:
                    await response.aclose()
        except TimeoutError:
            raise Refused(f"The download took over {SECONDS:g} seconds", retry=True) from None
        except httpx.HTTPError as error:
            raise Refused(f"The download failed: {type(error).__name__}", retry=True) from None


async def _wait_for(host: Host) -> None:
    if host.failures >= FAILURES_IN_A_ROW:
        raise Refused("Not tried, since its server kept failing")
    while (pause := host.not_before - time.monotonic()) > 0:
        if pause > LONGEST_PAUSE_SECONDS:
            raise Refused("Its server asked to be left alone for now")
        await asyncio.sleep(pause)


async def _body(response: httpx.Response) -> bytes:
    if (status := response.status_code) != httpx.codes.OK:
        error = f"The server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        retry = status in RETRIED_STATUSES
        raise Refused(error, status, retry, _pause(response) if retry else 0)
    too_large = Refused(f"The download is over the limit of {MAX_BYTES:,} bytes")
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body)


def _pause(response: httpx.Response) -> float:
    """What `Retry-After` asks for, as seconds or as a date."""
    value = response.headers.get("Retry-After", "").strip()
    try:
        if value.isdecimal():
            return float(value)
        date = email.utils.parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except ValueError:
        return 0
