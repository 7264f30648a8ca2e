"""Describing the pictures in folders or in a table, and keeping their catalog up to date."""

from .folders import ingest
from .paths import locate_original, original_under, stream_digest
from .report import Progress, Report
from .tables import ingest_table

__all__ = [
    "Progress",
    "Report",
    "ingest",
    "ingest_table",
    "locate_original",
    "original_under",
    "stream_digest",
]
