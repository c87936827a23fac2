"""The recipes of `train` that learn from their newest steps alone."""

from functools import partial
from typing import Any

from tutee.core.spaces import real_columns
from tutee.core.types import Tree
from tutee.envs.prompted import Prompted, Scaling
from tutee.envs.task import MOST_COPIES, Task
from tutee.loops.collector import Collector
from tutee.loops.loop import Loop
from tutee.loops.online import Rollouts
from tutee.loops.stopping import Judge, Stopping, Verdict
from tutee.loops.team import Sharing
from tutee.rl.actor_critic import INHERITED_SCHEDULE, ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.gradient import Gradient
from tutee.rl.ppo import PPO
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture, Memory, Prompting
from tutee.runs.recipes.job import Job, Recipe, with_parts


def _reinforce(step: type, job: Job) -> tuple[Loop, Judge]:
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[step], job.parts[Schedule], not job.inherited)
    return job.on_policy(learner, job.collector()), job.trials.by_return(job.task.solved_return)


def _promptable(job: Job) -> tuple[Loop, Judge]:
    scales = job.task.objective_scales
    discount = job.parts[Critic].discount if scales is None and job.parts[Scaling].discounted_scales else 1.0
    env = Prompted(job.open_copies(), job.network.objectives, scales, job.own_seed, discount)
    collector = Collector(env, job.network, job.parts[Rollouts].horizon)
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[PPO], job.parts[Schedule], not job.inherited)

    def judge(policy: Tree, check: int) -> Verdict:
        """By the thousands of training episodes, since a few fresh ones cannot cover the weights."""
        metrics = env.metrics()
        return Verdict(-metrics["utility"], metrics)

    return job.on_policy(learner, collector), judge


def _suit_promptable(task: Task) -> dict[str, Any]:
    """A simulator that steps one copy at a time gives few samples, on which no choice must be fixed too soon."""
    if task.most_copies > MOST_COPIES:
        return {}
    batches = {"envs": 64, "minibatch": 256, "epochs": 4, "critic_epochs": 2, "critic_minibatch": 256, "trace": 0.95}
    checks = {"check_every": 32_768, "target_every": 32_768, "max_steps": 2_000_000, "tolerance": 0.01, "patience": 8}
    entropy = {"entropy": 0.0 if real_columns(task.action_space).any() else 0.4, "cooling": 200}
    return batches | checks | entropy | {"discount": 0.99}


_PROMPTABLE = (
    Architecture(hidden=(128, 128), activation="relu"),
    Prompting(),
    Scaling(),
    Memory(),
    Rollouts(envs=256, horizon=32),
    # A lower discount is a cost of time that no weight can lift, and it leaves a careful agent no room for care.
    Critic(discount=0.995, trace=0.9, critic_hidden=(128, 64), critic_rate=1e-3, critic_epochs=1, critic_minibatch=512),
    Schedule(entropy=0.02, slowdown=1000),
    PPO(epochs=2, minibatch=1024),
    Sharing(),
    Stopping(check_every=131_072, target_every=131_072, patience=48, max_steps=24_000_000, tolerance=0.001),
)
_REINFORCEMENT = (
    Architecture(),
    Memory(0),
    Rollouts(),
    Critic(),
    Schedule(),
    Sharing(),
    Stopping(check_every=32_768, target_every=32_768, patience=10, max_steps=5_000_000, tolerance=0.01),
)


def _recipe(step: Any, *parts: Any) -> Recipe:
    defaults = with_parts(_REINFORCEMENT, *parts, step)
    return Recipe("train", defaults, partial(_reinforce, type(step)), inherited=INHERITED_SCHEDULE)


RECIPES = {
    "ppo": _recipe(PPO()),
    "trpo": _recipe(TRPO()),
    "reinforce": _recipe(Gradient(5e-3), Rollouts(envs=8, horizon=512), Critic(trace=1.0, critic_epochs=2)),
    "a2c": _recipe(Gradient(2e-3), Rollouts(horizon=16), Critic(critic_epochs=1), Schedule(slowdown=2000)),
    "promptable": Recipe("train", _PROMPTABLE, _promptable, inherited=INHERITED_SCHEDULE, suit=_suit_promptable),
}
