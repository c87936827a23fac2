"""What PPL's potential does, on two toys where pieces of episodes must be joined. Draws docs/transport.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from harness import EVALUATION_SEED, Bench, each, table
from planes import TOYS

import tutee

SEEDS, EPISODES = range(3), {"three": 3, "maze": 300}
WIDTHS = (1, 2, 4, 8, 12)
METHODS = {
    "BC": ("bc", {"activation": "relu"}),  # the same network as the others
    "Best-episode BC": ("best-bc", {}),
    "−Q with a BC term": ("ppl", {"anchor": 0.2, "potential": 0}),  # on PPL's own frozen critic
    "TD3+BC": ("td3bc", {}),
    "PPL, potential off": ("ppl", {"potential": 0}),
    "PPL": ("ppl", {"w": 8}),
}

bench = Bench(__doc__)


def trained(toy: str, episodes: int, algo: str, settings: dict, seed: int) -> dict:
    learn = tutee.imitate if algo == "bc" else tutee.offline
    policy = learn(TOYS[toy].log(seed, episodes), algo=algo, settings=settings, seed=seed, progress=False)
    played = tutee.record(policy, env=TOYS[toy].env, episodes=50, seed=EVALUATION_SEED)
    return {"length": played.lengths.mean(), "path": played.observations[: played.lengths[0]].tolist()}


def runs(toy: str, algo: str, settings: dict, episodes: int | None = None) -> list[dict]:
    episodes = episodes or EPISODES[toy]
    name = "-".join([f"toy{episodes}", toy, algo, *(f"{key}{value}" for key, value in settings.items())])
    return [bench.once(f"{name}-{seed}", trained, toy, episodes, algo, settings, seed) for seed in SEEDS]


figure, rows = plt.subplots(2, 1 + len(METHODS), figsize=(17, 5.2), layout="constrained")
for toy, (*maps, sweep) in zip(TOYS, rows, strict=True):
    env, logged = TOYS[toy].env(), TOYS[toy].log(0, min(EPISODES[toy], 30))["observations"]
    for axes, (title, method) in zip(maps, METHODS.items(), strict=True):
        for left, right, bottom, top in env.walls:
            axes.fill_between([left, right], bottom, top, color="#d9dde3")
        axes.plot(*logged.T, ".", color="#b8bfc9", markersize=1)
        for one in runs(toy, *method):
            axes.plot(*np.array(one["path"]).T, linewidth=1.6)
        axes.plot(*env.start, "ko", *env.goal, "k*", markersize=8)
        axes.set(title=title, xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), xticks=[], yticks=[], aspect="equal")
    sweep.plot(WIDTHS, [[one["length"] for one in runs(toy, "ppl", {"w": w})] for w in WIDTHS], "o-")
    sweep.set(title="PPL by w", xticks=WIDTHS, ylabel="Steps to the goal")
figure.savefig(Path(__file__).parents[1] / "docs" / "transport.png", dpi=80)
cases = METHODS | {"IQL, the default": ("iql", {})} | {f"PPL, w = {w}": ("ppl", {"w": w}) for w in WIDTHS if w != 8}
table(
    ["Steps to the goal", *TOYS],
    ([title, *(each(runs(toy, *method), "length", ".1f") for toy in TOYS)] for title, method in cases.items()),
)
table(
    ["Steps to the goal", "three, each path ten times"],
    ([title, each(runs("three", *method, 30), "length", ".1f")] for title, method in METHODS.items()),
)
