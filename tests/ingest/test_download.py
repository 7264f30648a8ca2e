import email.utils
import gzip
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from datasette_cbir.ingest import download
from datasette_cbir.ingest.addresses import addresses_to_try
from tests.ingest.support import counts, picture

PICTURE = picture(1)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, time.time()))
        status, headers, body = self.server.answer(self.path)
        try:
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)
        except ConnectionError:
            pass

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(db, monkeypatch):
    """Fill a table with addresses on a server whose answers a function gives."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def serve(answer, *paths):
            server.answer, server.requests = answer, []
            db.rows("create table t (image)")
            for path in paths:
                db.rows("insert into t values (?)", f"http://127.0.0.1:{server.server_port}{path}")
            return server.requests

        yield serve
        server.shutdown()


def in_turn(*answers):
    waiting = iter(answers)
    return lambda path: next(waiting)


def test_downloads_are_concurrent_within_the_limit_and_not_repeated(db, serve):
    together, active, most = threading.Barrier(download.PER_HOST, timeout=20), set(), []

    def answer(path):
        active.add(path)
        together.wait()
        time.sleep(0.02)
        most.append(len(active))
        active.remove(path)
        return 200, {}, picture(int(path[1:]), size=(int(path[1:]), 9))

    requests = serve(answer, *(f"/{n}" for n in range(1, 13)))
    assert counts(db.ingest_table()) == {"added": 12}
    assert db.rows("select id, width from t_cbir_files") == [(n, n) for n in range(1, 13)]
    assert counts(db.ingest_table()) == {"unchanged": 12}
    assert max(most) == download.PER_HOST and len(requests) == 12


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(db, serve, as_date):
    earliest = []

    def answer(path):
        if earliest:
            return (200, {}, PICTURE) if time.time() >= earliest[0] else (403, {}, b"")
        earliest.append(int(time.time()) + 1)
        pause = email.utils.formatdate(earliest[0], usegmt=True) if as_date else "1"
        return 429, {"Retry-After": pause}, b""

    serve(answer, "/a")
    assert counts(db.ingest_table()) == {"added": 1}


def test_a_server_that_asks_for_a_long_pause_is_left_for_the_next_run(db, serve):
    requests = serve(lambda path: (503, {"Retry-After": "3600"}, b""), *["/a"] * 30)
    assert db.ingest_table().failed == 30 and len(requests) <= download.PER_HOST


def test_a_server_that_keeps_failing_is_left_alone(db, serve, monkeypatch):
    monkeypatch.setattr(download, "FAILURES_IN_A_ROW", 2)
    serve(lambda path: (500, {}, b""), *["/a"] * 40)
    db.ingest_table()
    assert db.failures("t")["40"] == "Not tried, since its server kept failing"


def test_a_failure_is_tried_in_the_next_run_and_does_not_repeat_the_address(db, serve):
    serve(in_turn((404, {}, b""), (502, {}, b""), (200, {}, PICTURE)), "/a?token=secret")
    db.ingest_table()
    assert db.failures("t") == {"1": "The server answered 404 Not Found"}
    assert counts(db.ingest_table()) == {"added": 1}


def test_a_network_error_loses_no_features(db, serve):
    serve(in_turn((200, {}, PICTURE), (404, {}, b"")), "/a")
    db.ingest_table()
    assert counts(db.ingest_table(with_features=["lbg"])) == {"failed": 1, "outdated": 1}
    assert db.values("select count(odh64) from t_cbir") == [1]


def drip():
    while True:
        time.sleep(0.02)
        yield b"x"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {"Content-Length": "99999"}, b""), "over the limit"),
        ((200, {}, bytes(99999)), "over the limit"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(99999))), "over the limit"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "packed"),
        ((200, {}, drip()), "too long"),
        ((200, {"Content-Length": "5000"}, PICTURE), "download failed"),
        ((200, {}, b"\n<html>Sign in"), "a page"),
        ((302, {"Location": "/a"}, b""), "too many times"),
        ((302, {"Location": "ftp://127.0.0.1/a"}, b""), "not a valid address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_a_failure_with_its_cause(db, serve, monkeypatch, answer, cause):
    monkeypatch.setattr(download, "MAX_BYTES", 10_000)
    monkeypatch.setattr(download, "SECONDS", 0.5 if cause == "too long" else 60)
    serve(lambda path: answer, "/a")
    db.ingest_table()
    assert cause in db.failures("t")["1"]


def test_a_redirect_is_followed(db, serve):
    requests = serve(in_turn((301, {"Location": "/b"}, b""), (200, {}, PICTURE)), "/a")
    assert db.ingest_table().added == 1 and [path for path, _ in requests] == ["/a", "/b"]


def test_a_iiif_server_that_fails_on_a_size_is_asked_as_the_cell_says(db, serve):
    serve(
        lambda path: (500, {}, b"") if "768" in path else (200, {}, PICTURE),
        "/x/full/max/0/default.jpg",
    )
    assert db.ingest_table().added == 1


def test_a_tls_error_fails_one_picture(db, serve, monkeypatch):
    async def body(response, read=download._body):
        if response.url.path == "/bad":
            raise ssl.SSLError("bad record mac")
        return await read(response)

    monkeypatch.setattr(download, "_body", body)
    serve(lambda path: (200, {}, PICTURE), "/a", "/bad", "/c")
    assert db.ingest_table().added == 2
    assert db.failures("t") == {"2": "The download failed: SSLError"}


def test_a_iiif_server_that_cannot_scale_is_asked_as_the_cell_says(db, serve):
    requests = serve(in_turn((501, {}, b""), (200, {}, PICTURE)), "/x/full/max/0/default.jpg")
    assert db.ingest_table().added == 1
    assert [path.split("/")[3] for path, _ in requests] == ["!768,768", "max"]


@pytest.mark.parametrize(
    ("path", "first"),
    [
        ("x/full/full/0/native.jpg", "x/full/!768,768/0/native.jpg"),
        ("x/0,0,90,90/max/90/default.png?k=1", "x/0,0,90,90/!768,768/90/default.png?k=1"),
        ("a%2Fb/full/%5Emax/0/default.jpg", "a%2Fb/full/!768,768/0/default.jpg"),
        ("x/full/2000%2C/0/default.jpg", "x/full/!768,768/0/default.jpg"),
        ("x/full/3000,/0/default.jpg", "x/full/!768,768/0/default.jpg"),
        ("x/full/pct:50/0/default.jpg", "x/full/!768,768/0/default.jpg"),
        ("x/full/200,/0/default.jpg", "x/full/200,/0/default.jpg"),
        ("x/info.json", "x/full/!768,768/0/default.jpg"),
        ("full/max/a.jpg", "full/max/a.jpg"),
    ],
)
def test_a_iiif_image_is_asked_for_a_small_size(path, first):
    assert addresses_to_try(f"http://127.0.0.1/{path}")[0] == f"http://127.0.0.1/{first}"
