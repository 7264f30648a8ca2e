"""`datasette cbir reduce`."""

import io
from pathlib import Path

import click

from .shared import EXISTING_FILE, NEW_FILE, refuse_to_overwrite

FORMATS = {
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}


@click.command()
@click.argument("source", metavar="IN", type=EXISTING_FILE)
@click.argument("output", metavar="OUT", type=NEW_FILE)
@click.option(
    "--by",
    metavar="METHOD",
    required=True,
    help="odh8, odh27, odh64, lbg8, lbg27, lbg64, layer1, layer2 or layer3.",
)
def reduce(source: Path, output: Path, by: str) -> None:
    """Write a picture in the colors that a method keeps, and print its PSNR.

    \b
    datasette cbir reduce peppers.png reduced.png --by odh27
    """
    from ..pictures import read_picture
    from ..reduce import reduce_colors

    refuse_to_overwrite(output, source)
    if not (kind := FORMATS.get(output.suffix.lower())):
        raise click.UsageError(f"OUT must end in one of {', '.join(FORMATS)}")
    with source.open("rb") as file:
        reduction = reduce_colors(read_picture(file, side=None).image, by)
    reduction.image.save(encoded := io.BytesIO(), kind, lossless=True, compress_level=1)
    output.write_bytes(encoded.getvalue())
    for name, psnr in zip(
        ("R", "G", "B", "mean"), (*reduction.psnr, reduction.mean_psnr), strict=True
    ):
        click.echo(f"PSNR {name:<4} {psnr:6.2f} dB")
    if kind == "JPEG":
        click.echo("JPEG adds colors of its own; the figures are from before that.", err=True)
