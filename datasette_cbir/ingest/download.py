"""Fetching pictures by their addresses: several at once, politely, and within limits."""

import asyncio
import email.utils
import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC
from importlib.metadata import version

import httpx

from ..catalog.writer import Failure
from ..errors import CbirError

MAX_BYTES = 64 << 20
SECONDS = 60.0
"""For one request, from its first byte to its answer's last."""
SILENT_SECONDS = 20.0
PER_HOST = 4
ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120.0
FAILURES_IN_A_ROW = 20
"""After so many pictures that a host failed to serve, it is left alone until the next run."""
MAX_REDIRECTS = 5
RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504})


class Refused(Exception):
    """One request failed. The text leaves out the address, which may hold a password."""

    def __init__(self, error: str, status: int = 0, retry: bool = False, pause: float = 0) -> None:
        super().__init__(error)
        self.status, self.retry, self.pause = status, retry, pause
        self.is_outage = retry or not status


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
        try:
            self._client = httpx.AsyncClient(headers=headers, timeout=SILENT_SECONDS)
        except (ImportError, ValueError) as error:
            raise CbirError(f"Cannot use the proxy that the environment names: {error}") from None
        self._hosts: defaultdict[bytes, Host] = defaultdict(Host)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, urls: list[str]) -> Future[bytes | Failure]:
        """Begin to fetch the first of some addresses that its server has."""
        return asyncio.run_coroutine_threadsafe(self._download(urls), self._loop)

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

    async def _download(self, urls: list[str]) -> bytes | Failure:
        for address in urls:
            try:
                return await self._follow(self._client.build_request("GET", address))
            except (httpx.InvalidURL, ValueError):
                return Failure("It is not a valid address")
            except Refused as refusal:
                failure = Failure(str(refusal), passing=True)
                if refusal.is_outage and refusal.status != httpx.codes.INTERNAL_SERVER_ERROR:
                    break  # But a 500 is how some IIIF servers refuse a size.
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
                        host.failures = host.failures + 1 if refusal.is_outage else 0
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
        except (TimeoutError, httpx.TimeoutException):
            raise Refused("The download took too long") from None
        except (httpx.HTTPError, OSError) as error:  # httpx lets some TLS errors through.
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
    too_large = Refused(f"The download is over the limit of {MAX_BYTES:,} bytes", status)
    if int(response.headers.get("Content-Length", 0)) > MAX_BYTES:
        raise too_large
    if response.headers.get("Content-Encoding", "gzip").lower() not in ("gzip", "identity", ""):
        # Other packings, or several, can swell without bound before they are counted.
        raise Refused("The server packed it in a way that was not asked for", status)
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_BYTES:
            raise too_large
    if body[:256].lstrip().startswith(b"<"):  # A page that says "sign in" or "back soon".
        raise Refused("The server answered with a page, not a picture", status)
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
