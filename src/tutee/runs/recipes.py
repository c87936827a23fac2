"""The named algorithms: each is its default settings and a way to assemble a loop from them."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.memory import require_memory
from tutee.core.seeds import derived, generator
from tutee.core.spaces import width
from tutee.core.types import Batch, Tree
from tutee.data.dataset import Dataset
from tutee.envs.task import Task
from tutee.imitation.adversarial import Adversarial, Guidance, Lesson
from tutee.imitation.cloning import Cloner, Cloning, Split, quick_clone
from tutee.imitation.discriminator import Discrimination, Discriminator
from tutee.imitation.endings import demonstrated_endings
from tutee.loops.collector import Collector
from tutee.loops.loop import Loop
from tutee.loops.offline import OfflineLoop
from tutee.loops.on_policy import OnPolicyLoop, Rollouts
from tutee.loops.stopping import Judge, Stopping
from tutee.nets.network import Network
from tutee.rl.actor_critic import ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.ppo import PPO
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture, HumanData
from tutee.runs.judges import Trials

SCOUT_UPDATES = 500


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


class Recipe(NamedTuple):
    command: str
    defaults: tuple[Any, ...]
    build: Callable[[Job], tuple[Loop, Judge]]

    @property
    def online(self) -> bool:
        return any(isinstance(part, Rollouts) for part in self.defaults)


def _clone(job: Job) -> tuple[Loop, Judge]:
    split = Split(job.data, job.network, job.parts[Cloning], job.seed)
    return OfflineLoop(Cloner(job.network, job.parts[Cloning]), job.policy, job.seed, split.draw), split.judge


def _reinforce(step: type, job: Job) -> tuple[Loop, Judge]:
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[step], job.parts[Schedule], not job.inherited)
    return OnPolicyLoop(learner, job.policy, job.seed, _collector(job)), job.trials.by_return(job.task.solved_return)


def _gail(step: type, job: Job) -> tuple[Loop, Judge]:
    data: Dataset = job.data
    network, critic, guidance, settings = (
        job.network,
        job.parts[Critic],
        job.parts[Guidance],
        job.parts[Discrimination],
    )
    reward = Discriminator(network.observation_space, network.action_space, settings, critic.discount)
    learner = Adversarial(ActorCritic(network, critic, job.parts[step], job.parts[Schedule], False), reward, guidance)

    def lesson(batch: Batch, rng: np.random.Generator) -> Lesson:
        rows = rng.integers(len(data), size=(settings.discriminator_steps, settings.discriminator_minibatch))
        return Lesson(batch, data.pairs(rows), np.float32(endings.rate))

    def warm_start(policy: Tree) -> Tree:
        return quick_clone(data, network, policy, guidance.warm_start, job.seed)

    def simulated_ends() -> np.ndarray:
        # From fresh weights, so that a resumed run comes to the same conclusion.
        fresh = job.policy | {"weights": network.init(generator(job.seed, "endings"))}
        scouts = fresh, quick_clone(data, network, fresh, SCOUT_UPDATES, job.seed)  # one to fail, one to succeed
        return np.concatenate([job.trials.last_rows(scout) for scout in scouts])

    endings = demonstrated_endings(data, job.task.time_limit, guidance.stride, simulated_ends)
    loop = OnPolicyLoop(learner, job.policy, job.seed, _collector(job), lesson, None if job.inherited else warm_start)
    return loop, job.trials.by_likeness(data, endings)


def _collector(job: Job) -> Collector:
    task: Task = job.task
    rollouts = job.parts[Rollouts]
    cells = 2 * width(task.observation_space) + sum(job.network.hidden)
    require_memory(8 * rollouts.envs * rollouts.horizon * cells, "A batch", "Lower envs or horizon.")
    env = task.open(rollouts.envs, derived(job.seed, "training"), tuned=rollouts.envpool, staggered=True)
    return Collector(job.cleanup.enter_context(closing(env)), job.network, rollouts.horizon)


_CLONING = (
    Architecture(hidden=(128, 128), activation="relu"),
    HumanData(),
    Cloning(),
    Stopping(check_every=100, target_every=500, patience=10, max_steps=50_000, tolerance=0.002),
)
_GAIL = (
    Architecture(log_std=-0.9),
    Rollouts(envs=64, horizon=32),
    Critic(critic_epochs=3),
    Schedule(slowdown=100, averaging=0.9),
    Discrimination(),
    Guidance(),
    Stopping(check_every=65_536, target_every=32_768, patience=6, max_steps=2_000_000, tolerance=0.02),
)
_REINFORCEMENT = (
    Architecture(),
    Rollouts(),
    Critic(),
    Schedule(),
    Stopping(check_every=32_768, target_every=32_768, patience=10, max_steps=5_000_000, tolerance=0.01),
)
RECIPES = {
    "bc": Recipe("imitate", _CLONING, _clone),
    "gail": Recipe("imitate", (*_GAIL, PPO(rate=1.5e-3)), partial(_gail, PPO)),
    "gail-trpo": Recipe("imitate", (*_GAIL, TRPO()), partial(_gail, TRPO)),
    "ppo": Recipe("train", (*_REINFORCEMENT, PPO()), partial(_reinforce, PPO)),
    "trpo": Recipe("train", (*_REINFORCEMENT, TRPO()), partial(_reinforce, TRPO)),
}


def find_recipe(name: str, command: str) -> Recipe:
    offered = {key: recipe for key, recipe in RECIPES.items() if recipe.command == command}
    if name not in offered:
        elsewhere = f" {name} belongs to tutee {RECIPES[name].command}." if name in RECIPES else ""
        raise InputError(f"{command} has no algorithm {name!r}. Choose from: {listing(offered)}.{elsewhere}")
    return offered[name]
