"""All randomness comes from the run's seed, a purpose and a counter, so none has to be stored."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *counters])


def derived(seed: int, purpose: str, *counters: int) -> int:
    """A seed for another library. It leaves room for that library to add a copy's index."""
    return int(generator(seed, purpose, *counters).integers(2**30))
