"""Expected utility under Dirichlet(1) weights, as a share of that of MO-Gymnasium's exact Pareto front.

As in morl-baselines, each user takes the best of the discounted returns that a policy reaches at a set of weights.
"""

from collections.abc import Callable
from typing import Any

import mo_gymnasium
import numpy as np

DISCOUNTS = {"deep-sea-treasure-v0": 0.99, "fruit-tree-v0": 0.99, "minecart-v0": 0.98}
SETTINGS, USERS, SEED = 100, 10_000, 1000
MINECART_REPEATS = 2  # its ore is random


def share_of_exact(actor_for: Callable[[np.ndarray], Callable[[Any, np.ndarray], Any]], env_id: str) -> float:
    """`actor_for` gives, for some weights, a function that acts on each observation and the last reward."""
    env, rng, discount = mo_gymnasium.make(env_id), np.random.default_rng(SEED), DISCOUNTS[env_id]
    count, repeats = env.unwrapped.reward_dim, MINECART_REPEATS if env_id == "minecart-v0" else 1

    def episode(weights: np.ndarray) -> np.ndarray:
        act, total = actor_for(weights), np.zeros(count)
        observation, reward, age, ended = env.reset(seed=SEED)[0], total, 0, False
        while not ended and discount**age > 0.02:
            observation, reward, terminated, truncated, _ = env.step(act(observation, reward))
            total, age, ended = total + discount**age * reward, age + 1, terminated or truncated
        return total

    settings, users = (rng.dirichlet(np.ones(count), size) for size in (SETTINGS, USERS))
    # A user chooses on some episodes and is scored on others.
    chosen_by, scored_by = ([sum(episode(one) for _ in range(repeats)) / repeats for one in settings] for _ in range(2))
    reached = np.take(scored_by, (users @ np.transpose(chosen_by)).argmax(1), 0)
    return float(
        (users * reached).sum(1).mean() / (users @ np.transpose(env.unwrapped.pareto_front(discount))).max(1).mean()
    )
