"""What PPO and TRPO both improve: the old policy's advantages, reweighted to the new one."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from tutee.core.types import Array, Metrics, Tree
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
    entropy: float
    pace: Array  # at most 1; scales the step size
    span: int  # samples are `[span × sequence]`, and a minibatch must hold whole sequences


class PolicyStep(Protocol):
    def init(self, weights: Tree) -> Tree: ...

    def improve(self, weights: Tree, state: Tree, surrogate: Surrogate, key: Array) -> tuple[Tree, Tree, Metrics]: ...
