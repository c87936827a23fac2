"""Trust region policy optimisation (Schulman et al., 2015)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from tutee.core.settings import Few, Positive
from tutee.core.types import Array, Metrics, Tree
from tutee.maths.conjugate import natural_step
from tutee.maths.moments import masked_mean
from tutee.nets.optimiser import rows_at
from tutee.rl.surrogate import Surrogate

HALVINGS = 10
CURVATURE_SHARE = 4  # Fisher products use one row in this many


@dataclass(frozen=True)
class TRPO:
    max_kl: Positive = 0.02
    damping: Positive = 0.1
    cg_steps: Few = 10

    def init(self, weights: Tree) -> Tree:
        return {}

    def improve(self, weights: Tree, state: Tree, surrogate: Surrogate, key: Array) -> tuple[Tree, Tree, Metrics]:
        start, unravel = ravel_pytree(weights)
        samples, count = surrogate.samples, surrogate.sequences
        # A short last batch supports a smaller step only.
        radius = self.max_kl * surrogate.pace * samples.valid.mean()

        def loss(vector: Array) -> Array:
            return surrogate.loss(unravel(vector))

        def kl(vector: Array, rows: Tree) -> Array:
            old, new = (surrogate.distribution(unravel(one), rows.observation) for one in (start, vector))
            return masked_mean(old.kl(new), rows.valid)

        few = rows_at(
            samples, surrogate.rows_of(jax.random.randint(key, (max(count // CURVATURE_SHARE, 1),), 0, count))
        )
        fisher_product = jax.linearize(lambda vector: jax.grad(kl)(vector, few), start)[1]
        before, gradient = jax.value_and_grad(loss)(start)
        step = natural_step(lambda x: fisher_product(x) + self.damping * x, gradient, radius, self.cg_steps)

        def rejected(halvings: Array) -> Array:
            trial = start + step * 0.5**halvings
            return (halvings < HALVINGS) & ~((loss(trial) < before) & (kl(trial, samples) <= 1.5 * radius))

        halvings = jax.lax.while_loop(rejected, lambda halvings: halvings + 1, 0)
        vector = jnp.where(halvings < HALVINGS, start + step * 0.5**halvings, start)
        return unravel(vector), state, {"policy_loss": before, "halvings": halvings}
