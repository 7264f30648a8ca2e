import io

import pytest
from PIL import Image

from datasette_cbir.pictures import encode, media_type, thumbnail


@pytest.mark.parametrize(("write", "size"), [(thumbnail, (384, 258)), (encode, (603, 405))])
@pytest.mark.parametrize("alpha", [255, 100])
def test_output_keeps_color_and_transparency_and_nothing_else(
    photo, tiff, delta_e, write, size, alpha
):
    image = photo.copy()
    image.putalpha(alpha)
    exif = b"Exif\0\0" + tiff({271: ("s", b"private")})
    image.info |= {"comment": b"private", "xmp": b"private", "exif": exif}
    data = write(image)
    result = Image.open(io.BytesIO(data))
    assert b"private" not in data
    assert (result.size, result.get_format_mimetype()) == (size, media_type(data))
    assert result.convert("RGBA").getchannel("A").getextrema() == (alpha, alpha)
    assert delta_e(result, photo) < 2


def test_noise_can_be_encoded_at_the_highest_quality():
    noise = Image.merge("RGB", [Image.effect_noise((900, 700), 200) for _ in range(3)])
    assert Image.open(io.BytesIO(encode(noise, 100))).size == noise.size
