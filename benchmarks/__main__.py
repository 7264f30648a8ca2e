"""Print the tables of docs/performance.md: python -m benchmarks DATA WORK

DATA holds `camera/`, `corel1k/` and `grocery/`. WORK is a folder for about 15 GB of catalogs,
which later runs reuse.
"""

import argparse
from pathlib import Path

from . import ingest, search, serving, sizes
from .catalogs import DIFFERENT, Catalogs
from .timing import HEADINGS, print_table

PARTS = ("search", "serving", "ingest", "sizes")
SIZE = 1_000_000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("work", type=Path)
parser.add_argument("--only", choices=PARTS, action="append")

if __name__ == "__main__":
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    catalogs, parts = Catalogs(arguments.data, arguments.work), arguments.only or PARTS
    tables = {
        "search": search.rows(catalogs, SIZE),
        "serving": serving.rows(catalogs, SIZE),
        "ingest": ingest.rows(arguments.data),
    }
    for name in filter(tables.__contains__, parts):
        print_table(HEADINGS, tables[name])
    if "sizes" in parts:
        counts = (1000, DIFFERENT, SIZE)
        print_table(["work", *(f"{count:,}" for count in counts)], sizes.rows(catalogs, counts))
        print_table(["work", "time"], sizes.reduce_rows(arguments.data))
