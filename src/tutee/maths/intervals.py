"""Uncertainty of a mean."""

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 5000


def mean_interval(values: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """Student's interval: mean ± t s / √n. A single value shows no spread, and gives itself twice."""
    count, mean = len(values), float(values.mean())
    half = 0.0 if count < 2 else float(stdtrit(count - 1, (1 + level) / 2) * values.std(ddof=1) / np.sqrt(count))
    return mean - half, mean + half


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Of the middle half along the last axis (Agarwal et al., 2021). Of fewer than four values, their mean."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(-1)


def bootstrap_interval(values: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """The percentile interval of that mean."""
    means = interquartile_mean(np.random.default_rng(0).choice(values, (RESAMPLES, len(values))))
    return float(np.quantile(means, (1 - level) / 2)), float(np.quantile(means, (1 + level) / 2))
