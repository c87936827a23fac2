"""The objectives' weights as a network's input: raw, or through a codebook (Hwang et al., 2024)."""

import numpy as np

from tutee.core.types import Array, Tree
from tutee.nets.layers import init_mlp, mlp, namespace

HIDDEN, CODES, CODE_SIZE = 20, 30, 12  # the last for each objective
GAIN = 4.0  # brings the differences between weights to about unit size


def prompt_size(objectives: int, codebook: bool) -> int:
    return objectives * (CODE_SIZE if codebook else 1)


def init_codebook(rng: np.random.Generator, objectives: int) -> Tree:
    codes = rng.standard_normal((CODES, CODE_SIZE * objectives), np.float32)
    return {"layers": init_mlp(rng, (objectives, HIDDEN, CODES), 2.0), "codes": 2 * codes}


def prompt(codebook: Tree | None, weights: Array) -> Array:
    """A mixture of learned codes, whose shares a small network picks."""
    xp, centred = namespace(weights), GAIN * (weights - 1 / weights.shape[1])
    if codebook is None:
        return centred
    logits = mlp(codebook["layers"], centred, "relu")
    shares = xp.exp(logits - xp.max(logits, axis=1, keepdims=True))
    return shares / xp.sum(shares, axis=1, keepdims=True) @ codebook["codes"]
