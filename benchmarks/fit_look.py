"""Fit the projections of `look` on the pictures in a folder. See docs/look.md.

It makes up scenes from crops of the pictures, takes a few views of each, and keeps the
directions in which scenes differ most and their views least: linear discriminant analysis,
with no labels.
"""

import io
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import scipy.fft
import scipy.linalg
from PIL import Image, ImageEnhance, ImageOps

from datasette_cbir.features.look import COLOR_DIMENSIONS, STRUCTURE_DIMENSIONS
from datasette_cbir.features.look.parts import Parts
from datasette_cbir.features.look.projection import SHIPPED_FOLDER, Projection
from datasette_cbir.features.pixels import Pixels

SOURCE_SIDE, CROP_SIDE = 900, 288
VIEWS = 3
VIEW_SIZES = [(192, 128), (128, 192), (192, 192), (192, 144)]
# Mean steps between neighboring gray levels. Wallpapers are far smoother than photos.
BUSY, ANY = (3, 10), (0, 5)
CROP_TRIES = 200
COLLAGE_SHARE = 0.75
# Of the views' total scatter, added in every direction so that none looks perfectly stable.
SHRINKAGE = 0.001


def read_sources(folder: Path) -> list[Image.Image]:
    """Each large picture once, though KDE ships a wallpaper in many sizes and a screenshot."""
    paths = [path for path in folder.rglob("*") if path.suffix in (".jpg", ".png", ".webp")]
    largest = {}
    for path in sorted(paths, key=lambda path: (path.lstat().st_size, path)):
        if not path.is_symlink():
            largest[next((p for p in path.parents if p.name == "contents"), path)] = path
    sources = []
    for path in sorted(largest.values()):
        with Image.open(path) as image:
            if min(image.size) >= CROP_SIDE:
                image.thumbnail((SOURCE_SIDE, SOURCE_SIDE))
                sources.append(image.convert("RGB"))
    return sources


def window(image: Image.Image, size: tuple[int, int], zoom: float, rng) -> Image.Image:
    """Some part of a picture, as large as fits when `zoom` is 1."""
    width, height = np.multiply(size, zoom * min(image.size) / max(size))
    left, top = rng.random(2) * (image.width - width, image.height - height)
    return image.resize(size, Image.Resampling.BILINEAR, (left, top, left + width, top + height))


def material(sources: list[Image.Image], detail: tuple[int, int], rng) -> Image.Image:
    """A crop with enough detail, recolored so that a few pictures cover every hue."""
    wanted = rng.uniform(*detail)
    for _ in range(CROP_TRIES):
        source = sources[rng.integers(len(sources))]
        crop = window(source, (CROP_SIDE, CROP_SIDE), 3 ** -rng.random(), rng)
        if rng.random() < 0.6:
            crop = ImageOps.autocontrast(crop, 1, preserve_tone=rng.random() < 0.5)
        if np.abs(np.diff(np.asarray(crop.convert("L").reduce(2), float))).mean() > wanted:
            break
    if rng.random() < 0.1:  # Graphics have purer colors than any photo.
        inks = (255 * rng.beta(0.4, 0.4, (2, 3))).astype(int).tolist()
        crop = ImageOps.colorize(crop.convert("L"), *map(tuple, inks))
    if rng.random() < 0.4:
        crop = Image.fromarray(np.asarray(crop)[..., rng.permutation(3)])
    return ImageEnhance.Color(crop).enhance(np.exp(rng.uniform(-0.7, 0.3)))


def compose(materials: list[Image.Image], rng) -> Image.Image:
    """A ground, and perhaps a sky and a subject, each cropped and placed afresh."""
    size = VIEW_SIZES[rng.integers(len(VIEW_SIZES))]
    ground, *others = [window(crop, size, rng.uniform(0.6, 1), rng) for crop in materials]
    x, y = np.meshgrid(np.linspace(-1, 1, size[0]), np.linspace(-1, 1, size[1]))
    wobble = np.asarray(Image.fromarray(rng.normal(0, 0.15, (6, 6)).astype("f")).resize(size))
    sky = y + wobble < rng.uniform(-1.1, 0.1)
    subject = np.hypot(x - rng.normal(0, 0.2), y - rng.normal(0, 0.2)) + wobble
    for layer, mask in zip(others, (sky, subject < rng.uniform(0.3, 0.8)), strict=False):
        ground.paste(layer, mask=Image.fromarray(mask))
    return ImageOps.mirror(ground) if rng.random() < 0.5 else ground


def photograph(image: Image.Image, rng) -> Image.Image:
    """The picture at another exposure and white balance, and perhaps reduced or compressed."""
    gains = np.exp(rng.normal(0, 0.13) + rng.normal(0, 0.035, 3))
    image = Image.fromarray((np.asarray(image) * gains).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.25:
        image.thumbnail((rng.integers(70, 160),) * 2)
    if rng.random() < 0.3:
        image.save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 90)))
        image = Image.open(buffer)
    return image


def views(sources: list[Image.Image], scenes: int, rng) -> Iterator[Parts]:
    """`VIEWS` of each scene in turn."""
    for _ in range(scenes):
        details = (BUSY, ANY, BUSY) if rng.random() < COLLAGE_SHARE else (BUSY,)
        materials = [material(sources, detail, rng) for detail in details]
        for _ in range(VIEWS):
            yield Parts.of(Pixels.of(photograph(compose(materials, rng), rng)))


def fit(measured: list[list[np.ndarray]], dimensions: int) -> Projection:
    """The leading discriminants of some histograms, which are first given equal variance."""
    histograms = [np.array(of_every_view, float) for of_every_view in zip(*measured, strict=True)]
    factors = np.concatenate([np.full(h.shape[1], h.var(axis=0).sum() ** -0.5) for h in histograms])
    values = np.hstack(histograms)
    mean = values.mean(axis=0)
    values = (values - mean) * factors
    scenes = values.reshape(-1, VIEWS, len(mean))
    changes = (scenes - scenes.mean(axis=1, keepdims=True)).reshape(values.shape)
    within = changes.T @ changes / len(values)
    within += SHRINKAGE * np.trace(within) * np.eye(len(mean))
    leading = len(mean) - dimensions, len(mean) - 1
    _, axes = scipy.linalg.eigh(values.T @ values / len(values), within, subset_by_index=leading)
    axes *= np.sign(axes.sum(axis=0))  # The solver may return an axis either way round.
    # Axes differ widely in spread. Mixing them changes no cosine, and lets each fill its byte.
    matrix = factors[:, None] * axes @ scipy.fft.dct(np.eye(dimensions), norm="ortho")
    return Projection(mean.astype(np.float32), np.ascontiguousarray(matrix, np.float32))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--scenes", default=4000, show_default=True)
@click.option("--output", default=SHIPPED_FOLDER, type=click.Path(exists=True, path_type=Path))
def main(folder: Path, scenes: int, output: Path) -> None:
    sources = read_sources(folder)
    if not sources:
        raise click.ClickException(f"{folder} has no picture of {CROP_SIDE} pixels a side")
    parts = list(views(sources, scenes, np.random.default_rng(0)))
    fit([view.color for view in parts], COLOR_DIMENSIONS).save(output / "color.npz")
    fit([view.structure for view in parts], STRUCTURE_DIMENSIONS).save(output / "structure.npz")
    click.echo(f"Fitted on {len(parts):,} views of {len(sources)} pictures")


if __name__ == "__main__":
    main()
