import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datasette_cbir.catalog.keys import parse_key, parse_keys
from datasette_cbir.catalog.names import Tables
from datasette_cbir.catalog.record import Catalog
from tests.fuzz import parse_everything


def catalog(*columns, integers=False):
    return Catalog(Tables("t"), "", "picture", columns, integers, False, {})


@given(
    st.lists(st.integers(-5, 10**6) | st.integers(-(2**63), 2**63 - 1)),
    st.sampled_from([",", ", "]),
)
def test_any_array_of_integers_is_read_as_json_reads_it(keys, comma):
    text = json.dumps(keys, separators=(comma, ":"))
    assert parse_keys(catalog("id", integers=True), text).tolist() == sorted(set(keys))


def test_items_that_no_row_could_have_match_nothing():
    text = '[null, "7", 3.0, 3.5, true, [1], 1e30]'
    assert parse_keys(catalog("id", integers=True), text).tolist() == [3, 7]


@pytest.mark.parametrize("given", ['[1,"é"]', '[ 1, "\\u00e9" ]'])
def test_a_compound_key_is_written_as_sqlite_writes_it(given):
    assert parse_key(catalog("a", "b"), given) == '[1,"é"]'
    assert parse_keys(catalog("a", "b"), f"[{given}, {json.dumps(given)}]").tolist() == ['[1,"é"]']


@settings(max_examples=200)
@given(
    st.binary(max_size=60)
    | st.text('[]0123456789,.:%-e"\\ud8 tealnif', max_size=30).map(str.encode)
)
def test_parsers_take_any_bytes(data):
    parse_everything(data)
