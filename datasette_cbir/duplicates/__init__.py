"""Groups of pictures that are copies of one another."""
