"""Hands any bytes to every reader and parser that a visitor can reach.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.fuzz -max_total_time=120

That needs atheris, and takes a folder of small pictures to start from.
The tests run the same checks on seeded inputs.
"""

import inspect
import logging
import sqlite3
import sys
from contextlib import suppress

from datasette_cbir import CbirError

CALLS = {
    "hist_intersect(:a, :b)": (0, 1),
    "hist_cosine(:a, :b)": (0, 1),
    "layer_distance(:a, :b)": (0, 2),
    "unmatched_share(:a, :b)": (0, 2),
    "vector_similarity(:a, :b)": (-1, 1),
    "dominant_dist(:a, :b)": (0, 300),
    "color_share(:a, 'teal')": (0, 1),
    "color_match(:a, 'teal:0.5,red')": (0, 1),
    "json_valid(cbir_inspect(:a))": (1, 1),
}


def call_everything(conn, blob, whole):
    """Each function gives a number in its range, or an error whose cause is known."""
    for call, (lowest, highest) in CALLS.items():
        for a, b in ((blob, whole), (whole, blob), (blob, blob)):
            try:
                result = conn.execute(f"select {call}", {"a": a, "b": b}).fetchone()[0]
                assert lowest <= result <= highest, call
            except sqlite3.OperationalError:
                assert "failed" not in conn.execute("select cbir_last_error()").fetchone()[0]


def parse_everything(data):
    """Each parser gives a result or a `CbirError`."""
    from datasette_cbir import plugins
    from datasette_cbir.catalog.keys import parse_key, parse_keys
    from datasette_cbir.catalog.names import Tables
    from datasette_cbir.catalog.record import Catalog
    from datasette_cbir.features.color_query import parse_spec
    from datasette_cbir.web.regions import Region
    from datasette_cbir.web.uploads import parse_upload

    text = data.decode(errors="replace")
    parsers = [
        lambda: parse_spec(text),
        lambda: Region.parse(text),
        lambda: parse_upload("image/jpeg", data),
        lambda: parse_upload("multipart/form-data; boundary=x", data),
    ]
    for columns, integers in ((("id",), True), (("id",), False), (("a", "b"), False)):
        catalog = Catalog(Tables("t"), "", "c", columns, integers, False, {})
        parsers += [lambda c=catalog: parse_key(c, text), lambda c=catalog: parse_keys(c, text)]
    for name in ("odh8", "layer1", "look"):
        measure = plugins.methods()[name].measure
        parsers.append(lambda m=measure: m.scan(m.pack([data, data]), data, None))
    for parser in parsers:
        with suppress(CbirError):
            parser()


def main():
    import atheris

    from datasette_cbir import register_functions
    from datasette_cbir.search.warm import example_values

    logging.disable(logging.WARNING)
    register_functions(conn := sqlite3.connect(":memory:"))
    examples = [value for value in example_values().values() if isinstance(value, bytes)]

    def run(data):
        parse_everything(data)
        if data:  # A true header, with its length put right, gets past the first checks.
            whole = examples[data[0] % len(examples)]
            body = data[1:] + (whole[7 + len(data) :] if data[0] & 128 else b"")
            blob = whole[:6] + len(body).to_bytes(2, "little") + body
            parse_everything(blob)
            call_everything(conn, blob, whole)
            call_everything(conn, data, whole)

    run(b"x")  # Imports every reader. Kernels cannot be instrumented, so pick out the rest.
    for name, module in list(sys.modules.items()):
        if name.startswith("datasette_cbir."):
            for function in vars(module).values():
                if inspect.isfunction(function) and function.__module__ == name:
                    atheris.instrument_func(function)
    atheris.Setup(sys.argv, atheris.instrument_func(run))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
