"""Array functions with no knowledge of networks or environments."""
