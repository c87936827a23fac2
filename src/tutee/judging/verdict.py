"""The estimator that suits a log, an interval, and a verdict against the logged behaviour."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from tutee.core.errors import InputError
from tutee.core.spaces import holds_image, width
from tutee.judging.case import Case
from tutee.judging.doubly_robust import doubly_robust_estimate
from tutee.judging.endings import with_chance_endings_cut
from tutee.judging.fitted_q import fitted_q_estimate
from tutee.judging.rollouts import model_estimate
from tutee.judging.support import action_error, unsupported_share
from tutee.logs.log import LONG_EPISODE, in_order
from tutee.maths.intervals import mean_interval

ESTIMATORS = {"fitted-q": fitted_q_estimate, "doubly-robust": doubly_robust_estimate, "model": model_estimate}
LEVEL = 0.9
SHARED_ERROR = 0.02  # of the logged returns' range: what all members of an ensemble get wrong alike
MOST_UNSUPPORTED = 0.25
WIDEST_MODELLED = 256
FEWEST_EPISODES = 2


def judge(case: Case, method: str | None, held_out: bool) -> dict[str, Any]:
    """`held_out` says whether the case's unseen episodes really are."""
    data, returns = case.data, None if case.data.returns is None else case.data.returns[case.counted]
    if returns is not None and in_order(data):
        case = with_chance_endings_cut(case)
    result = dict.fromkeys(["estimate", "interval", "method", "logged_return", "logged_interval"]) | {
        "verdict": "cannot tell",
        "action_error": action_error(case),
        "episodes": len(case.unseen),
        "horizon": int(case.horizons[case.counted].max()),
    }
    if returns is None or not in_order(data) or len(case.unseen) < FEWEST_EPISODES:
        lack = (
            "no rewards" if returns is None else "too few episodes" if in_order(data) else "no whole episodes in order"
        )
        return result | {"reason": f"the log has {lack}", "unsupported": unsupported_share(case, None)}
    if method == "model" and not _can_model(case):
        raise InputError(f"model takes up to {WIDEST_MODELLED} observation columns and no images. Use fitted-q.")
    method = method or _suitable(case)
    estimate = ESTIMATORS[method](case)
    unsupported = unsupported_share(case, estimate.visited) if estimate.unsupported is None else estimate.unsupported
    span = float(np.ptp(returns))
    half = float(stdtrit(estimate.degrees, (1 + LEVEL) / 2)) * estimate.error
    # An action that the log lacks could be worth anything.
    half += span * (unsupported + (method != "doubly-robust") * SHARED_ERROR * (case.horizon > 1))
    interval, logged = (estimate.value - half, estimate.value + half), mean_interval(returns, LEVEL)
    verdict, reason = _verdict(interval, logged, unsupported, flattered=not held_out and method != "model")
    return result | {
        "estimate": estimate.value,
        "interval": list(interval),
        "verdict": verdict,
        "reason": reason,
        "method": method,
        "logged_return": float(returns.mean()),
        "logged_interval": list(logged),
        "unsupported": unsupported,
    }


def _can_model(case: Case) -> bool:
    space = case.data.observation_space
    return width(space) <= WIDEST_MODELLED and not holds_image(space)


def _suitable(case: Case) -> str:
    if case.horizon >= LONG_EPISODE:  # a product of that many propensities leaves no episode any weight
        return "model" if _can_model(case) else "fitted-q"
    return "fitted-q" if case.data.propensities is None else "doubly-robust"


def _verdict(
    interval: tuple[float, float], logged: tuple[float, float], unsupported: float, flattered: bool
) -> tuple[str, str]:
    if interval[1] < logged[0]:
        return "worse", "its interval lies below that of the log"
    if unsupported > MOST_UNSUPPORTED:
        return "cannot tell", "the log shows too little of what this policy does"
    if interval[0] <= logged[1]:
        return "cannot tell", "its interval overlaps that of the log"
    if flattered:
        return "cannot tell", "the policy learned from these very episodes, so judge it on others"
    return "better", "its interval lies above that of the log"
