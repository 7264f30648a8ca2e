"""A feature blob's contents, as plain values."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from .blobs import Encoding, read_header
from .fingerprint import read_fingerprint
from .histograms import read_histogram
from .layers import read_layer
from .palette import read_palette
from .vectors import read_vector

READERS: dict[Encoding, Callable[[Any], dict[str, Any]]] = {
    Encoding.HISTOGRAM: lambda blob: {"shares": read_histogram(blob).tolist()},
    Encoding.CLUSTERS: lambda blob: {"clusters": [asdict(each) for each in read_layer(blob)]},
    Encoding.VECTOR: lambda blob: {"values": read_vector(blob).tolist()},
    Encoding.PALETTE: lambda blob: {"colors": [asdict(each) for each in read_palette(blob)]},
    Encoding.FINGERPRINT: read_fingerprint,
}


def inspect(blob: object) -> dict[str, Any]:
    """The kind, version, encoding and contents of any feature blob."""
    header = read_header(blob)
    return {
        "kind": header.kind,
        "version": header.version,
        "encoding": header.encoding.name.lower(),
        **({"model": f"{header.model:04x}"} if header.model else {}),
        **READERS[header.encoding](blob),
    }
