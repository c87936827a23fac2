"""Promptable policies against MO-Gymnasium's exact Pareto fronts, by expected utility under Dirichlet(1) weights.

As in morl-baselines, each user takes the best of the discounted returns that the policy reaches at 100 weights.
"""

import mo_gymnasium
import numpy as np
from harness import EVALUATION_SEED, Bench, each, table
from judged_cases import noisy_log

import tutee

SEEDS = range(3)
DISCOUNTS = {"deep-sea-treasure-v0": 0.99, "fruit-tree-v0": 0.99, "minecart-v0": 0.98}
SETTINGS_TRIED, USERS, RANDOM_EPISODES = 100, 10_000, 5000


def share_of_exact(policy: tutee.Policy, env_id: str) -> float:
    env, rng, discount, reached = (
        mo_gymnasium.make(env_id),
        np.random.default_rng(EVALUATION_SEED),
        DISCOUNTS[env_id],
        [],
    )
    count, repeats = len(policy.objectives), 5 if env_id == "minecart-v0" else 1  # its ore is random
    for weights in rng.dirichlet(np.ones(count), SETTINGS_TRIED):
        steered, total = policy.steer(weights=weights), np.zeros(count)
        for repeat in range(repeats):
            steered.reset()
            observation, age, ended = env.reset(seed=EVALUATION_SEED + repeat)[0], 0, False
            while not ended and discount**age > 1e-3:
                observation, reward, terminated, truncated, _ = env.step(steered.act(observation))
                total, age, ended = total + discount**age * reward, age + 1, terminated or truncated
        reached.append(total / repeats)
    users = rng.dirichlet(np.ones(count), USERS)
    ours, exact = (
        (users @ np.transpose(front)).max(1).mean() for front in (reached, env.unwrapped.pareto_front(discount))
    )
    return float(ours / exact)


def online(env_id: str, seed: int) -> dict[str, float]:
    policy = tutee.train(env_id, "promptable", seed=seed, settings={"discount": DISCOUNTS[env_id]}, progress=False)
    return {"share": share_of_exact(policy, env_id), "seconds": policy.seconds, "steps": policy.steps}


def offline(env_id: str, seed: int) -> dict[str, float]:
    log = noisy_log(env_id, None, [1], 6 * RANDOM_EPISODES, seed)
    policy = tutee.offline(log, env_id, seed=seed, progress=False)
    return {"share": share_of_exact(policy, env_id), "seconds": policy.seconds, "steps": policy.steps}


if __name__ == "__main__":
    bench, cases = Bench(__doc__), [(offline, "fruit-tree-v0"), *((online, env_id) for env_id in DISCOUNTS)]
    rows = []
    for learn, env_id in cases:
        runs = [bench.once(f"front-{learn.__name__}-{env_id}-{seed}", learn, env_id, seed) for seed in SEEDS]
        rows.append(
            [f"{env_id}, {learn.__name__}", each(runs, "share", ".1%"), each(runs, "steps", ","), each(runs, "seconds")]
        )
    table(["Task", "Of the exact expected utility", "Steps", "Seconds"], rows)
