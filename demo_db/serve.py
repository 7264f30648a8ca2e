"""Build the demo's catalog and open it in a browser. Arguments are passed on to Datasette."""

import csv
import os
import sys
import threading
import time
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

import httpx
import sqlite_utils
from datasette.cli import cli
from datasette.version import __version__

HERE = Path(__file__).resolve().parent
GALLERY = "http://127.0.0.1:8001/-/cbir/demo/images"


def build(database: Path) -> None:
    """Ingest the pictures, then give each row its credits and index them for text search."""
    cli(["cbir", "ingest", str(database), str(HERE / "pictures")], standalone_mode=False)
    with (
        closing(sqlite_utils.Database(database)) as db,
        (HERE / "credits.csv").open(encoding="utf-8") as file,
    ):
        ids = {row["path"]: row["id"] for row in db["images"].rows}
        for credit in csv.DictReader(file):
            credit["credit"] = credit.pop("source")  # `images` has a source column of its own.
            db["images"].update(ids[credit.pop("path")], credit, alter=True)
        db["images"].enable_fts(["title", "maker"], replace=True)


def open_when_ready() -> None:
    for _ in range(600):
        with suppress(httpx.HTTPError):
            httpx.get(GALLERY, trust_env=False).raise_for_status()
            webbrowser.open(GALLERY)
            return
        time.sleep(0.5)


if __name__ == "__main__":
    os.chdir(HERE)  # The metadata names the pictures' folder from here.
    build(Path("demo.db"))
    if not sys.argv[1:]:
        threading.Thread(target=open_when_ready, daemon=True).start()
    # Datasette 1.0 reads canned queries only from its configuration.
    config = [] if __version__.startswith("0.") else ["--config", "metadata.yml"]
    cli(["serve", "demo.db", "--metadata", "metadata.yml", *config, *sys.argv[1:]])
