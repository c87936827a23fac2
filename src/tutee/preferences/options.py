"""Episodes for a person to choose between: several priorities from each of several starts."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from tutee.core.seeds import generator
from tutee.envs.task import Task
from tutee.nets.actor import Actor

LONGEST = 300  # steps; nobody watches more
STARTS, FEW_STARTS, PRIORITIES = 32, 12, 16  # the few for environments that step one by one
CONCENTRATION = 0.5  # lopsided weights give episodes that differ


class Option(NamedTuple):
    start: int  # the seed of the environment's reset
    actions: np.ndarray
    returns: np.ndarray  # raw, in the task's order, and followed by its signals


def play_from(
    task: Task, actor: Actor, starts: list[int], rng: np.random.Generator | None = None, longest: int = LONGEST
) -> list[Option]:
    actions: list[np.ndarray] = []
    rewards, going, lengths = [], np.ones(len(starts), bool), np.zeros(len(starts), int)
    with closing(task.open_at(starts)) as env:
        while going.any() and len(actions) < longest:
            actions.append(actor(env.observation, rng))
            rewards.append((step := env.step(actions[-1], going)).reward)
            lengths, going = lengths + going, going & ~(step.terminated | step.truncated)
    each = zip(starts, np.stack(actions, 1), np.sum(rewards, 0), lengths, strict=True)
    return [Option(start, taken[:length], returns) for start, taken, returns, length in each]


def draw_options(task: Task, actor_for: Callable[[np.ndarray], Actor], objectives: int, seed: int) -> list[Option]:
    rng = generator(seed, "options")
    starts = rng.integers(2**31, size=STARTS if task.is_house else FEW_STARTS).repeat(PRIORITIES)
    batches = np.array_split(starts, -(-len(starts) // task.most_copies))
    actors = (actor_for(rng.dirichlet(np.full(objectives, CONCENTRATION), len(batch))) for batch in batches)
    return [
        one for batch, actor in zip(batches, actors, strict=True) for one in play_from(task, actor, batch.tolist(), rng)
    ]
