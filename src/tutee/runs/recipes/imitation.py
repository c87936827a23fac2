"""The recipes of `imitate`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from tutee.core.errors import InputError
from tutee.core.seeds import generator
from tutee.core.spaces import Box, holds_image
from tutee.core.types import Batch, Demonstrated, Lesson, Reward, Tree
from tutee.data.dataset import Dataset
from tutee.envs.task import Task
from tutee.imitation.adversarial import Adversarial, Guidance
from tutee.imitation.airl import AIRL, Transferable
from tutee.imitation.apprenticeship import LinearReward, along_the_gap, largest_gap
from tutee.imitation.cloning import Cloner, Cloning, Fitting, Split, quick_clone
from tutee.imitation.dagger import Aggregating, Handover, LabelBook, LabelCollector, Labelled
from tutee.imitation.discriminator import Discrimination, Discriminator, StepFeatures
from tutee.imitation.endings import Scouted, demonstrated_endings
from tutee.imitation.goals import goal_doubt
from tutee.imitation.observing import Observing
from tutee.loops.loop import Loop
from tutee.loops.off_policy import OffPolicyLoop, Replaying
from tutee.loops.offline import OfflineLoop
from tutee.loops.online import Rollouts
from tutee.loops.replay import Replay
from tutee.loops.stopping import FixedLength, Judge, Stopping, no_verdict
from tutee.loops.team import Sharing
from tutee.nets.features import scaling_from_rows
from tutee.rl.action_value import Values
from tutee.rl.actor_critic import INHERITED_SCHEDULE, ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.ppo import PPO
from tutee.rl.sac import SoftPolicy
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture, HumanData
from tutee.runs.recipes.job import Job, Recipe, with_parts
from tutee.runs.recipes.off_policy import INHERITED_REST, soft_learner

SCOUT_UPDATES, FIRST_CLONING_UPDATES = 500, 200
SHORT_EPISODE, LOWEST_DISCOUNT = 100, 0.9
LINEAR_SAMPLE = 8, 256  # demonstrated rows for each update of a linear reward
FOR_A_PERSON = {"envs": 1, "horizon": 10, "updates_per_step": 20, "max_steps": 500, "expert_steps": 0}
OBSERVATIONS_ONLY = {"use_actions": False, "warm_start": 0}
MakeReward = Callable[[Job, float], Reward]  # with the discount


def _clone(job: Job) -> tuple[Loop, Judge]:
    split = Split(job.data, job.network, job.parts[Cloning], job.seed)
    return OfflineLoop(Cloner(job.network, job.parts[Cloning]), job.policy, job.seed, split.draw), split.judge


def _inputs(job: Job, with_actions: bool = True) -> StepFeatures:
    shown = with_actions and job.parts[Guidance].use_actions
    return StepFeatures(job.network.observation_space, job.network.action_space if shown else None)


def _discriminator(job: Job, discount: float) -> Reward:
    return Discriminator(_inputs(job), job.parts[Discrimination], discount)


def _linear(best_weights: Callable[[Any], Any], job: Job, discount: float) -> Reward:
    _refuse_images(job)
    return LinearReward(_inputs(job), best_weights, discount)


def _airl(job: Job, discount: float) -> Reward:
    _refuse_images(job)
    if not job.parts[Guidance].use_actions:
        raise InputError("airl needs the demonstrator's actions. For observations alone, use gail.")
    return AIRL(job.network, _inputs(job, not job.parts[Transferable].state_only), job.parts[Discrimination], discount)


def _refuse_images(job: Job) -> None:
    if holds_image(job.network.observation_space):
        raise InputError("This algorithm takes no images. Use gail, or add --set encoder=MODEL.")


def _adversarial(step: type | None, make_reward: MakeReward, job: Job) -> tuple[Loop, Judge]:
    """On the policy `step`, or with none on SAC."""
    data, network, parts, guidance = job.data, job.network, job.parts, job.parts[Guidance]
    inner: Any = ActorCritic(network, parts[Critic], parts[step], parts[Schedule], False) if step else None
    reward = make_reward(job, parts[Critic if step else Values].discount)
    doubt = goal_doubt(data) if guidance.new_goals else ()
    learner: Any = Adversarial(inner or soft_learner(job, False), reward, guidance, doubt)
    shown = _demonstrated(data, isinstance(reward, AIRL) or not guidance.use_actions)
    if not guidance.use_actions:
        change = np.float32(shown.next_observation) - shown.observation
        learner = Observing(learner, tuple(scaling_from_rows(Box(change.shape[1:]), change)["scale"].tolist()))
    own = parts.get(Discrimination)
    sample = (own.discriminator_steps, own.discriminator_minibatch) if own else LINEAR_SAMPLE

    def lesson(batch: Batch, rng: np.random.Generator) -> Lesson:
        updates = () if step else batch.valid.shape[:1]
        rows = rng.integers(len(shown.observation), size=(*updates, *sample))
        agent = batch if step else Batch(*(column[:, None] for column in batch))
        expert = jax.tree.map(lambda column: column.take(rows, 0), shown)
        return Lesson(agent, expert, np.full(updates, endings.rate, np.float32))

    def warm_start(policy: Tree) -> Tree:
        return quick_clone(data, network, policy, guidance.warm_start, job.seed)

    def scout() -> list[Scouted]:
        # From fresh weights, so that a resumed run comes to the same conclusion.
        scouts = [job.policy | {"weights": network.init(generator(job.seed, "endings"))}]  # one to fail
        if guidance.use_actions:
            scouts.append(quick_clone(data, network, scouts[0], SCOUT_UPDATES, job.seed))  # and one to succeed
        return list(map(job.trials.scouted, scouts))

    endings = demonstrated_endings(data, job.task.time_limit, guidance.stride, scout)
    hooks = lesson, warm_start if guidance.use_actions and not job.inherited else None
    loop = job.on_policy(learner, job.collector(), *hooks) if step else job.off_policy(learner, network, *hooks)
    return loop, job.trials.by_likeness(data, endings, doubt)


def _demonstrated(data: Dataset, with_successors: bool) -> Demonstrated:
    if not with_successors:
        return Demonstrated(data.observations, data.actions)
    if not len((steps := data.transitions()).valid):
        raise InputError("This needs each step's next observation. Give consecutive rows, or next_obs columns.")
    return Demonstrated(*steps[:3])


def _dagger(job: Job) -> tuple[Loop, Judge]:
    data, network, own = job.data, job.network, job.parts[Replaying]
    env: Any = Labelled(job.open_copies(), job.expert(), LabelBook(network, job.folder))
    flags, nothing = np.zeros(len(data), bool), np.zeros(len(data), np.float32)
    replay = Replay(
        own.capacity, Batch(data.observations, data.actions, data.observations, nothing, flags, flags, ~flags)
    )

    def warm_start(policy: Tree) -> Tree:
        return quick_clone(data, network, policy, 0 if job.inherited else FIRST_CLONING_UPDATES, job.seed)

    learner, horizon = Aggregating(network, job.parts[Fitting]), job.parts[Rollouts].horizon
    collector = LabelCollector(env, network, horizon, lambda: job.parts[Handover].share(loop.steps))
    loop: Loop = OffPolicyLoop(own, replay, learner, job.policy, job.seed, collector, lambda x, _: x, warm_start)
    return loop, no_verdict


def _adapt(data: Dataset, settings: dict[str, Any]) -> dict[str, Any]:
    return {} if data.has_actions and settings["use_actions"] else OBSERVATIONS_ONLY


def _suit(task: Task) -> dict[str, Any]:
    """Looking further ahead than half an episode only adds noise."""
    if not task.time_limit or task.time_limit >= SHORT_EPISODE:
        return {}
    return {"discount": max(1 - 2 / task.time_limit, LOWEST_DISCOUNT)}


def _recipe(step: Any, make_reward: MakeReward, *parts: Any) -> Recipe:
    common = (
        Architecture(log_std=-0.9),
        Rollouts(envs=64, horizon=32),
        Critic(critic_epochs=3),
        Schedule(slowdown=100, averaging=0.9),
        Guidance(),
        Sharing(),
        Stopping(check_every=65_536, target_every=32_768, patience=6, max_steps=2_000_000, tolerance=0.02),
    )
    build = partial(_adversarial, type(step), make_reward)
    return Recipe("imitate", with_parts(common, *parts, step), build, _adapt, inherited=INHERITED_SCHEDULE, suit=_suit)


_CLONING = (
    Architecture(hidden=(128, 128)),
    HumanData(),
    Cloning(),
    Stopping(check_every=100, target_every=500, patience=10, max_steps=50_000, tolerance=0.002),
)
_AIRL = (
    Discrimination(discriminator_hidden=(64, 64), gradient_penalty=0.03),
    Guidance(warm_start=0, cloning_weight=0.0),  # a reward that cloning has helped cannot teach on its own
    Transferable(),
)
_DAC = (
    Architecture(log_std=-1.2),
    Rollouts(envs=4, horizon=25),
    Replaying(first_update=1000),
    Values(discount=0.98, critic_hidden=(128, 128), target_rate=0.02),
    SoftPolicy(rate=1e-3, averaging=0.998, policy_every=2, warm_up=500),
    Discrimination(discriminator_rate=3e-4, discriminator_steps=1, discriminator_minibatch=64),
    Guidance(cloning_weight=0.1),
    Stopping(check_every=4000, target_every=2000, patience=5, max_steps=60_000, tolerance=0.02),
)
_DAGGER = (
    Architecture(hidden=(128, 128), log_std=-2.0),
    Rollouts(envs=4, horizon=64),
    Handover(),
    Replaying(updates_per_step=0.5, first_update=0),
    Fitting(),
    FixedLength(max_steps=40_000, target_every=2048),
)
RECIPES = {
    "bc": Recipe("imitate", _CLONING, _clone),
    "gail": _recipe(PPO(rate=1.5e-3), _discriminator, Discrimination()),
    "gail-trpo": _recipe(TRPO(), _discriminator, Discrimination()),
    "fem": _recipe(PPO(rate=1.5e-3), partial(_linear, along_the_gap)),
    "gtal": _recipe(PPO(rate=1.5e-3), partial(_linear, largest_gap)),
    "airl": _recipe(PPO(rate=1.5e-3), _airl, *_AIRL),
    "dac": Recipe(
        "imitate", _DAC, partial(_adversarial, None, _discriminator), _adapt, inherited=INHERITED_REST, suit=_suit
    ),
    "dagger": Recipe("imitate", _DAGGER, _dagger),
}
