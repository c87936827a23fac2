"""The recipes of `train`."""

from functools import partial

from tutee.core.types import Tree
from tutee.envs.prompted import Prompted
from tutee.loops.loop import Loop
from tutee.loops.on_policy import OnPolicyLoop, Rollouts
from tutee.loops.stopping import Judge, Stopping, Verdict
from tutee.rl.actor_critic import INHERITED_SCHEDULE, ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.ppo import PPO
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture, Memory, Prompting
from tutee.runs.recipes.job import Job, Recipe


def _reinforce(step: type, job: Job) -> tuple[Loop, Judge]:
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[step], job.parts[Schedule], not job.inherited)
    return OnPolicyLoop(learner, job.policy, job.seed, job.collector()), job.trials.by_return(job.task.solved_return)


def _promptable(job: Job) -> tuple[Loop, Judge]:
    scales = getattr(job.task.reference.unwrapped, "objective_scales", None)
    collector = job.collector(lambda env: Prompted(env, job.network.objectives, scales, job.seed))
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[PPO], job.parts[Schedule], not job.inherited)

    def judge(policy: Tree, check: int) -> Verdict:
        """By the thousands of training episodes, since a few fresh ones cannot cover the weights."""
        metrics = collector.env.metrics()  # type: ignore[attr-defined]
        return Verdict(-metrics["utility"], metrics)

    return OnPolicyLoop(learner, job.policy, job.seed, collector), judge


_PROMPTABLE = (
    Architecture(hidden=(128, 128), activation="relu"),
    Prompting(),
    Memory(),
    Rollouts(envs=256, horizon=32),
    Critic(trace=0.9, critic_hidden=(128, 64), critic_rate=1e-3, critic_epochs=1, critic_minibatch=512),
    Schedule(entropy=0.02, slowdown=1000),
    PPO(epochs=2, minibatch=1024),
    Stopping(check_every=131_072, target_every=131_072, patience=8, max_steps=24_000_000, tolerance=0.005),
)
_REINFORCEMENT = (
    Architecture(),
    Rollouts(),
    Critic(),
    Schedule(),
    Stopping(check_every=32_768, target_every=32_768, patience=10, max_steps=5_000_000, tolerance=0.01),
)
RECIPES = {
    "ppo": Recipe("train", (*_REINFORCEMENT, PPO()), partial(_reinforce, PPO), inherited=INHERITED_SCHEDULE),
    "trpo": Recipe("train", (*_REINFORCEMENT, TRPO()), partial(_reinforce, TRPO), inherited=INHERITED_SCHEDULE),
    "promptable": Recipe("train", _PROMPTABLE, _promptable, inherited=INHERITED_SCHEDULE),
}
