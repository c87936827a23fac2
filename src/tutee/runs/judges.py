"""Ways to judge a policy between chunks by playing fresh episodes with it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from tutee.core.seeds import derived
from tutee.core.types import Agent, Batch, Tree
from tutee.data.dataset import Dataset
from tutee.envs.task import Task
from tutee.imitation.endings import Endings, Scouted
from tutee.imitation.goals import doubted
from tutee.imitation.likeness import distance
from tutee.loops.episodes import Outcomes, play
from tutee.loops.stopping import Judge, Verdict
from tutee.nets.actor import Actor
from tutee.nets.network import Network

EPISODES = 16
TARGET_EPISODES = 10
SCOUT_EPISODES = 32
GOAL_EPISODES = 32


@dataclass(frozen=True)
class Trials:
    task: Task
    network: Network
    seed: int
    tuned: bool
    planner: Agent | None

    def by_return(self, solved: float | None) -> Judge:
        """Good enough once the return is clearly past the one that the environment calls solved."""

        def judge(policy: Tree, check: int) -> Verdict:
            returns = self._play(policy, check, EPISODES).returns
            cautious = returns.mean() - 2 * returns.std() / np.sqrt(len(returns))
            return Verdict(
                -float(returns.mean()),
                {"check_return": float(returns.mean())},
                solved is not None and cautious >= solved,
            )

        return judge

    def by_target(self, target: float) -> Judge:
        def judge(policy: Tree, check: int) -> Verdict:
            mean = float(self._play(policy, check, TARGET_EPISODES).returns.mean())
            return Verdict(-mean, {"check_return": mean}, mean >= target)

        return judge

    def by_likeness(self, data: Dataset, endings: Endings, doubt: tuple[float, ...]) -> Judge:
        """The return is logged for the user to see; the verdict does not depend on it."""

        def judge(policy: Tree, check: int) -> Verdict:
            seen: list[np.ndarray] = []
            # Goals differ more than policies do, so every check gets the same ones.
            trial = (0, GOAL_EPISODES) if doubt else (check, EPISODES)
            outcomes = self._play(policy, *trial, lambda step: seen.append(step.observation[step.valid]))
            scaling = doubted(policy["scaling"], doubt)["observation"]
            loss = distance(data, endings, scaling, np.concatenate(seen), outcomes.terminated)
            return Verdict(loss, {"distance": loss, "check_return": float(outcomes.returns.mean())})

        return judge

    def scouted(self, policy: Tree) -> Scouted:
        seen: list[np.ndarray] = []
        played = self._play(policy, 0, SCOUT_EPISODES, lambda step: seen.append(step.observation[step.terminated]))
        return Scouted(np.concatenate(seen), played.lengths[played.terminated], float(played.terminated.mean()))

    def _play(self, policy: Tree, check: int, episodes: int, watch: Callable[[Batch], None] | None = None) -> Outcomes:
        with closing(self.task.open(episodes, derived(self.seed, "check", check), tuned=self.tuned)) as env:
            return play(env, Actor(self.network, policy, planner=self.planner), episodes, watch=watch)
