"""Ingest beside its peers.

Times run from the first picture to the last commit, so they leave out start-up, and take in
reading, hashing and writing.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pillow_heif
import psutil
from PIL import Image

from datasette_cbir.ingest import ingest
from datasette_cbir.pictures import WORKING_SIDE

from .timing import Row, milliseconds, row

FILES = 100_000
FILES_PER_FOLDER = 500
REPEATS = 3
CAMERA_COPIES = 8
SCAN_SIZE = (12_000, 8_000)
SCAN_WORKERS = 8
MB = 1e6


def best_of(*measures: Callable[[], float]) -> list[float]:
    """The least of each measure. They take turns, so that a busy moment falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(REPEATS)]
    return [min(column) for column in zip(*rounds, strict=True)]


def per_file(work: Callable[[Path], object], files: Sequence[Path]) -> float:
    return sum(milliseconds(partial(work, file)) for file in files) / len(files)


def per_picture(folder: Path, workers: int = 1, cores: int = 1) -> float:
    """The whole ingest, the writing process included, is held to `cores` where that is possible."""
    moments = []

    def note(stage: str, done: int, total: int) -> None:
        if total and not done:
            moments.append(time.perf_counter())

    process = psutil.Process()
    allowed = process.cpu_affinity() if hasattr(process, "cpu_affinity") else None
    with TemporaryDirectory() as scratch:
        try:
            if allowed:
                process.cpu_affinity(allowed[:cores])
            report = ingest(Path(scratch, "a.db"), folder, workers=workers, progress=note)
        finally:
            if allowed:
                process.cpu_affinity(allowed)
        elapsed = time.perf_counter() - moments[0]
    assert not report.failed, report.causes
    return 1000 * elapsed / report.added


def reduced_decode(file: Path) -> None:
    with Image.open(file) as image:
        width, height = (side * WORKING_SIDE // max(image.size) for side in image.size)
        image.draft("RGB", (width, height))
        image.load()


def full_decode(file: Path) -> None:
    with Image.open(file) as image:
        image.load()


def opencv_histogram(file: Path) -> None:
    cv2.calcHist([cv2.imread(str(file))], [0, 1, 2], None, [4] * 3, [0, 256] * 3)


def repeated(files: Sequence[Path], copies: int, folder: Path) -> Path:
    """Links to files, enough for a steady time. Each is read and described in full."""
    folder.mkdir()
    for copy in range(copies):
        for file in files:
            (folder / f"{copy}-{file.parent.name}-{file.name}").symlink_to(file.resolve())
    return folder


def camera_rows(data: Path, scratch: Path) -> Iterator[Row]:
    files = sorted((data / "camera").glob("*.jpg"))
    folder = repeated(files, CAMERA_COPIES, scratch / "camera")
    ours, pillow, opencv = best_of(
        partial(per_picture, folder),
        partial(per_file, reduced_decode, files),
        partial(per_file, opencv_histogram, files),
    )
    work = "A camera JPEG, on one core"
    yield row(work, ours, pillow, "ms", "Pillow's reduced decode", "at most 1.5")
    yield row(work, ours, opencv, "ms", "OpenCV's imread and calcHist", "at most 0.5")
    added = ingest(scratch / "camera.db", folder).added
    size = (scratch / "camera.db").stat().st_size / added / 1000
    yield "The catalog, for each camera picture", f"{size:.1f} kB", "", "", "at most 15 kB"


def corel_rows(data: Path, scratch: Path) -> Iterator[Row]:
    files = sorted((data / "corel1k").rglob("*.jpg"))
    ours, pillow = best_of(
        partial(per_picture, data / "corel1k"), partial(per_file, full_decode, files)
    )
    yield row("A Corel picture, on one core", ours, pillow, "ms", "Pillow's decode", "at most 10")


def worker_rows(data: Path, scratch: Path) -> Iterator[Row]:
    files = sorted((data / "camera").glob("*.jpg"))
    folder = repeated(files, 3 * CAMERA_COPIES, scratch / "workers")
    two, one = best_of(partial(per_picture, folder, 2, 2), partial(per_picture, folder, 1, 2))
    yield row("A camera JPEG, with two workers", two, one, "ms", "one worker", "at most 0.56")


def format_rows(data: Path, scratch: Path) -> Iterator[Row]:
    with Image.open(max((data / "camera").glob("*.jpg"), key=lambda f: f.stat().st_size)) as source:
        photo = source.convert("RGB").resize((4000, 3000))
    photo.info = {}
    photo.save(scratch / "a.png", compress_level=1)
    photo.save(scratch / "a.heic", quality=60, enc_params={"preset": "ultrafast"})
    photo.resize(SCAN_SIZE).save(scratch / "a.tif", compression="tiff_lzw")
    for name, work in (
        ("a.png", "A 12-megapixel PNG"),
        ("a.heic", "A 12-megapixel HEIC"),
        ("a.tif", "A 96-megapixel TIFF"),
    ):
        folder = repeated([scratch / name], 3, scratch / f"{name}s")
        ours, pillow = best_of(
            partial(per_picture, folder), partial(per_file, full_decode, [scratch / name])
        )
        yield row(f"{work}, on one core", ours, pillow, "ms", "Pillow's decode", "")
    scans = repeated([scratch / "a.tif"], 2 * SCAN_WORKERS, scratch / "scans")
    small = write_small_files(scratch / "small", 2 * SCAN_WORKERS)
    peak, idle = (peak_memory(f.with_suffix(".db"), f, SCAN_WORKERS) for f in (scans, small))
    work = f"Peak memory of {SCAN_WORKERS} workers on those TIFFs"
    yield row(work, peak, idle, "MB", "on tiny files", "at most 2,150 MB more")


def write_small_files(folder: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    for n in range(count):
        path = folder / f"{n // FILES_PER_FOLDER:04}" / f"IMG_{n:07}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (3, 4, 3), np.uint8)).resize((32, 24)).save(path)
    return folder


def peak_memory(db: Path, folder: Path, workers: int) -> float:
    """The most that the command and its workers had resident together, in MB."""
    command = ["datasette", "cbir", "ingest", db, folder, "--workers", str(workers)]
    peak = 0
    with psutil.Popen([sys.executable, "-m", *command], stdout=DEVNULL, stderr=DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
    assert process.returncode == 0
    return peak / MB


def walk_and_stat(folder: Path) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(f"{parent}/{name}")  # noqa: PTH116


def scale_rows(scratch: Path, count: int) -> Iterator[Row]:
    many, few = (write_small_files(scratch / str(n), n) for n in (count, count // 10))
    large, small = (peak_memory(folder.with_suffix(".db"), folder, 2) for folder in (many, few))
    work = f"Peak memory at {count:,} files"
    yield row(work, large, small, "MB", f"at {count // 10:,}", "at most 1.5")
    ours, walk = best_of(
        partial(milliseconds, partial(ingest, many.with_suffix(".db"), many)),
        partial(milliseconds, partial(walk_and_stat, many)),
    )
    work = f"A second ingest of {count:,} unchanged files"
    yield row(work, ours, walk, "ms", "os.walk and stat", "at most 3")


def rows(data: Path, files: int = FILES) -> Iterator[Row]:
    """Each measurement: work, ours, peer, ratio and target."""
    cv2.setNumThreads(1)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    pillow_heif.register_heif_opener(decode_threads=1)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for measure in (camera_rows, corel_rows, worker_rows, format_rows):
            yield from measure(data, scratch)
        yield from scale_rows(scratch, files)
