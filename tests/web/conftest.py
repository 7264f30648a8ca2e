import sqlite3
from contextlib import closing

import pytest
from datasette.app import Datasette

from datasette_cbir.ingest import ingest_table
from tests.support import ALPHA


@pytest.fixture
async def serve():
    """Starts a Datasette of either version. `config` is what 0.65 calls metadata."""
    started = []

    async def serve(*files, config=None, **options):
        options["config" if ALPHA else "metadata"] = config or {}
        started.append(datasette := Datasette([str(file) for file in files], **options))
        await datasette.invoke_startup()
        return datasette

    yield serve
    for datasette in started:
        if ALPHA:
            datasette.close()
        else:
            datasette.executor.shutdown()
            for db in datasette.databases.values():
                db.close()


@pytest.fixture
async def client(serve, demo_db):
    return (await serve(demo_db)).client


@pytest.fixture
def make_museum(tmp_path, demo_pictures):
    """Makes a user's own table of six pictures, with the given key columns, and describes it."""

    def make_museum(columns, keys, table='my "odd".table'):
        quoted = '"' + table.replace('"', '""') + '"'
        with closing(sqlite3.connect(path := tmp_path / "museum.db")) as conn, conn:
            conn.execute(f"create table {quoted} (title text, [the picture] blob{columns})")
            for i, key in enumerate(keys):
                row = [f"<b>Object {i}</b>", demo_pictures[10 * i].read_bytes(), *key]
                conn.execute(f"insert into {quoted} values ({','.join('?' * len(row))})", row)
        ingest_table(path, table, "the picture", workers=1)
        return path, table, quoted

    return make_museum
