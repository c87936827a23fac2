"""An `Env` with a vector reward as one with a single reward, whose weights are drawn for each episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tutee.core.errors import InputError
from tutee.core.seeds import generator
from tutee.core.spaces import Box, Group, Space
from tutee.core.types import Env, Step, Tree
from tutee.envs.objectives import SIGNALS, utility
from tutee.maths.returns import objective_scales

REMEMBERED_EPISODES, REMEMBERED_SHARE = 2000, 0.1  # a long run gains slowly, so its mean must be steadier


def learned_scales(sums: np.ndarray) -> np.ndarray:
    episodes, total, squares = sums
    return objective_scales(total / episodes, squares / episodes) if episodes[0] >= 2 else np.ones(len(total))


@dataclass(frozen=True)
class Scaling:
    discounted_scales: bool = True  # as the learner sees returns; in a long episode the plain sums say little of that


class Prompted:
    """The weights follow each observation, and come from Dirichlet(1).

    Each objective is divided by its scale, so that a weight means the same for each. Unless the task
    declares them, the scales are the spreads of the returns so far, under `discount`.
    """

    def __init__(self, env: Env, count: int, scales: Sequence[float] | None, seed: int, discount: float) -> None:
        self.env, self.count, self.seed, self.action_space = env, count, seed, env.action_space
        self.observation_space: Space = Group("tuple", ("0", "1"), (env.observation_space, Box((count,))))
        self._declared = None if scales is None else np.array(scales, float)
        if self._declared is not None and not (self._declared.shape == (count,) and (self._declared > 0).all()):
            raise InputError(f"The environment's objective_scales must be {count} positive numbers, not {scales}.")
        copies, self.discount = len(env.observation), discount
        self._state = {
            "steps": np.array(0),
            "weights": self._drawn(copies, 0),
            "running": np.zeros((copies, count + len(SIGNALS))),
            "sums": np.zeros((3, count)),  # of the returns' powers 0, 1 and 2
            "recent": np.zeros(count + len(SIGNALS) + 1),  # a running mean of weighted returns, and its total weight
        } | ({"ages": np.zeros(copies)} if discount < 1 else {})
        self._observe()

    @property
    def scales(self) -> np.ndarray:
        return learned_scales(self._state["sums"]) if self._declared is None else self._declared

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        step, state = self.env.step(actions, active), self._state
        weights, ended, paid = state["weights"], step.terminated | step.truncated, step.reward.astype(float)
        if "ages" in state:
            paid[:, : self.count + 1] *= self.discount ** state["ages"][:, None]
            state = state | {"ages": (state["ages"] + 1) * ~ended}
        running = state["running"] + paid
        state = self._state = state | {"steps": state["steps"] + 1, "running": np.where(ended[:, None], 0, running)}
        if ended.any():
            remembered = max(REMEMBERED_EPISODES, REMEMBERED_SHARE * state["sums"][0, 0])
            returns, kept = running[ended], (1 - 1 / remembered) ** ended.sum()
            state["sums"] = state["sums"] + (returns[:, None, : self.count] ** np.arange(3)[:, None]).sum(0)
            returns[:, : self.count] *= weights[ended]
            state["recent"] = kept * state["recent"] + (1 - kept) * np.append(returns.mean(0), 1)
            state["weights"] = np.where(ended[:, None], self._drawn(len(ended), int(state["steps"])), weights)
        self._observe()
        following = np.concatenate([step.next_observation, weights], axis=1)
        return step._replace(next_observation=following, reward=utility(step.reward, weights / self.scales))

    def metrics(self) -> dict[str, float]:
        """Means over recent episodes."""
        recent = self._state["recent"][:-1] / max(self._state["recent"][-1], 1e-12)
        measures = dict(zip(SIGNALS, recent[self.count :].tolist(), strict=True))
        known = {name: measures[name] for name in ("success", "spl") if np.isfinite(measures[name])}
        return {"utility": float(utility(recent, 1 / self.scales))} | known

    def snapshot(self) -> Tree:
        return self._state | {"env": self.env.snapshot()}

    def restore(self, snapshot: Tree) -> bool:
        continued = self.env.restore(snapshot["env"])
        self._state = {name: snapshot[name] for name in self._state}
        if not continued:
            self._state |= {name: np.zeros_like(snapshot[name]) for name in snapshot.keys() & {"running", "ages"}}
        self._observe()
        return continued

    def close(self) -> None:
        self.env.close()

    def _observe(self) -> None:
        self.observation = np.concatenate([self.env.observation, self._state["weights"]], axis=1)

    def _drawn(self, copies: int, clock: int) -> np.ndarray:
        return generator(self.seed, "weights", clock).dirichlet(np.ones(self.count), copies).astype(np.float32)
