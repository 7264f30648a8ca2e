"""Near-duplicate detection beside imagehash, on photos and their edited copies.

    python -m benchmarks.duplicates PHOTOS [--among N --others FOLDER]

With --among, it also times `find_groups` with the copies hidden among N pictures in all.
"""

import argparse
import random
import time
from pathlib import Path

import imagehash
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from datasette_cbir.duplicates.matching import find_groups
from datasette_cbir.features import fingerprint

from .copies import (
    EDITS,
    RECOLORINGS,
    fingerprints,
    found_alone,
    group_labels,
    photos,
    score,
    with_copies,
)

PRECISION = 0.99
HASHES = {
    "average_hash": imagehash.average_hash,
    "phash": imagehash.phash,
    "dhash": imagehash.dhash,
    "whash": imagehash.whash,
    "phash, 256 bits": lambda image: imagehash.phash(image, 16),
    "dhash, 256 bits": lambda image: imagehash.dhash(image, 16),
    "colorhash": imagehash.colorhash,
}


def best_of_hash(bits, precision):
    """The score at the loosest Hamming distance whose groups still have a given precision."""
    signs = np.where(bits, 1, -1).astype(np.float32)
    distances = (bits.shape[1] - signs @ signs.T) / 2
    best = None
    for limit in range(bits.shape[1]):
        result = score(connected_components(coo_array(distances <= limit), directed=False)[1])
        if result[1] < precision:
            break
        best = result
    return best


def strangers(sources, count):
    """Fingerprints of small random crops, each turned and inverted in eight ways."""
    chance = random.Random(0)

    def part(image):
        width, height = (side * chance.uniform(0.2, 0.6) for side in image.size)
        left, top = chance.uniform(0, image.width - width), chance.uniform(0, image.height - height)
        return image.crop((left, top, left + width, top + height))

    bodies = np.tile(
        fingerprints(part(chance.choice(sources)) for _ in range(count // 8 + 1)), (8, 1)
    )
    for way, block in enumerate(np.split(bodies, 8)):
        luma = block[:, : fingerprint.LUMA_BYTES].reshape(-1, fingerprint.SIDE, fingerprint.SIDE)
        turned = np.rot90(luma, way, axes=(1, 2)).reshape(len(block), -1)
        block[:, : fingerprint.LUMA_BYTES] = turned if way < 4 else 255 - turned
    return bodies[:count]


def print_row(name, found, precision=None):
    shares = [f"{share:.1%}" for share in found.mean(axis=0)]
    true = "" if precision is None else f"{precision:.2%}"
    print("|", " | ".join([name, *shares, f"{(~found).sum():,}", true]), "|", flush=True)


def compare(originals, bodies):
    print("| |", " | ".join(EDITS), "| missed | true pairs |\n|" + "---|" * (len(EDITS) + 3))
    print_row("datasette-cbir", *score(group_labels(bodies)))
    print_row("the same, one pair at a time", found_alone(bodies, EDITS))
    hashes = [
        [function(image).hash.ravel() for function in HASHES.values()]
        for image in with_copies(originals, EDITS)
    ]
    for name, bits in zip(HASHES, zip(*hashes, strict=True), strict=True):
        if best := best_of_hash(np.array(bits), PRECISION):
            print_row(name, *best)
        else:
            print(f"| {name} | never {PRECISION:.0%} true |")
    recolored = found_alone(fingerprints(with_copies(originals, RECOLORINGS)), RECOLORINGS)
    for name, count in zip(RECOLORINGS, recolored.sum(axis=0), strict=True):
        print(f"{name}: {count} of {len(originals):,} taken for duplicates")


def time_among(bodies, others, total):
    everything = np.concatenate((bodies, strangers(others, total - len(bodies))))
    find_groups(bodies[:2])  # Compiles.
    start = time.thread_time()
    labels = group_labels(everything)[: len(bodies)]
    print_row(f"among {total:,}, in {time.thread_time() - start:.1f} s", *score(labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--among", type=int, nargs="*", default=[], metavar="N")
    parser.add_argument("--others", type=Path, help="photos to crop the other pictures from")
    arguments = parser.parse_args()
    if arguments.among and not arguments.others:
        parser.error("--among needs --others")
    originals = photos(arguments.photos)
    bodies = fingerprints(with_copies(originals, EDITS))
    compare(originals, bodies)
    for total in arguments.among:
        time_among(bodies, photos(arguments.others), total)


if __name__ == "__main__":
    main()
