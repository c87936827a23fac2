"""The recipes of `imitate`."""

from functools import partial

import numpy as np

from tutee.core.seeds import generator
from tutee.core.types import Batch, Tree
from tutee.data.dataset import Dataset
from tutee.imitation.adversarial import Adversarial, Guidance, Lesson
from tutee.imitation.cloning import Cloner, Cloning, Split, quick_clone
from tutee.imitation.discriminator import Discrimination, Discriminator
from tutee.imitation.endings import demonstrated_endings
from tutee.loops.loop import Loop
from tutee.loops.offline import OfflineLoop
from tutee.loops.on_policy import OnPolicyLoop
from tutee.loops.online import Rollouts
from tutee.loops.stopping import Judge, Stopping
from tutee.rl.actor_critic import INHERITED_SCHEDULE, ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.ppo import PPO
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture, HumanData
from tutee.runs.recipes.job import Job, Recipe

SCOUT_UPDATES = 500


def _clone(job: Job) -> tuple[Loop, Judge]:
    split = Split(job.data, job.network, job.parts[Cloning], job.seed)
    return OfflineLoop(Cloner(job.network, job.parts[Cloning]), job.policy, job.seed, split.draw), split.judge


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
    loop = OnPolicyLoop(learner, job.policy, job.seed, job.collector(), lesson, None if job.inherited else warm_start)
    return loop, job.trials.by_likeness(data, endings)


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
RECIPES = {
    "bc": Recipe("imitate", _CLONING, _clone),
    "gail": Recipe("imitate", (*_GAIL, PPO(rate=1.5e-3)), partial(_gail, PPO), inherited=INHERITED_SCHEDULE),
    "gail-trpo": Recipe("imitate", (*_GAIL, TRPO()), partial(_gail, TRPO), inherited=INHERITED_SCHEDULE),
}
