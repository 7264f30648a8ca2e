"""The index and the ways to rank."""
