"""How far apart two clouds of points are."""

import numpy as np


def pairwise(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Euclidean distances, `[len(first), len(second)]`."""
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))


def energy_distance(first: np.ndarray, second: np.ndarray) -> float:
    """√(2 E‖x − y‖ − E‖x − x′‖ − E‖y − y′‖): a metric, so zero only for equal distributions."""
    within = pairwise(first, first).mean() + pairwise(second, second).mean()
    return float(np.sqrt(max(2 * pairwise(first, second).mean() - within, 0)))
