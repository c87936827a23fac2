"""Estimates of a policy's return from a log, and how far to trust them."""
