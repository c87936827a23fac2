"""A policy's return in models that were fitted to the log.

Fitted Q needs a backup for each step of the horizon, and their errors add up. A one-step model is plain regression.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tutee.core.seeds import derived
from tutee.core.spaces import real_columns
from tutee.core.types import Pairs, Transitions, Tree
from tutee.data.states import with_states
from tutee.judging.case import MEMBERS, Case, Estimate, from_members, side_by_side, updates_for
from tutee.logs.log import Log
from tutee.loops.fitting import fit
from tutee.nets.distribution import Distribution
from tutee.rl.dynamics import Dynamics

RATE, EPOCHS, MOST_UPDATES = 5e-3, 40, 6000
FITTED_SHARE = 0.75  # of the episodes, for each member
FEWEST_ROLLOUTS, MOST_ROLLOUTS, ROLLOUT_STEPS = 64, 1024, 50_000
SAMPLED_ROWS = 20_000
SLIGHT_HAZARD = 0.05
SHARED_ERROR_FACTOR = 4  # a residual up to this many times the members' disagreement is error, not noise
MARGIN = 0.1  # of a column's logged range, beyond which a rollout cannot go


class _Chance(NamedTuple):
    """Factors that leave of a model's randomness what belongs to the world."""

    scatter: np.ndarray  # for each column of numbers
    slight_hazards: float


def model_estimate(case: Case) -> Estimate:
    data, rng = case.data, case.rng("rollouts")
    log, dynamics = (
        Log(data, np.ones(len(data), bool), 0.0),
        Dynamics(case.timed_space(with_states(data)), data.action_space),
    )
    sample = case.steps(log, rng.choice(log.rows, SAMPLED_ROWS))
    scaling = dynamics.scaling(sample)

    def member(index: int) -> Tree:
        own = case.rng("model", index)
        episodes = own.permutation(data.episodes)[: int(np.ceil(FITTED_SHARE * data.episodes))]
        rows = log.rows[case.rows_of(episodes)[log.rows]]
        updates, seed = updates_for(len(rows), EPOCHS, MOST_UPDATES), derived(case.seed, "model", index)
        first = dynamics.network.init(own)
        weights = fit(dynamics.loss, first, scaling, partial(case.steps, log), rows, updates, RATE, seed)
        return {"weights": weights, "scaling": scaling}

    models = side_by_side(member, range(MEMBERS))
    chance = _chance(dynamics, models, sample)
    count = int(np.clip(ROLLOUT_STEPS // case.horizon, FEWEST_ROLLOUTS, MOST_ROLLOUTS))
    episodes = rng.permutation(case.unseen)[:count]
    repeats = count // len(episodes)
    played = [_play(case, dynamics, model, np.tile(episodes, repeats), chance, rng) for model in models]
    returns = np.concatenate([one[0] for one in played]).reshape(MEMBERS, repeats, -1).mean(1)
    return from_members(returns, Pairs(*map(np.concatenate, zip(*(one[1] for one in played), strict=True))))


def _chance(dynamics: Dynamics, models: list[Tree], sample: Transitions) -> _Chance:
    """A model's scatter is part noise and part error. Errors differ between members; noise is the same for all."""
    effect, units = dynamics.examples(sample)[1], models[0]["scaling"]["action"]
    actual = ((effect - units["mean"]) / units["scale"])[:, real_columns(dynamics.network.action_space)]
    outcomes = [dynamics.outcome(model, sample.observation, sample.action) for model in models]
    means, scatter = np.array([one.means[:, 0] for one in outcomes]), np.exp([one.log_std[:, 0] for one in outcomes])
    going = sample.continues > 0 if sample.continues.any() else slice(None)
    means, scatter = means[:, going], scatter[:, going]
    residuals = (actual[going] - means.mean(0)) / scatter.mean(0)
    whole = np.sqrt(np.minimum(residuals**2, 25).mean(0))
    disagreement = np.median((means.std(0, ddof=1) / scatter.mean(0)) ** 2, axis=0)
    ratio = disagreement / (np.median(residuals**2, axis=0) + 1e-12)
    hazards = np.mean([_hazard(one) for one in outcomes], axis=0)
    slight = hazards < SLIGHT_HAZARD
    surprises = (1 - sample.continues[slight]).sum() / (hazards[slight].sum() + 1e-12)
    return _Chance(whole * np.sqrt(np.clip(1 - SHARED_ERROR_FACTOR * ratio, 0, 1)), min(surprises, 1))


def _hazard(outcome: Distribution) -> np.ndarray:
    return expit(outcome.logits[-1] @ [-1, 1])


def _play(
    case: Case, dynamics: Dynamics, model: Tree, episodes: np.ndarray, chance: _Chance, rng: np.random.Generator
) -> tuple[np.ndarray, Pairs]:
    """The returns from these episodes' starts, and the steps on the way."""
    data, actor = case.data, case.actor()
    quietening, can_end = np.log(chance.scatter + 1e-6, dtype=np.float32), data.terminated.any()
    low, high, real = data.observations.min(0), data.observations.max(0), real_columns(dynamics.observation_space)
    real = real[: len(low)]
    low, high = (
        np.where(real, low - MARGIN * (high - low), -np.inf),
        np.where(real, high + MARGIN * (high - low), np.inf),
    )
    observation, horizons = data.observations[data.starts[episodes]].astype(np.float32), case.horizons[episodes]
    returns, alive, visited = np.zeros(len(episodes)), np.ones(len(episodes), bool), []
    for step in range(horizons.max()):
        action = actor(observation)
        visited.append((observation[alive], action[alive]))
        outcome = dynamics.outcome(model, case.timed(observation, np.full(len(action), step)), action)
        returns += alive * np.clip(outcome.best()[:, -2], *case.reward_range)
        change = replace(outcome, log_std=outcome.log_std + quietening).sample(rng)[:, : len(real)]
        hazard = can_end * _hazard(outcome)
        ends = rng.random(len(hazard)) < hazard * np.where(hazard < SLIGHT_HAZARD, chance.slight_hazards, 1)
        observation, alive = np.clip(real * observation + change, low, high), alive & ~ends & (step + 1 < horizons)
        if not alive.any():
            break
    return returns, Pairs(*map(np.concatenate, zip(*visited, strict=True)))
