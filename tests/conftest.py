import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from datasette_cbir import register_functions
from datasette_cbir.ingest import ingest

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DEMO_PICTURES = Path(__file__).parent.parent / "demo_db" / "pictures"


@pytest.fixture(scope="session")
def test_data():
    """The folder of labelled photo sets, camera files and format samples."""
    if not os.environ.get("CBIR_TEST_DATA"):
        pytest.skip("CBIR_TEST_DATA is not set")
    return Path(os.environ["CBIR_TEST_DATA"])


@pytest.fixture(scope="session")
def demo_pictures():
    return sorted(DEMO_PICTURES.rglob("*.*"))


@pytest.fixture(scope="session")
def demo_db(tmp_path_factory):
    """A catalog of the demo's pictures, with LBG. Tests that write use `own_db`."""
    path = tmp_path_factory.mktemp("demo") / "demo.db"
    ingest(path, [DEMO_PICTURES], with_features=["lbg"])
    return path


@pytest.fixture
def own_db(demo_db, tmp_path):
    return Path(shutil.copy(demo_db, tmp_path))


@pytest.fixture
def connect():
    """Opens connections that have the SQL functions, and closes them afterwards."""
    with ExitStack() as stack:

        def connect(path=":memory:"):
            conn = stack.enter_context(closing(sqlite3.connect(path)))
            register_functions(conn)
            return conn

        yield connect


@pytest.fixture
def conn(connect, demo_db):
    return connect(demo_db)


@pytest.fixture
def cbir():
    """Runs `datasette cbir` with some arguments."""
    from datasette.cli import cli

    return lambda *arguments: CliRunner().invoke(cli, ["cbir", *map(str, arguments)])
