"""What a recipe is, and what it builds from."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.seeds import derived
from tutee.core.spaces import row_dtype, width
from tutee.core.types import Agent, Env, OffPolicyLearner, OnlineLearner, Tree
from tutee.data.dataset import Dataset
from tutee.envs.task import Task
from tutee.imitation.experts import Expert
from tutee.loops import team
from tutee.loops.collector import Collector
from tutee.loops.compiled_collector import CompiledCollector
from tutee.loops.loop import Loop
from tutee.loops.off_policy import OffPolicyLoop, Replaying
from tutee.loops.on_policy import OnPolicyLoop
from tutee.loops.online import Rollouts
from tutee.loops.replay import Replay
from tutee.loops.stopping import Judge
from tutee.loops.team import Sharing
from tutee.nets.distribution import Noise
from tutee.nets.network import Network
from tutee.planning.planner import Planner
from tutee.runs.judges import Trials


@dataclass(frozen=True)
class Job:
    """What a recipe builds from. `data` and `task` are None only where the recipe does not use them."""

    parts: dict[type, Any]
    network: Network
    policy: Tree
    inherited: bool  # the policy comes from another run
    seed: int
    data: Any
    task: Any
    cleanup: ExitStack
    planner: Planner | None
    expert: Callable[[], Expert]
    folder: Callable[[], Path | None]  # it is made after the loop is built

    @property
    def agent(self) -> Agent:
        return self.planner or self.network

    @property
    def trials(self) -> Trials:
        return Trials(self.task, self.network, self.seed, self.parts.get(Rollouts, Rollouts()).envpool, self.planner)

    def collector(self, agent: Agent | None = None) -> Collector | CompiledCollector:
        rollouts, task = self.parts[Rollouts], self.task
        if not (rollouts.compiled and rollouts.envpool and (functions := task.functions)):
            return Collector(self.open_copies(), agent or self.network, rollouts.horizon)
        self._require_room()
        limits, size = task.first_limits(self._copies), width(task.observation_space)
        return CompiledCollector(functions, agent or self.network, rollouts.horizon, limits, task.longest, size)

    def open_copies(self) -> Env:
        self._require_room()
        env = self.task.open(
            self._copies, derived(self.own_seed, "training"), tuned=self.parts[Rollouts].envpool, staggered=True
        )
        return self.cleanup.enter_context(closing(env))

    def on_policy(self, learner: OnlineLearner, collector: Collector | CompiledCollector, *hooks: Any) -> OnPolicyLoop:
        """`hooks` are the loop's `feed` and `warm_start`."""
        return OnPolicyLoop(self.parts[Sharing].devices, learner, self.policy, self.seed, collector, *hooks)

    def off_policy(self, learner: OffPolicyLearner, agent: Agent, *hooks: Any) -> OffPolicyLoop:
        own, rollouts, space = self.parts[Replaying], self.parts[Rollouts], self.network.observation_space
        row = np.zeros(width(space), row_dtype(space))
        drawn = own.minibatch * own.updates_per_step * rollouts.envs * rollouts.horizon
        require_memory(3 * row.nbytes * (own.capacity + drawn), "The replay", "Lower capacity, minibatch or horizon.")
        replay = Replay.empty(own.capacity, row, width(self.network.action_space))
        return OffPolicyLoop(own, replay, learner, self.policy, self.seed, self.collector(agent), *hooks)

    @property
    def own_seed(self) -> int:
        """For what must differ between processes."""
        return self.seed if team.leads() else derived(self.seed, "process", jax.process_index())

    @property
    def _copies(self) -> int:
        envs, shares = self.parts[Rollouts].envs, team.process_count() * self.parts.get(Sharing, Sharing()).devices
        if envs % shares:
            raise InputError(f"The {envs} envs cannot be split among {shares} devices. Set envs to a multiple of that.")
        return envs // team.process_count()

    def _require_room(self) -> None:
        rollouts, cells = self.parts[Rollouts], 2 * width(self.task.observation_space) + sum(self.network.hidden)
        require_memory(8 * rollouts.envs * rollouts.horizon * cells, "A batch", "Lower envs or horizon.")


def with_parts(common: tuple[Any, ...], *parts: Any) -> tuple[Any, ...]:
    """`parts` add to the common ones, or take their place."""
    return tuple({type(part): part for part in (*common, *parts)}.values())


class Recipe(NamedTuple):
    command: str
    defaults: tuple[Any, ...]
    build: Callable[[Job], tuple[Loop, Judge]]
    adapt: Callable[[Dataset, dict[str, Any]], dict[str, Any]] = lambda *_: {}  # defaults that follow from the data
    noise: Noise = "fixed"
    inherited: Mapping[str, Any] = {}  # defaults for a policy that comes from another run
    suit: Callable[[Task], dict[str, Any]] = lambda _: {}  # defaults that follow from the task
    planner: Callable[[dict[type, Any], Network, Callable[[], Task]], Planner] | None = None

    @property
    def online(self) -> bool:
        return any(isinstance(part, Rollouts) for part in self.defaults)
