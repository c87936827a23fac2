"""Datasets: reading, checking and writing."""
