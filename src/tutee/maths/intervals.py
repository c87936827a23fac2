"""Uncertainty of a mean."""

import numpy as np
from scipy.special import stdtrit


def mean_interval(values: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """Student's interval: mean ± t s / √n. A single value shows no spread, and gives itself twice."""
    count, mean = len(values), float(values.mean())
    half = 0.0 if count < 2 else float(stdtrit(count - 1, (1 + level) / 2) * values.std(ddof=1) / np.sqrt(count))
    return mean - half, mean + half
