"""The recipes of `train` that learn from a replay of earlier steps, with or without a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tutee.core.errors import InputError
from tutee.core.spaces import Choice, Space, bounds, holds_image, real_columns
from tutee.envs.task import Task
from tutee.loops.loop import Loop
from tutee.loops.off_policy import Replaying
from tutee.loops.online import Rollouts
from tutee.loops.stopping import Judge, Stopping
from tutee.nets.features import WIDEST_REAL_BOUND
from tutee.nets.network import Network
from tutee.planning.learner import Backprop, Dyna, ModelBased
from tutee.planning.models import Ensemble, Given, Model, Modelling
from tutee.planning.planner import Planner
from tutee.planning.shooting import Shooting
from tutee.planning.tree import TreeSearch
from tutee.rl.action_value import ActionValue, Values
from tutee.rl.dqn import DQN, EpsilonGreedy, QLearning
from tutee.rl.dynamics import Dynamics
from tutee.rl.sac import SAC, SoftPolicy
from tutee.runs.architecture import Architecture
from tutee.runs.recipes.job import Job, Recipe, with_parts

INHERITED_REST = {"warm_up": 2000}


def require_actions(space: Space, numbers: bool, choice: bool) -> None:
    low, high = bounds(space)
    bounded = real_columns(space).all() and (high.astype(float) - low < WIDEST_REAL_BOUND).all()
    if not (choice if isinstance(space, Choice) else numbers and bounded):
        kinds = ["numbers with finite bounds"] * numbers + ["one discrete choice"] * choice
        others = "dqn, mcts or ppo" if isinstance(space, Choice) else "sac, mpc or ppo" if bounded else "ppo or gail"
        raise InputError(f"This algorithm's actions must be {' or '.join(kinds)}. For this task, use {others}.")


def soft_learner(job: Job, track_observations: bool) -> SAC:
    require_actions(job.network.action_space, True, True)
    return SAC(job.network, _critic(job.parts, job.network), job.parts[SoftPolicy], track_observations)


def _critic(parts: dict[type, Any], network: Network) -> ActionValue:
    return ActionValue(network.input_space, network.action_space, parts[Values])


def _dqn(job: Job) -> tuple[Loop, Judge]:
    require_actions(job.network.action_space, False, True)
    learner = DQN(job.network, job.parts[QLearning], job.inherited)
    return job.off_policy(learner, EpsilonGreedy(job.network)), _judge(job)


def _sac(job: Job) -> tuple[Loop, Judge]:
    return job.off_policy(soft_learner(job, not job.inherited), job.network), _judge(job)


def _model_based(use: type, job: Job) -> tuple[Loop, Judge]:
    require_actions(job.network.action_space, use is not TreeSearch, use in (Dyna, TreeSearch))
    model, plans = _model(job.parts, job.network, lambda: job.task), use in (Shooting, TreeSearch)
    learner = ModelBased(soft_learner(job, not job.inherited), model, None if plans else job.parts[use])
    return job.off_policy(learner, job.agent), _judge(job)


def _model(parts: dict[type, Any], network: Network, task: Callable[[], Task]) -> Model:
    if parts[Modelling].model == "given":
        if (functions := task().functions) is None:
            raise InputError("model=given needs CartPole, Pendulum or a tutee.JaxEnv, with no wrapper. Leave it out.")
        return Given(functions)
    if holds_image(network.observation_space):
        raise InputError("A model of images cannot be learned. Use sac or dqn, or add --set encoder=MODEL.")
    if parts[Replaying].minibatch < 8 * parts[Modelling].models:
        raise InputError("Each of the models learns from its own rows, so minibatch must be at least 8 × models.")
    dynamics = Dynamics(network.observation_space, network.action_space, parts[Modelling].model_hidden)
    return Ensemble(dynamics, parts[Modelling])


def _planner(search: type, parts: dict[type, Any], network: Network, task: Callable[[], Task]) -> Planner:
    return Planner(network, _critic(parts, network), _model(parts, network, task), parts[search])


def _judge(job: Job) -> Judge:
    """From the same starts at each check, since checks are many and their luck would hide the progress."""
    judge = job.trials.by_return(job.task.solved_return)
    return lambda policy, _: judge(policy, 0)


def _suit(task: Task) -> dict[str, Any]:
    """A body with many joints needs wider networks, and far longer."""
    if real_columns(task.action_space).sum() < 3:
        return {}
    wider = {"hidden": (128, 128), "critic_hidden": (128, 128), "model_hidden": (128, 128), "minibatch": 256}
    return wider | {"first_update": 2000, "check_every": 10_000, "target_every": 5000, "patience": 8}


SOFT = (
    Architecture(activation="relu", log_std=-0.1),
    Rollouts(envs=4, horizon=25),
    Replaying(),
    Values(),
    SoftPolicy(),
    Stopping(check_every=1000, target_every=500, patience=6, max_steps=1_000_000, tolerance=0.02),
)
_DQN = (
    Architecture(activation="relu"),
    Rollouts(envs=16, horizon=32),
    Replaying(updates_per_step=0.5, first_update=1000),
    QLearning(),
    Stopping(check_every=4096, target_every=4096, patience=25, max_steps=2_000_000, tolerance=0.01),
)


def _with_model(use: Any, *parts: Any) -> Recipe:
    plans = isinstance(use, Shooting | TreeSearch)
    defaults = with_parts(SOFT, Modelling(), Replaying(updates_per_step=2), use, *parts)
    recipe = Recipe("train", defaults, partial(_model_based, type(use)), noise="squashed", inherited=INHERITED_REST)
    return recipe._replace(suit=_suit, planner=partial(_planner, type(use)) if plans else None)


RECIPES = {
    "dqn": Recipe("train", _DQN, _dqn),
    "sac": Recipe("train", SOFT, _sac, noise="squashed", inherited=INHERITED_REST, suit=_suit),
    "dyna": _with_model(Dyna()),
    "backprop": _with_model(Backprop()),
    "mpc": _with_model(Shooting()),
    "mcts": _with_model(TreeSearch()),
}
