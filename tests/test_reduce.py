import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from datasette_cbir.reduce import METHODS, reduce_colors
from tests.support import PHOTO, stripes


@pytest.mark.parametrize("method", METHODS)
def test_the_command_writes_the_full_size_and_prints_scikit_images_psnr(cbir, tmp_path, method):
    result = cbir("reduce", PHOTO, tmp_path / "out.png", "--by", method)
    original, reduced = (np.asarray(Image.open(path)) for path in (PHOTO, tmp_path / "out.png"))
    expected = [peak_signal_noise_ratio(original[..., c], reduced[..., c]) for c in range(3)]
    printed = [float(line.split()[2]) for line in result.stdout.splitlines()]
    assert printed == pytest.approx([*expected, np.mean(expected)], abs=0.006)
    assert (
        2
        < len(np.unique(reduced.reshape(-1, 3), axis=0))
        <= (int(method[3:]) if method[1] != "a" else 64)
    )
    assert printed[-1] > 17


def test_a_box_is_painted_in_its_mean():
    gray = np.array([[10, 20, 200, 220]], np.uint8)
    assert np.asarray(reduce_colors(gray, "odh8").image)[0, :, 0].tolist() == [15, 15, 210, 210]


@pytest.mark.parametrize("method", ["odh8", "lbg27", "layer1"])
def test_flat_colors_are_kept_exactly_and_transparency_stays(method):
    image = stripes(("red", 5), ("white", 5), ("lime", 5)).convert("RGBA")
    image.paste((0, 0, 0, 0), (10, 0, 15, 10))
    reduction = reduce_colors(image, method)
    assert reduction.mean_psnr == np.inf
    assert reduction.counts.tolist() == [50, 50]
    assert reduction.image.getchannel("A") == image.getchannel("A")
