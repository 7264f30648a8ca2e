"""Kills, crashes, full disks and company."""

import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from datasette_cbir import pictures
from datasette_cbir.catalog import database
from datasette_cbir.catalog.journal import roll_back_killed_write
from datasette_cbir.errors import CbirError
from datasette_cbir.ingest import describe, ingest, pool, processes, run
from datasette_cbir.ingest.cluster import dask_executor
from tests.ingest.support import (
    POISON_WIDTH,
    Database,
    counts,
    crash_on_poison,
    picture,
    width_feature,
    write,
)

REPOSITORY = Path(__file__).parents[2]
FILES = {f"{n:02}.png": n for n in range(20)}
POISONED = FILES | {"07x.png": picture(1, size=(POISON_WIDTH, 9))}


def test_twenty_kills_end_in_the_catalog_of_one_clean_run(db, photos, tmp_path):
    db.ingest(write(photos, {f"old/{n}.png": n for n in range(30)}))
    clean = Database(shutil.copy(db.path, tmp_path / "clean.db"))
    (photos / "old").rename(photos / "moved")
    (photos / "moved/3.png").unlink()
    write(photos, {f"new/{n}.png": n for n in range(100, 300)} | {"moved/4.png": 99, "x.png": b"x"})
    script = [sys.executable, "-m", "tests.ingest.killed_runs", db.path, photos]
    subprocess.run(script, cwd=REPOSITORY, check=True)
    for each in (db, clean):
        each.ingest(photos, with_features=["lbg"], prune=True)
    assert db.contents() == clean.contents() and len(db.ids()) == 229
    assert list(db.path.parent.iterdir()) == [db.path]


def test_workers_of_an_unguarded_script_end_when_it_is_killed(db, photos, tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys\nfrom datasette_cbir.ingest import ingest\n"
        "def wait(stage, done, total):\n"
        "    if done:\n        print('working', flush=True)\n        input()\n"
        "ingest(*sys.argv[1:], workers=2, progress=wait)"
    )
    command = [sys.executable, tmp_path / "script.py", db.path, write(photos, FILES)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        assert script.stdout.readline() == b"working\n"
        children = psutil.Process(script.pid).children()
        with pytest.raises(CbirError, match="Another ingest"):
            db.ingest(photos)
        script.kill()
    deadline = time.monotonic() + 30
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(children) >= 2 and not any(map(is_alive, children))
    assert db.ingest(photos).added == len(FILES)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_picture_that_kills_its_worker_fails_alone(db, photos, install):
    install(width_feature(crash_on_poison))
    assert counts(ingest(db.path, write(photos, POISONED), workers=1)) == {"added": 20, "failed": 1}
    assert "crashed" in db.failures()["07x.png"]
    assert db.values("select path from images order by id") == list(FILES)


def test_a_task_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(processes, "PATIENCE_SECONDS", 0.2)
    with processes.Processes(1) as workers:
        assert isinstance(workers.submit(time.sleep, 1000).exception(), BrokenExecutor)


def test_this_machine_takes_over_from_an_executor_that_stops(db, photos):
    executor, messages = ThreadPoolExecutor(1), []

    def stop(stage, done, total):
        executor.shutdown()
        messages.append(stage)

    report = ingest(db.path, write(photos, FILES), workers=1, executor=executor, progress=stop)
    assert counts(report) == {"added": 20} and any("does the rest" in text for text in messages)


def test_a_worker_is_sent_the_files_that_it_cannot_see(db, photos, monkeypatch):
    def elsewhere(job):
        return replace(job, content=photos / "no") if isinstance(job.content, Path) else job

    monkeypatch.setattr(
        pool, "describe_all", lambda jobs: describe.describe_all([*map(elsewhere, jobs)])
    )
    assert counts(db.ingest(write(photos, FILES))) == {"added": 20}


def test_a_dask_cluster_makes_the_same_catalog_past_a_crash(db, photos, tmp_path, install):
    distributed = pytest.importorskip("distributed")
    install(width_feature(crash_on_poison))
    local = Database(tmp_path / "local.db")
    local.ingest(write(photos, FILES))
    write(photos, {"07x.png": POISONED["07x.png"]})
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    messages = []
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, scheduler_kwargs={"allowed_failures": 0}, **options
        ) as cluster,
        dask_executor(cluster.scheduler_address) as (executor, threads),
    ):
        ingest(db.path, photos, executor=executor, progress=lambda text, *_: messages.append(text))
    assert threads == 2 and db.contents()[:-1] == local.contents()[:-1]
    assert list(db.failures()) == ["07x.png"] and not any("the rest" in text for text in messages)


def test_large_decodes_share_the_budget(db, photos, monkeypatch):
    read_picture, held, peaks = pictures.read_picture, [], []
    rooms = {24: pool.LARGE_ROOM * 2 // 5, 25: pool.LARGE_ROOM * 3}

    def hungry(file, reserve):
        found = read_picture(file)
        with reserve(room := rooms.get(found.width, 0)):
            held.append(room)
            time.sleep(0.02)
            peaks.append(sorted(held))
            held.remove(room)
        return found

    monkeypatch.setattr(pictures, "read_picture", hungry)
    write(photos, FILES | {"09x.png": picture(1, size=(25, 9))})
    with ThreadPoolExecutor(8) as executor:
        assert ingest(db.path, photos, workers=8, executor=executor).added == 21
    assert [rooms[25]] in peaks
    assert all(sum(peak) <= pool.LARGE_ROOM or len(peak) == 1 for peak in peaks)


def test_a_full_disk_leaves_a_whole_catalog_to_finish(db, photos, tmp_path, monkeypatch):
    @contextmanager
    def nearly_full(path):
        with database.open_for_writing(path) as conn:
            [(pages,)] = conn.execute("pragma page_count")
            conn.execute(f"pragma max_page_count = {pages + 8}")
            yield conn

    db.ingest(write(photos, {"00.png": 0}))
    write(photos, {f"{n:02}.png": n for n in range(1, 60)})
    with monkeypatch.context() as patch:
        patch.setattr(run, "open_for_writing", nearly_full)
        patch.setattr(run, "COMMIT_PICTURES", 2)
        with pytest.raises(sqlite3.OperationalError, match="full"):
            db.ingest(photos)
    assert 1 < len(db.ids()) < 60
    clean = Database(tmp_path / "clean.db")
    db.ingest(photos), clean.ingest(photos)
    assert db.contents() == clean.contents()


def test_a_large_transaction_keeps_no_reader_out_before_its_commit(db):
    db.rows("create table t (x)")
    with database.open_for_writing(db.path) as conn, database.transaction(conn):
        conn.executemany("insert into t values (zeroblob(10000))", [()] * 1000)
        assert db.values("select count(*) from t") == [0]


def test_the_journal_of_a_killed_writer_is_rolled_back_and_a_live_one_is_not(db, tmp_path):
    db.rows("create table t (x)")
    killed = tmp_path / "killed.db"
    with closing(sqlite3.connect(db.path)) as writer:
        writer.executemany("insert into t values (zeroblob(10000))", [()] * 1000)
        roll_back_killed_write(db.path)
        for suffix in ("", "-journal"):
            shutil.copy(f"{db.path}{suffix}", f"{killed}{suffix}")
        writer.commit()
    assert db.values("select count(*) from t") == [1000]
    with closing(sqlite3.connect(f"{killed.as_uri()}?mode=ro", uri=True)) as reader:
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            reader.execute("select * from t")
        roll_back_killed_write(killed)
        assert reader.execute("select * from t").fetchall() == []


def test_a_reader_sees_whole_pictures_throughout(db, photos, monkeypatch):
    db.ingest(write(photos, {"00.png": 0}))
    monkeypatch.setattr(run, "COMMIT_PICTURES", 1)
    sql = "select count(*), (select count(*) from images_cbir_thumbnails) from images"
    seen, done = set(), threading.Event()

    def read():
        while not done.wait(0.001):
            seen.update(db.rows(sql))

    with ThreadPoolExecutor(1) as readers:
        reading = readers.submit(read)
        try:
            db.ingest(write(photos, FILES), progress=lambda *_: seen.update(db.rows(sql)))
        finally:
            done.set()
        reading.result()
    assert len(seen) >= 19 and all(rows == thumbnails for rows, thumbnails in seen)


def test_a_copy_of_a_served_wal_database_is_whole_or_the_report_says_not(
    db, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(database, "CHECKPOINT_SECONDS", 0)
    db.rows("pragma journal_mode = wal")
    db.ingest(write(photos, {"a.png": 1}))
    with closing(sqlite3.connect(db.path, isolation_level=None)) as reader:
        reader.execute("begin")
        reader.execute("select * from images").fetchall()
        assert "WAL" in db.ingest(write(photos, {"b.png": 2})).notes[0]
        reader.execute("commit")
        assert db.ingest(photos).notes == []
        assert len(Database(shutil.copy(db.path, tmp_path / "copy.db")).ids()) == 2
