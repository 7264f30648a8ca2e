"""Edited copies of photos, and how many of them are found. The tests use these too."""

import io
import random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from datasette_cbir.duplicates.matching import find_groups
from datasette_cbir.features import fingerprint
from datasette_cbir.features.pixels import Pixels, as_image


def jpeg(image, quality):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def cropped(image, chance):
    """By 5% or 10% on every side, or by 10% on one or two."""
    cuts = [0.05] * 4, [0.1] * 4, chance.sample([0.1, 0, 0, 0], 4), chance.sample([0.1, 0] * 2, 4)
    border = np.multiply(chance.choice(cuts), image.size * 2).round().astype(int)
    return ImageOps.crop(image, tuple(border.tolist()))


def captioned(image, chance):
    """With a line of text anywhere, or on a bar along the bottom."""
    image = image.copy()
    draw, (width, height) = ImageDraw.Draw(image), image.size
    top = chance.uniform(0, 0.9) * height
    if chance.random() < 0.5:
        top = 0.9 * height
        draw.rectangle((0, top, width, height), "black")
    font, color = ImageFont.load_default(height // 14), chance.choice(["white", "yellow", "red"])
    draw.text((chance.uniform(0, 0.4) * width, top), "Summer holiday 2024", color, font)
    return image


def hue_turned(image, _):
    hue, saturation, value = image.convert("HSV").split()
    turned = hue.point(lambda level: (level + 256 // 6) % 256)
    return Image.merge("HSV", (turned, saturation, value)).convert("RGB")


EDITS = {
    "halved": lambda image, _: image.resize((image.width // 2, image.height // 2)),
    "JPEG 30": lambda image, _: jpeg(image, 30),
    "cropped": cropped,
    "brighter": lambda image, _: ImageEnhance.Brightness(image).enhance(1.1),
    "caption": captioned,
    "mirrored": lambda image, _: ImageOps.mirror(image),
}
RECOLORINGS = {
    "hue turned 60°": hue_turned,
    "red and blue swapped": lambda image, _: Image.merge("RGB", image.split()[::-1]),
    "gray": lambda image, _: image.convert("L").convert("RGB"),
    "sepia": lambda image, _: ImageOps.colorize(image.convert("L"), "black", "white", "#a07850"),
}


def photos(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".webp", ".png"))
    return [as_image(Image.open(path)).convert("RGB") for path in paths]


def with_copies(originals, edits):
    """Each photo, followed by its copies as they would be read from JPEG files."""
    chance = random.Random(0)
    for image in originals:
        yield image
        yield from (jpeg(edit(image, chance), 90) for edit in edits.values())


def fingerprints(images):
    values = [fingerprint.describe(Pixels.of(image))["fingerprint"] for image in images]
    return fingerprint.pack_fingerprints(values)


def group_labels(bodies):
    labels = np.arange(len(bodies))
    for group in find_groups(bodies):
        labels[group] = group[0]
    return labels


def score(labels):
    """Whether each copy is in its original's group, and the true share of the groups' pairs."""
    families = labels.reshape(-1, 1 + len(EDITS))
    true = (families[:, :, None] == families[:, None, :]).sum() - len(labels)
    sizes = np.bincount(labels)
    return families[:, 1:] == families[:, :1], true / max((sizes * (sizes - 1)).sum(), 1)


def found_alone(bodies, edits):
    """Whether each copy is grouped with its original when the two are all there is."""
    families = bodies.reshape(-1, 1 + len(edits), bodies.shape[1])
    copies = range(1, 1 + len(edits))
    return np.array([[bool(find_groups(family[[0, i]])) for i in copies] for family in families])
