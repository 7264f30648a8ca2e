"""Search a photo collection by what the pictures look like."""
