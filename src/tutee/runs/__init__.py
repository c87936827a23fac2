"""Named recipes, run folders and the public functions."""
