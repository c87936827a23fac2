"""What a recipe is, and what it builds from."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from tutee.core.memory import require_memory
from tutee.core.seeds import derived
from tutee.core.spaces import width
from tutee.core.types import Env, Tree
from tutee.data.dataset import Dataset
from tutee.loops.collector import Collector
from tutee.loops.loop import Loop
from tutee.loops.on_policy import Rollouts
from tutee.loops.stopping import Judge
from tutee.nets.distribution import Noise
from tutee.nets.network import Network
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

    @property
    def trials(self) -> Trials:
        return Trials(self.task, self.network, self.seed, self.parts.get(Rollouts, Rollouts()).envpool)

    def collector(self, wrap: Callable[[Env], Env] = lambda env: env) -> Collector:
        rollouts = self.parts[Rollouts]
        cells = 2 * width(self.task.observation_space) + sum(self.network.hidden)
        require_memory(8 * rollouts.envs * rollouts.horizon * cells, "A batch", "Lower envs or horizon.")
        env = self.task.open(rollouts.envs, derived(self.seed, "training"), tuned=rollouts.envpool, staggered=True)
        return Collector(wrap(self.cleanup.enter_context(closing(env))), self.network, rollouts.horizon)


class Recipe(NamedTuple):
    command: str
    defaults: tuple[Any, ...]
    build: Callable[[Job], tuple[Loop, Judge]]
    adapt: Callable[[Dataset, dict[str, Any]], dict[str, Any]] = lambda *_: {}  # defaults that follow from the data
    noise: Noise = "fixed"
    inherited: Mapping[str, Any] = {}  # defaults for a policy that comes from another run

    @property
    def online(self) -> bool:
        return any(isinstance(part, Rollouts) for part in self.defaults)
