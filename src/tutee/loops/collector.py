"""Fixed-size batches of experience from any `Env`."""

import numpy as np

from tutee.core.rows import check_observations
from tutee.core.trees import on_host
from tutee.core.types import Agent, Batch, Env, Metrics, Step, Tree


def episode_metrics(finished: np.ndarray) -> Metrics:
    """From the return and the length of each copy's last episode."""
    known = finished[:, finished[1] > 0]
    return dict(zip(("episode_return", "episode_length"), known.mean(1).tolist(), strict=True)) if known.size else {}


class Collector:
    def __init__(self, env: Env, network: Agent, horizon: int) -> None:
        self.env, self.network, self.horizon = env, network, horizon
        self.copies = len(env.observation)
        self._memory = np.zeros((self.copies, network.memory), np.float32)
        # Return and length, for the log: of each copy's episode in progress, and of its last one.
        self._running, self._finished = np.zeros((2, self.copies)), np.full((2, self.copies), -1.0)

    def collect(self, policy: Tree, rng: np.random.Generator, limit: int) -> Batch:
        """`[horizon, copy]` rows, of which at most `limit` are valid."""
        policy = on_host(policy)
        env, order = self.env, np.arange(self.copies)
        rows: list[tuple[np.ndarray, ...]] = []
        while limit > 0 and len(rows) < self.horizon:
            observation = self._with_memory(env.observation, self._memory)
            distribution, memory = self.network.step(policy, observation)
            step = env.step(actions := distribution.sample(rng), order < limit)
            if self.network.memory:
                step = step._replace(next_observation=self._with_memory(step.next_observation, memory))
                self._memory = memory * (step.valid & ~(step.terminated | step.truncated))[:, None]
            limit -= int(np.count_nonzero(step.valid))
            rows.append((observation, actions, *step))
            self._tally(step)
        taken = len(rows)
        columns = map(np.array, zip(*rows, *[rows[-1]] * (self.horizon - taken), strict=True))
        batch = Batch(*(column.astype(np.float32) if column.dtype == float else column for column in columns))
        batch.valid[taken:] = False
        for seen in (batch.observation, batch.next_observation):
            check_observations(env.observation_space, seen[..., : env.observation.shape[1]])
        return batch

    def metrics(self) -> Metrics:
        return episode_metrics(self._finished)

    def snapshot(self) -> Tree:
        return {
            "env": self.env.snapshot(),
            "running": self._running.copy(),
            "finished": self._finished.copy(),
        } | ({"memory": self._memory} if self.network.memory else {})

    def restore(self, snapshot: Tree) -> None:
        continued = self.env.restore(snapshot["env"])
        self._running = snapshot["running"].copy() if continued else np.zeros_like(self._running)
        self._finished, self._memory = snapshot["finished"].copy(), continued * snapshot.get("memory", self._memory)

    def _with_memory(self, rows: np.ndarray, memory: np.ndarray) -> np.ndarray:
        return np.concatenate([rows, memory], axis=1) if self.network.memory else rows

    def _tally(self, step: Step) -> None:
        self._running[0] += step.reward
        self._running[1] += step.valid
        if (ended := step.terminated | step.truncated).any():
            # A copy's first episode may have been cut only to put it out of step.
            self._running[:, step.truncated & (self._finished[1] < 0)] = 0
            self._finished[:, ended], self._running[:, ended] = self._running[:, ended], 0
