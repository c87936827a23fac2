"""What every policy gradient method improves: the old policy's advantages, reweighted to the new one."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np

from tutee.core.types import Array, Metrics, Tree
from tutee.maths.moments import masked_mean
from tutee.nets.distribution import Distribution


class Samples(NamedTuple):
    observation: Array
    action: Array
    log_prob: Array
    advantage: Array  # standardised, and zero where not valid
    valid: Array


class Surrogate(NamedTuple):
    distribution: Callable[[Tree, Array], Distribution]  # of weights and observations
    samples: Samples
    penalty: Callable[[Tree, Array], Array]  # of weights and a step's number; added to the loss
    entropy: Array | None  # its weight
    pace: Array  # at most 1; scales the step size
    span: int  # samples are `[span × sequence]`, and a minibatch must hold whole sequences

    @property
    def sequences(self) -> int:
        return len(self.samples.valid) // self.span

    def rows_of(self, sequences: Array) -> Array:
        """The indices of whole sequences, along the last axis."""
        rows = sequences[..., None, :] + self.sequences * np.arange(self.span)[:, None]
        return rows.reshape(*sequences.shape[:-1], -1)

    def loss(self, weights: Tree) -> Array:
        """−mean ρ A over the whole batch. At the old weights, its gradient is the policy gradient."""
        distribution = self.distribution(weights, self.samples.observation)
        ratio = jnp.exp(distribution.log_prob(self.samples.action) - self.samples.log_prob)
        gain = ratio * self.samples.advantage + self.bonus(distribution)
        return self.penalty(weights, 0) - masked_mean(gain, self.samples.valid)

    def bonus(self, distribution: Distribution) -> Array:
        return 0.0 if self.entropy is None else self.entropy * distribution.entropy()


class PolicyStep(Protocol):
    def init(self, weights: Tree) -> Tree: ...

    def improve(self, weights: Tree, state: Tree, surrogate: Surrogate, key: Array) -> tuple[Tree, Tree, Metrics]: ...
