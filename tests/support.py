"""Pictures and queries that many tests need."""

import html
import io
import json
import re
from pathlib import Path

import datasette
import numpy as np
from hypothesis import strategies as st
from PIL import Image

ROOT = Path(__file__).parent.parent
ALPHA = datasette.__version__.startswith("1.")
GALLERY = "/-/cbir/demo/images"
PHOTO = ROOT / "demo_db" / "pictures" / "everyday" / "coffee.jpg"


def stripes(*parts, height=10):
    """A picture of flat colors side by side: `stripes(("red", 30), ("blue", 70))`."""
    columns = [np.asarray(Image.new("RGB", (width, height), color)) for color, width in parts]
    return Image.fromarray(np.hstack(columns))


def png(image):
    image.save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


@st.composite
def pixel_lists(draw, most=600):
    """(n, 3) colors in a few clumps, as photos have them."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, spread = draw(st.integers(1, most)), draw(st.sampled_from([0, 2, 12, 60]))
    centers = random.integers(0, 256, (draw(st.integers(1, 12)), 3))
    colors = centers[random.integers(len(centers), size=count)] + random.normal(
        0, spread, (count, 3)
    )
    return colors.clip(0, 255).astype(np.uint8)


def value(conn, sql, *parameters):
    return conn.execute(sql, parameters).fetchone()[0]


def similar(conn, *arguments):
    """`cbir_similar`, as a list of (id, score)."""
    found = value(conn, f"select cbir_similar({', '.join('?' * len(arguments))})", *arguments)
    return pairs(json.loads(found))


def pairs(rows):
    return [(row["id"], row["score"]) for row in rows]


def link(response, text):
    """The address of the link with this text."""
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>\s*{text}', response.text)[1])


async def rows_of(client, address):
    """The (id, score) of each picture on a JSON page."""
    response = await client.get(address)
    assert response.status_code == 200, response.text
    return pairs(response.json()["rows"])


def code_blocks(page, language):
    """The fenced examples in one language on a page of the docs."""
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.M | re.S)
