"""How likely a person's actions are under the frozen policy, at each weighting."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from tutee.core.seeds import generator
from tutee.core.spaces import choice_leaves, real_columns
from tutee.core.types import Array, Tree
from tutee.data.dataset import Dataset
from tutee.nets.network import Network
from tutee.preferences.evidence import People, Shown, people
from tutee.preferences.posterior import chances

SLIPS = np.array([0.002, 0.03, 0.2], np.float32)  # the shares of random actions that a person might have
ROUNDS, POINTS, CHUNK = 3, 128, 32
MOST_STEPS = 5000  # the posterior is narrow long before
GUIDES = 4096  # of the people, among whom the next points are chosen


def shown_rows(data: Dataset) -> np.ndarray:
    """All, or the first `MOST_STEPS` in order of age, so that every episode counts from its start."""
    return np.sort(np.argsort(data.ages, kind="stable")[:MOST_STEPS])


def shown(network: Network, policy: Tree, observations: np.ndarray, actions: np.ndarray, first: np.ndarray) -> Shown:
    """`first` marks the rows that start an episode. Each round looks closer where the last found a good fit."""
    rng, crowd = generator(0, "demonstration"), People(*(one[:GUIDES] for one in people(network.objectives)))
    columns = np.float32(observations), np.float32(actions), first, np.ones(len(first), bool)
    padded = (np.pad(one, [(0, -len(first) % CHUNK)] + [(0, 0)] * (one.ndim - 1)) for one in columns)
    chunks = list(zip(*(one.reshape(-1, CHUNK, *one.shape[1:]) for one in padded), strict=True))
    evidence, odds, unused = Shown(len(first), (), ()), np.ones(GUIDES), np.ones(GUIDES, bool)
    for _ in range(ROUNDS):
        chosen = np.argsort(unused * (odds + 1e-12) / rng.exponential(size=GUIDES))[-POINTS:]
        carry = np.zeros((POINTS, network.memory), np.float32), np.zeros((POINTS, len(SLIPS)), np.float32)
        for chunk in chunks:
            carry = _accumulate(network, policy, crowd.weights[chosen], carry, chunk)
        points, values = (
            map(tuple, crowd.weights[chosen].tolist()),
            scipy.special.logsumexp(np.asarray(carry[1]), axis=1).tolist(),
        )
        evidence = Shown(len(first), (*evidence.points, *points), (*evidence.values, *values))
        odds, unused[chosen] = chances(evidence.log_likelihood(crowd) / 2, POINTS), False
    return evidence


@partial(jax.jit, static_argnums=0)
def _accumulate(network: Network, policy: Tree, weights: Array, carry: Tree, chunk: Tree) -> Tree:
    """Σ log((1 − ε) π(a | history, w) + ε u), `[weights, ε]`, where u is the density of a random action."""
    space, scaling = network.action_space, policy["scaling"]["action"]
    ranges = jnp.maximum((scaling["high"] - scaling["low"]) / scaling["scale"], 1)[real_columns(space)]
    options = [len(part.values) for _, part, _ in choice_leaves(space)]
    at_random = -jnp.log(jnp.minimum(ranges, 10)).sum() - np.log(options).sum()

    def step(carry: Tree, row: Tree) -> tuple[Tree, None]:
        (memory, total), (observation, action, first, real) = carry, row
        seen, taken = (jnp.tile(one, (len(weights), 1)) for one in (observation, action))
        distribution, following = network.respond(policy, seen, weights, memory * ~first)
        own = distribution.log_prob(taken, clipped=True)[:, None]
        total += jnp.where(real, jnp.logaddexp(own + np.log1p(-SLIPS), at_random + np.log(SLIPS)), 0)
        return (following if network.memory else memory, total), None

    return jax.lax.scan(step, carry, chunk)[0]
