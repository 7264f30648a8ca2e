import pytest
from hypothesis import given
from hypothesis import strategies as st

from datasette_cbir.errors import CbirError
from datasette_cbir.features.color_query import ColorQuery, WantedColor, parse_spec

WANTED = st.builds(
    WantedColor, st.tuples(*[st.integers(0, 255)] * 3), st.none() | st.floats(1e-9, 0.2)
)


def test_a_spec_holds_colors_shares_and_options():
    query = parse_spec(" Teal : 0.6, #ff8800:10 %,f00, tolerance=12.5, backdrop=ignore,")
    colors = WantedColor((0, 128, 128), 0.6), WantedColor((255, 136, 0), 0.1)
    assert query == ColorQuery((*colors, WantedColor((255, 0, 0))), 12.5, True)
    assert str(query) == "teal:0.6,ff8800:0.1,red,tolerance=12.5,backdrop=ignore"


@given(st.lists(WANTED, min_size=1, max_size=5), st.floats(0, 100), st.booleans())
def test_a_query_reads_back_from_its_text(colors, tolerance, ignore_backdrop):
    query = ColorQuery(tuple(colors), tolerance, ignore_backdrop)
    assert parse_spec(str(query)) == query


def test_shares_may_add_up_to_exactly_one():
    assert len(parse_spec("red:0.1,blue:0.2,teal:30%,tan:0.4").colors) == 4


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "1 to 5 colors"),
        ("tolerance=5", "1 to 5 colors"),
        ("red,tan,blue,teal,gold,pink", "1 to 5 colors"),
        ("reddish", "not a color"),
        ("red:", "not a share"),
        ("red:lots", "not a share"),
        *[(f"red:{share}", "above 0") for share in ["0", "-1", "60", "101%", "nan", "inf"]],
        ("red:0.7,blue:40%", "110%"),
        *[(f"red,tolerance={value}", "0 to 100") for value in ["", "-1", "nan", "101"]],
        ("red,backdrop=maybe", "not an option"),
        ("red" + " " * 500, "short text"),
        (7, "short text"),
    ],
)
def test_a_bad_spec_is_refused_with_the_cause(spec, cause):
    with pytest.raises(CbirError, match=cause):
        parse_spec(spec)


@pytest.mark.parametrize("color", [(1, 2), (0, 0, 256), (0.5, 0, 0), "red"])
def test_a_wanted_color_is_three_levels(color):
    with pytest.raises(CbirError, match="three whole numbers"):
        WantedColor(color)
