"""A module per method: pixels in, value out; two values in, score out."""
