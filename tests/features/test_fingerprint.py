import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from datasette_cbir import plugins
from datasette_cbir.errors import CbirError
from datasette_cbir.features.blobs import Encoding, Kind
from datasette_cbir.features.fingerprint import (
    BODY_BYTES,
    KIND,
    describe,
    pack_fingerprints,
    read_fingerprint,
)
from datasette_cbir.features.pixels import Pixels


def contents(image):
    return read_fingerprint(describe(Pixels.of(image))["fingerprint"])


def checkers():
    y, x = np.mgrid[:120, :160]
    return Image.fromarray(np.uint8((x // 7 + y // 11) % 3 * 60 + x // 2))


def test_fingerprint_is_a_default_feature():
    assert dict(plugins.features()["fingerprint"].columns) == {"fingerprint": bytes}


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 900), (640, 480)])
def test_a_flat_color_of_any_shape_is_its_ycbcr_and_has_no_grain(size):
    assert json.loads(json.dumps(contents(Image.new("RGB", size, "teal")))) == {
        "luma": [[90] * 20] * 20,
        "cb": [[150] * 6] * 6,
        "cr": [[64] * 6] * 6,
        "grain": "0" * 32,
    }


def test_mirroring_mirrors_the_grid_and_keeps_the_grain():
    plain, mirrored = contents(checkers()), contents(ImageOps.mirror(checkers()))
    assert np.abs(np.fliplr(plain["luma"]) - mirrored["luma"]).max() <= 1
    assert plain["grain"] == mirrored["grain"]


def test_stored_values_do_not_change_by_accident():
    found = contents(checkers())
    assert (found["luma"][3][::4], found["grain"]) == (
        [66, 70, 106, 95, 140],
        "b566aff18dfb4fb45a8023bc7360ed99",
    )


def test_hidden_colors_leave_no_trace():
    def cutout(hidden):
        image = Image.new("RGBA", (300, 200), hidden)
        image.paste(checkers(), (50, 40))
        return contents(image)

    assert cutout((255, 0, 0, 0)) == cutout((0, 0, 0, 0))


def test_nothing_visible_has_no_fingerprint():
    assert describe(Pixels.of(Image.new("RGBA", (5, 5)))) == {}


def test_packing_gives_a_row_for_each_body():
    bodies = [bytes([level]) * BODY_BYTES for level in (3, 9)]
    assert [bytes(row) for row in pack_fingerprints([*map(KIND.wrap, bodies)])] == bodies
    assert pack_fingerprints([]).shape == (0, BODY_BYTES)


@pytest.mark.parametrize(
    "bad",
    [
        "text",
        b"",
        KIND.wrap(b"short"),
        Kind(KIND.name, Encoding.FINGERPRINT, 2).wrap(bytes(BODY_BYTES)),
    ],
)
def test_other_values_are_refused(bad):
    with pytest.raises(CbirError):
        read_fingerprint(bad)
    with pytest.raises(CbirError):
        pack_fingerprints([KIND.wrap(bytes(BODY_BYTES)), bad])
