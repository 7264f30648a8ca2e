"""Measurements beside peers. See docs/performance.md."""
