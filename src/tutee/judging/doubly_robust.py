"""The doubly robust estimate (Jiang and Li, 2016): fitted Q, corrected by its errors weighted with propensities.

    V̂ = mean over episodes of Σ_t [ ρ_{t−1} V(s_t) + ρ_t (r_t − Q(s_t, a_t)) ],   ρ_t = Π_{k ≤ t} π(a_k | s_k) / p_k

It is unbiased if the propensities are right, whatever the fit.
"""

import numpy as np

from tutee.core.errors import InputError
from tutee.core.spaces import real_columns
from tutee.judging.case import Case, Estimate, side_by_side
from tutee.judging.fitted_q import FittedQ, halves

LARGEST_LOG_WEIGHT = 30.0


def doubly_robust_terms(
    log_ratios: np.ndarray, rewards: np.ndarray, q: np.ndarray, v: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each episode's estimate and last weight, from arrays with one entry for each step."""
    starts = np.cumsum(lengths) - lengths
    steps = np.maximum(log_ratios, -100 * LARGEST_LOG_WEIGHT)
    totals = np.cumsum(steps)
    after = totals - np.repeat((totals - steps)[starts], lengths)
    before, after = (np.exp(np.minimum(one, LARGEST_LOG_WEIGHT)) for one in (after - steps, after))
    return np.add.reduceat(before * v + after * (rewards - q), starts), after[starts + lengths - 1]


def doubly_robust_estimate(case: Case) -> Estimate:
    """Each half of the unseen episodes is scored by a fit to all the other rows."""
    data = case.data
    _check_propensities(case)

    def half(index: int) -> tuple[np.ndarray, np.ndarray]:
        episodes = np.sort(halves(case, index)[1])
        rows, lengths = np.flatnonzero(scored := case.rows_of(episodes)), data.lengths[episodes]
        value, chosen = FittedQ(case, ~scored, index), case.actions(rows)
        steps_left = np.repeat(case.horizons[episodes] + data.starts[episodes], lengths) - rows
        log_ratios = _log_likeness(case, chosen, data.actions[rows]) - np.log(data.propensities[rows])  # type: ignore[index]
        q, v = (value(rows, actions, steps_left) for actions in (data.actions[rows], chosen))
        rewards = np.where(steps_left > 0, data.rewards[rows], 0)  # type: ignore[index]
        return doubly_robust_terms(log_ratios, rewards, q, v, lengths)

    terms, weights = map(np.concatenate, zip(*side_by_side(half, range(2)), strict=True))
    # Where few episodes carry the weight, a rare outcome may be missing from them altogether.
    effective = weights.sum() ** 2 / max((weights**2).sum(), 1e-300)
    missed = np.ptp(data.returns) / (1 + effective)  # type: ignore[arg-type]
    error, root = np.hypot(terms.std(ddof=1) / np.sqrt(len(terms)), missed), np.sqrt(len(terms))
    lacking = max(1 - weights.mean() - 2 * weights.std() / root, 0)  # the weights average 1 if no action is missing
    return Estimate(float(terms.mean()), float(error), len(terms) - 1, unsupported=float(lacking))


def _log_likeness(case: Case, chosen: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """log π(a | s). Choices must match; a number is blurred by a Gaussian kernel (Kallus and Zhou, 2018)."""
    real = real_columns(case.data.action_space)
    bandwidth = (case.data.actions[:, real].std(0) + 1e-12) * len(case.unseen) ** (-1 / (4 + real.sum()))
    blurred = -0.5 * ((chosen - logged)[:, real] / bandwidth) ** 2 - np.log(np.sqrt(2 * np.pi) * bandwidth)
    return np.where((chosen == logged)[:, ~real].all(1), blurred.sum(1, dtype=float), -np.inf)


def _check_propensities(case: Case) -> None:
    data, chances = case.data, case.data.propensities
    if chances is None:
        raise InputError(f"{data.name} has no propensity column, which doubly-robust needs. Use another method.")
    most = np.inf if real_columns(data.action_space).any() else 1 + 1e-6
    if len(odd := np.flatnonzero((chances <= 0) | (chances > most))):
        raise InputError(
            f"{data.place(odd[0])}: the propensity {chances[odd[0]]:g} cannot be the chance of an action that was "
            "taken. Give chances above 0 and up to 1, not percentages or logarithms."
        )
