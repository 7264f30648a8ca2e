"""How colors look to people: a space to compare them in, and their everyday names."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor

from ..color import COMPRESS_STEPS, COMPRESSED, LINEAR, Colors, Points, Rgb, luv, parse_color
from ..jit import kernel

# A vivid color looks lighter than its L* says, so its brightest channel has a say in its tone.
CHANNEL_SAY = 0.25
GRAY_LIGHTNESS = 116 * COMPRESSED[np.rint(LINEAR * COMPRESS_STEPS).astype(int)] - 16
# L*u*v* shrinks every dark color toward black. (L* + 20) / (L* + 8) undoes some of that.
DARK_GAIN, DARK_FLOOR = 20, 8
# Past a point, more chroma is only "very vivid". This is the limit that chroma tends to.
CHROMA_LIMIT = 110
TONE_WEIGHT = 0.7
"""What a step in tone counts for beside a step in color: shading changes tone alone."""

# The first of each name's examples is its swatch. A color takes the name of the nearest example.
EXAMPLES = {
    "red": "d22b2b ff0000 b01818 c03a30 e04838 a82830 dc143c 981c14 c84848 f03c10",
    "maroon": "701c24 800000 500c10 602830 581830 803038 380c10 801838",
    "orange": "f08a24 ffa500 f06820 d87020 e89040 c86018 d88828 f0a050 d06838",
    "peach": "f5b895 f0a080 ffdab9 e09878 f88868",
    "brown": "7b4e2d 8b4513 503018 604830 a06030 906848 382414 483828 985038 704030 786048"
    " 986c20 a86848 805850 584438",
    "tan": "c49a6c d2b48c b08858 a89068 b89078 c8a060 a08868 c88858",
    "beige": "e3d5b8 d0c0a0 d8c0a8 c0b498 e8d8a8 b8a890 c8c098",
    "cream": "faf3d7 f8f0c0 f0e8d0 f8e8d0",
    "gold": "d4a72c c09020 c8a848 e8b030 b09030 e0b860",
    "yellow": "f5dc30 ffff00 f8c810 e8e060 d0c830 f8f080 e8d070",
    "olive": "73732e 808000 585828 404020 909048 787848 a09838 686030 a0a068",
    "lime": "9fd636 00ff00 80ff00 a8c848 c0e070 88c020",
    "green": "3f8f3f 008000 285020 183018 508030 70a050 487048 30b050 80a878 104830 208858"
    " 405828 688840 304830 90b070 60c860 688060",
    "mint": "a8e4bc 98fb98 b8d8b0 80d0a8 c8e8d0",
    "teal": "1f8080 008080 105050 407878 389890 285860 187088 589890 103838",
    "turquoise": "40d0d0 00ffff 20b8c8 80e0d8 30c0a8 68b8b8",
    "sky blue": "8cc4ec 87ceeb a8c8e8 c0dcf0 78a8d8 50b8f0 90b0c8 b0e0e8 98b0e8",
    "blue": "2f62c8 0000ff 4080c8 1040a8 306098 2090e0 587cb0 0000c0 6888d8 1870a8 4850b0"
    " 487090 6888a8",
    "navy": "1c2a5a 000080 101838 183058 283860 080850 203048 102878 304868",
    "purple": "7a3fa0 800080 502870 8020e0 583858 381848 785888 9060c0 480880 803870",
    "lavender": "bca8e0 c8b8e0 9888c0 c898d8 a890b0 d8d0f8",
    "magenta": "d030a8 ff00ff c02078 a83088 f01890 d050d8",
    "pink": "f299b8 ffc0cb ff69b4 e07088 d098a0 c06888 e8c0c8 f04878 e888d0 b87878",
    "white": "ffffff f0f0f0 e8e8e8 e8f0f8 f0ece4 f8e8ec e8f0e8",
    "silver": "c0c0c0 d4d4d4 b0b0b0 b8c0c8 c8c4bc d0d8e0 b8c0b8 c8c0c4",
    "gray": "808080 989898 686868 585858 78808c 888078 707870 585c68 686460 9098a4 a09890"
    " 807880 909890",
    "charcoal": "3a3a3a 484848 303030 343840 403c38 384038 403840 444c54",
    "black": "000000 101010 1c1c1c 101418 181410 101810 181018 080810",
}
NAMED_COLORS = {name: "#" + examples[:6] for name, examples in EXAMPLES.items()}
# CSS's own brown is a brick red and its lavender nearly white, so they cannot serve as examples.
CSS_NAMES = {
    parse_color(css): name
    for name in EXAMPLES
    if (css := name.replace(" ", "")) in ImageColor.colormap
}


@kernel
def appearance(red: int, green: int, blue: int) -> tuple[float, float, float]:
    """L*u*v*, bent so that equal steps are about equally likely to change a color's name.

    The first number is tone, from 0 to 100. The other two have the hue of u* and v*, and a
    length of 0 for gray and about 70 for the most vivid colors.
    """
    lightness, u, v = luv(red, green, blue)
    tone = lightness + CHANNEL_SAY * (GRAY_LIGHTNESS[max(red, green, blue)] - lightness)
    chroma = math.sqrt(u * u + v * v)
    scale = 1 / ((lightness + DARK_FLOOR) / (lightness + DARK_GAIN) + chroma / CHROMA_LIMIT)
    return tone, u * scale, v * scale


@kernel
def _appearances(colors: Colors) -> Points:
    points = np.empty((len(colors), 3))
    for i in range(len(colors)):
        points[i, 0], points[i, 1], points[i, 2] = appearance(
            colors[i, 0], colors[i, 1], colors[i, 2]
        )
    return points


def appearances(colors: ArrayLike) -> Points:
    """The `appearance` of (n, 3) 8-bit sRGB colors."""
    return _appearances(np.array(colors, np.uint8).reshape(-1, 3))


@kernel
def _nearest(examples: Points, color: bytes) -> int:
    tone, x, y = appearance(color[0], color[1], color[2])
    nearest, least = 0, np.inf
    for i in range(len(examples)):
        distance = (TONE_WEIGHT * (examples[i, 0] - tone)) ** 2
        distance += (examples[i, 1] - x) ** 2 + (examples[i, 2] - y) ** 2
        if distance < least:
            nearest, least = i, distance
    return nearest


@cache
def _examples() -> tuple[list[str], Points]:
    pairs = [(name, color) for name, colors in EXAMPLES.items() for color in colors.split()]
    return [name for name, _ in pairs], appearances([parse_color(color) for _, color in pairs])


def color_name(color: Rgb) -> str:
    """The key of `NAMED_COLORS` that a person would call a color by."""
    names, points = _examples()
    return CSS_NAMES.get(color) or names[_nearest(points, bytes(color))]
