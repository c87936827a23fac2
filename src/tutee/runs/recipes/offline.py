"""The recipes of `offline`: each pairs a critic with an actor."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from tutee.core.errors import InputError
from tutee.core.memory import require_memory
from tutee.core.settings import flat
from tutee.core.spaces import Choice, Space, real_columns, width
from tutee.data.dataset import Dataset
from tutee.data.split import block_sizes, training_rows
from tutee.imitation.cloning import Cloner, Cloning, Split
from tutee.logs.actors import Anchored, Soft, Weighted
from tutee.logs.critics import Bootstrapping, Conservatism, Expectile, InSampleCritic, PolicyCritic
from tutee.logs.learner import OfflineLearner, Updates
from tutee.logs.log import Log, Sampler, best_rows, has_long_episodes, in_order
from tutee.logs.survey import BestShare, Focus
from tutee.logs.transport import Transport
from tutee.loops.loop import Loop
from tutee.loops.offline import OfflineLoop
from tutee.loops.stopping import FixedLength, Judge, no_verdict
from tutee.nets.distribution import Noise
from tutee.rl.action_value import ActionValue, Values
from tutee.runs.architecture import Architecture, HumanData, Prompting
from tutee.runs.recipes.job import Job, Recipe, with_parts

ONE_STEP_EPOCHS, FEWEST_UPDATES = 12, 800  # a longer fit to single decisions only learns their noise
INHERITED_WARM_UP, PROMPTABLE_UPDATES = 2000, 20_000
DISCRETE_GREED = 6.0  # the likeliest option changes only once another outweighs it


def _learn(actor: type, freezes_critic: bool, job: Job) -> tuple[Loop, Judge]:
    parts, network = job.parts, job.network
    updates, values, conservatism = parts[Updates], parts[Values], parts.get(Conservatism, Conservatism())
    _require_actions(network.action_space, parts[actor])
    cells = width(network.observation_space) + sum(network.hidden) + values.critics * sum(values.critic_hidden)
    require_memory(16 * updates.minibatch * cells * conservatism.action_samples, "A batch", "Lower minibatch.")
    q = ActionValue(network.input_space, network.action_space, values)
    critic: Any = (
        InSampleCritic(q, parts[Expectile], conservatism)
        if Expectile in parts
        else PolicyCritic(q, parts.get(Bootstrapping, Bootstrapping()), conservatism)
    )
    log = Log(job.data, training_rows(job.data, updates.held_out, job.seed), values.discount)
    sampler = Sampler(log, updates.minibatch, int(parts[Focus].focus * updates.minibatch), parts[Focus].best_share)
    learner = OfflineLearner(network, critic, parts[actor], updates, freezes_critic, job.inherited)
    return OfflineLoop(learner, job.policy, job.seed, sampler), no_verdict


def _clone_best(job: Job) -> tuple[Loop, Judge]:
    cloning = job.parts[Cloning]
    best = best_rows(job.data, training_rows(job.data, cloning.held_out, job.seed), job.parts[Best].best_share, True)
    split = Split(job.data, job.network, cloning, job.seed, best)
    return OfflineLoop(Cloner(job.network, cloning), job.policy, job.seed, split.draw), no_verdict


def _require_actions(space: Space, actor: Any) -> None:
    if real_columns(space).all() or isinstance(actor, Weighted):
        return
    if not isinstance(space, Choice):
        raise InputError("These actions have several parts, with a choice among them. Only iql and best-bc take those.")
    if getattr(actor, "anchor", 0) or isinstance(actor, Anchored):
        raise InputError("This algorithm needs continuous actions. For discrete ones, use iql, ppl, ppl-cql or cql.")


def _adapt(data: Dataset, settings: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if not in_order(data):
        changes |= {"focus": 0, "critic_anchor": 0, "best_share": 1}
    elif not has_long_episodes(data):
        changes |= {"focus": 0, "caution": 0}
    if data.objectives:  # which episodes are best depends on the weights
        changes |= {"focus": 0, "max_steps": PROMPTABLE_UPDATES}
    if round(settings["held_out"] * len(block_sizes(data))) < 2:  # one episode can judge nothing
        changes["held_out"] = 0
    if not real_columns(data.action_space).any():
        changes |= {"caution": 0, "greed": DISCRETE_GREED}
    if data.terminated.all():
        updates = max(FEWEST_UPDATES, ONE_STEP_EPOCHS * len(data) // settings["minibatch"])
        shrink = min(updates / max(settings["max_steps"] - settings.get("warm_up", 0), 1), 1)
        changes |= {name: round(shrink * settings.get(name, 0)) for name in ("max_steps", "warm_up")}
    return {name: value for name, value in changes.items() if name in settings}


@dataclass(frozen=True)
class Best:
    best_share: BestShare = 0.1


def _recipe(actor: Any, *parts: Any, noise: Noise = "fixed", freezes_critic: bool = False) -> Recipe:
    common = Architecture((128, 128), "relu", -1.0), Updates(), Values(), Focus(), Prompting(), FixedLength(10_000)
    defaults = with_parts(common, *parts, actor)
    inherited = {"warm_up": max(flat(defaults)["warm_up"], INHERITED_WARM_UP)}
    return Recipe("offline", defaults, partial(_learn, type(actor), freezes_critic), _adapt, noise, inherited)


_DELAYED = Updates(policy_every=2)
_REBRAC = Bootstrapping(target_noise=0.2, critic_anchor=0.05)
_CQL = Conservatism(conservatism=0.05)
RECIPES = {
    "iql": _recipe(Weighted(), Expectile()),
    "ppl": _recipe(
        Transport(), Expectile(0.8), Conservatism(0.0), Updates(warm_up=7000), noise="varying", freezes_critic=True
    ),
    "ppl-cql": _recipe(Transport(), _CQL, Updates(policy_every=2, warm_up=1000), noise="varying"),
    "ppl-r": _recipe(Transport(potential=1.0, anchor=0.2), _REBRAC, _DELAYED, Architecture((128, 128), "relu", -1.5)),
    "rebrac": _recipe(Anchored(), _REBRAC, _DELAYED),
    "td3bc": _recipe(Anchored(), Bootstrapping(target_noise=0.2), Values(layer_norm=False), _DELAYED),
    "cql": _recipe(Soft(), _CQL, Updates(warm_up=1000), noise="squashed"),
    "best-bc": Recipe(
        "offline",
        (Architecture((128, 128), "relu"), HumanData(modes=1), Cloning(averaging=0.998), Best(), FixedLength(10_000)),
        _clone_best,
        _adapt,
    ),
}
