"""The recipes of `train`."""

from functools import partial

from tutee.loops.loop import Loop
from tutee.loops.on_policy import OnPolicyLoop, Rollouts
from tutee.loops.stopping import Judge, Stopping
from tutee.rl.actor_critic import INHERITED_SCHEDULE, ActorCritic, Schedule
from tutee.rl.critic import Critic
from tutee.rl.ppo import PPO
from tutee.rl.trpo import TRPO
from tutee.runs.architecture import Architecture
from tutee.runs.recipes.job import Job, Recipe


def _reinforce(step: type, job: Job) -> tuple[Loop, Judge]:
    learner = ActorCritic(job.network, job.parts[Critic], job.parts[step], job.parts[Schedule], not job.inherited)
    return OnPolicyLoop(learner, job.policy, job.seed, job.collector()), job.trials.by_return(job.task.solved_return)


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
}
