"""Fitted Q evaluation (Le et al., 2019) of the plain sum of rewards over a finite horizon.

One network has an output for each of up to 16 horizons. Output k backs up from output k − 1 with
chance p, and otherwise from itself, so it looks (k + 1) / p steps ahead. Short horizons have p = 1.
Where episodes finish by the clock, the network sees the time instead, and has one output with p = 0.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from tutee.core.seeds import derived
from tutee.core.types import Array, Tree
from tutee.judging.case import MEMBERS, Case, Estimate, from_members, side_by_side, updates_for
from tutee.logs.log import Log
from tutee.loops.fitting import fit
from tutee.nets.estimator import Estimator

HIDDEN, RATE = (64, 64), 3e-3
MOST_OUTPUTS = 16
EPOCHS, UPDATES_A_STEP, MOST_UPDATES = 15, 30, 8000


@dataclass(frozen=True)
class _Backup:
    network: Estimator

    def __call__(self, weights: Tree, target: Tree, fixed: Tree, batch: Tree) -> Array:
        steps, chosen = batch
        ahead = self.values(target, fixed, steps.next_observation, chosen).clip(*fixed["limits"])
        shorter = jnp.pad(ahead[:, :-1], ((0, 0), (1, 0)))
        wanted = steps.reward[:, None] + steps.continues[:, None] * (ahead + fixed["chance"] * (shorter - ahead))
        errors = self.values(weights, fixed, steps.observation, steps.action) - wanted
        return jnp.mean((errors / fixed["scale"]) ** 2)

    def values(self, weights: Tree, fixed: Tree, observation: Array, action: Array) -> Array:
        return (
            self.network.outputs_at(weights, fixed["scaling"], observation, action)[0] * fixed["scale"] + fixed["mean"]
        )


class FittedQ:
    """Q of the case's policy, fitted to some of the log's rows."""

    def __init__(self, case: Case, usable: np.ndarray, member: int) -> None:
        data, outputs = case.data, 1 if case.is_clocked else min(case.horizon, MOST_OUTPUTS)
        self.case, log = case, Log(data, usable, 0.0)
        self._backup = _Backup(
            Estimator(case.timed_space(data.observation_space), data.action_space, HIDDEN, 1, True, outputs)
        )
        steps, rewards = np.arange(1, outputs + 1) * case.horizon / outputs, np.asarray(data.rewards)
        lived = np.minimum(steps, (data.lengths**2).sum() / len(data))
        seen, clock = (
            case.scaling["observation"],
            {"mean": np.zeros(2 * case.is_clocked), "scale": np.ones(2 * case.is_clocked)},
        )
        self._fixed = {
            "scaling": case.scaling
            | {"observation": {name: np.append(seen[name], extra) for name, extra in clock.items()}},
            "chance": np.float32(0 if case.is_clocked else outputs / case.horizon),
            "mean": np.float32(lived * rewards.mean()),
            "scale": np.float32(np.sqrt(lived) * rewards.std() + (lived - 1) * np.abs(rewards).mean() / 4 + 1e-12),
            "limits": np.array(_limits(rewards, data.terminated, steps), np.float32),
        }

        def gather(rows: np.ndarray) -> Tree:
            return case.steps(log, rows), case.actions(rows, one_step_on=True)

        updates = min(updates_for(len(log.rows), EPOCHS, MOST_UPDATES) + UPDATES_A_STEP * case.horizon, MOST_UPDATES)
        weights, seed = self._backup.network.init(case.rng("fitted q", member)), derived(case.seed, "fitted q", member)
        self._weights = fit(self._backup, weights, self._fixed, gather, log.rows, updates, RATE, seed)

    def __call__(self, rows: np.ndarray, actions: np.ndarray, steps_left: np.ndarray) -> np.ndarray:
        def values(part: np.ndarray) -> np.ndarray:
            seen = self.case.timed(self.case.data.observations[rows[part]], self.case.data.ages[rows[part]])
            return self._backup.values(self._weights, self._fixed, seen, actions[part])

        table = np.pad(self.case.in_blocks(values, len(rows)).clip(*self._fixed["limits"]), ((0, 0), (1, 1)))
        if self.case.is_clocked:
            return table[:, 1]
        below, share = np.divmod(np.clip(steps_left * self._fixed["chance"], 0, table.shape[1] - 2), 1)
        each = np.arange(len(rows)), below.astype(int)
        return (1 - share) * table[each] + share * table[:, 1:][each]


def _limits(rewards: np.ndarray, terminated: np.ndarray, steps: np.ndarray) -> list[np.ndarray]:
    """The lowest and highest sums of that many rewards, of which only the last can be a final one."""
    ordinary = rewards[~terminated] if not terminated.all() else np.zeros(1)
    lowest, highest = (np.outer([0, 1], steps - 1) * extreme for extreme in (ordinary.min(), ordinary.max()))
    return [lowest.min(0) + rewards.min(), highest.max(0) + rewards.max()]


def halves(case: Case, member: int) -> tuple[np.ndarray, np.ndarray]:
    """The unseen episodes that a member fits and those that it leaves. The next member swaps them."""
    first, second = np.array_split(case.rng("halves", member // 2).permutation(case.unseen), 2)
    return (first, second) if member % 2 == 0 else (second, first)


def fitted_q_estimate(case: Case) -> Estimate:
    """From the unseen episodes alone: a policy has learned the others' noise, and would be flattered by it."""
    starts = case.data.starts[case.unseen]
    actions = case.actions(starts)

    def member(index: int) -> np.ndarray:
        return FittedQ(case, case.rows_of(halves(case, index)[0]), index)(starts, actions, case.horizons[case.unseen])

    return from_members(np.array(side_by_side(member, range(MEMBERS))))
