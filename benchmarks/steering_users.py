"""Simulated users of the run `house`: how near to their weights comparisons and demonstrations come.

A user picks the option with the higher utility, and 10% of their answers are flipped. Lost utility is
w · J(w) − w · J(estimate) in scaled units, where J is a cubic fit of the policy's mean returns to its weights.
"""

import time
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from harness import Bench, table

import tutee
from tutee.preferences.options import play_from
from tutee.preferences.posterior import Preference
from tutee.runs.steering import Interview

USERS, WRONG, CONCENTRATIONS = 100, 0.1, (1.0, 0.4)
ASKED, SHOWN, POOLS = (5, 12, 25), (1, 5), 5
WAYS = {"pairs": (1, False), "random pairs": (1, True), "groups of 2": (2, False), "groups of 5": (5, False)}

bench, policy = Bench(__doc__), tutee.load("house")
task, objectives = policy.task().for_testing(), tuple(policy.objectives)
interviews = [Interview(policy, task, seed) for seed in range(POOLS)]


def users(concentration: float) -> np.ndarray:
    return np.random.default_rng(round(10 * concentration)).dirichlet([concentration] * len(objectives), USERS)


def compared(concentration: float, group: int, at_random: bool) -> dict:
    estimates, seconds, rng = {str(count): [] for count in ASKED}, [], np.random.default_rng(0)
    for index, weights in enumerate(users(concentration)):
        interview, preference = interviews[index % POOLS], Preference(objectives)
        for count in range(1, max(ASKED) + 1):
            began = time.perf_counter()
            question = interview.questions.next(preference, group, at_random)
            seconds.append(time.perf_counter() - began)
            a, b = (sum(map(interview.values, side)) @ np.append(weights, 1) for side in (question.a, question.b))
            preference = preference.after(question.answered("a" if (a > b) != (rng.random() < WRONG) else "b"))
            if count in ASKED:
                estimates[str(count)].append(preference.weights.tolist())
    return {"estimates": estimates, "seconds": np.quantile(seconds, [0.5, 1]).tolist()}


def demonstrated(concentration: float, episodes: int) -> dict:
    estimates, seconds = [], []
    for index, weights in enumerate(users(concentration)):
        demos = tutee.record(policy, episodes=episodes, weights=weights, seed=index, env_args={"scenes": 8})
        began = time.perf_counter()
        estimates.append(list(policy.steer(demos=demos).weights.values()))
        seconds.append(time.perf_counter() - began)
    return {"estimates": {str(episodes): estimates}, "seconds": np.quantile(seconds, [0.5, 1]).tolist()}


def cubic(weights: np.ndarray) -> np.ndarray:
    return np.stack(
        [weights[:, terms].prod(1) for terms in combinations_with_replacement(range(len(objectives)), 3)], 1
    )


def fitted_returns() -> list:
    """Each start is played at 16 weights, and only the differences within a start are fitted."""
    rng, features, values = np.random.default_rng(1), [], []
    for _ in range(24):
        actor, starts = policy.actor(), rng.integers(2**31, size=32).repeat(16).tolist()
        actor.weights = rng.dirichlet([0.6] * len(objectives), len(starts))
        options = play_from(task, actor, starts, None, 500)
        for kept, rows in ((features, cubic(actor.weights)), (values, list(map(interviews[0].values, options)))):
            kept += [one - one.mean(0) for one in np.reshape(rows, (32, 16, -1))]
    return np.linalg.lstsq(np.concatenate(features), np.concatenate(values), rcond=1e-6)[0].tolist()


def cells(estimates: list) -> Iterator[str]:
    for concentration, found in zip(CONCENTRATIONS, map(np.array, estimates), strict=True):
        true = users(concentration)
        cosines = (true * found).sum(1) / np.linalg.norm(true, axis=1) / np.linalg.norm(found, axis=1)
        lost = (np.column_stack([true, np.ones(USERS)]) * ((cubic(true) - cubic(found)) @ returns)).sum(1)
        yield from (f"{cosines.mean():.3f}", f"{lost.mean():.2f}")


cases = {name: (compared, *way) for name, way in WAYS.items()} | {
    f"demonstrations-{n}": (demonstrated, n) for n in SHOWN
}
results = {
    name: [bench.once(f"users-{name}-{one}", measure, one, *options) for one in CONCENTRATIONS]
    for name, (measure, *options) in cases.items()
}
returns = np.array(bench.once("users-returns", fitted_returns))
rows = [["always uniform", "", *cells([np.full((USERS, len(objectives)), 1 / len(objectives))] * 2), ""]]
for name, both in results.items():
    timing = f"{both[0]['seconds'][0]:.2f}, {max(one['seconds'][1] for one in both):.2f}"
    for count in both[0]["estimates"]:
        rows.append([name.partition("-")[0], count, *cells([one["estimates"][count] for one in both]), timing])
measures = [f"{what}, Dirichlet({one:g})" for one in CONCENTRATIONS for what in ("Cosine", "Lost")]
table(["Evidence", "Count", *measures, "Seconds: median, most"], rows)
