"""An environment's description, and the way to open copies of it."""

import copy
from contextlib import closing
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import gymnasium as gym
import numpy as np

from tutee.core.errors import InputError
from tutee.core.gym_spaces import from_gymnasium
from tutee.core.matching import column_order
from tutee.core.spaces import Choice, Space, choice_leaves, leaves
from tutee.core.types import Env
from tutee.envs.copies import Copies
from tutee.envs.episodic import Episodic
from tutee.envs.functional import Functions, functions_of
from tutee.envs.objectives import declared_objectives, pays_a_vector
from tutee.envs.pool import open_pool
from tutee.envs.source import EnvSource, time_limit
from tutee.envs.vector import Vector
from tutee.envs.viewed import View, Viewed

LONGEST_EPISODE = 10_000  # where an environment declares no limit and never ends one itself
USUAL_EPISODE = 256
MOST_COPIES, MOST_HOUSE_COPIES = 16, 512
SCENES_A_COPY, FEWEST_SCENES = 4, 64


class Task:
    def __init__(self, source: EnvSource) -> None:
        self.source, self.name = source, source.name
        with closing(source.make()) as env:
            self.reference = env
        self.time_limit = time_limit(env)
        self.solved_return: float | None = getattr(env.spec, "reward_threshold", None)
        prefix = "single_" if isinstance(env, gym.vector.VectorEnv) else ""
        self.gym_spaces = tuple(getattr(env, f"{prefix}{role}_space", None) for role in ("observation", "action"))
        if any(space is None for space in self.gym_spaces):
            raise InputError(f"{self.name} must set both observation_space and action_space.")
        self.observation_space, self.action_space = map(from_gymnasium, self.gym_spaces)
        self.declared_objectives = declared_objectives(env)
        by_id = isinstance(source.target, str)  # a function may have wrapped it, which the vector version would skip
        self.is_house = by_id and str(getattr(env.spec, "vector_entry_point", "")).startswith("tutee.houses.")
        self.objective_scales = getattr(env.unwrapped, "objective_scales", None)
        self.most_copies = MOST_HOUSE_COPIES if self.is_house else MOST_COPIES  # worth opening to play episodes
        self.views: tuple[View, ...] = ()

    @cached_property
    def objectives(self) -> dict[str, str]:
        """Those that a step really pays. Unlike `declared_objectives`, this may step the environment."""
        if not self.declared_objectives or self.is_house:
            return self.declared_objectives
        with closing(self.source.make()) as env:
            return self.declared_objectives if pays_a_vector(env) else {}

    @property
    def functions(self) -> Functions | None:
        """The task as JAX functions, where it has them."""
        stock = isinstance(self.source.target, str) and self.reference.spec is not None
        return None if self.views else functions_of(self.reference, stock)

    def open(self, count: int, seed: int, *, tuned: bool, staggered: bool = False) -> Env:
        """`count` copies, through EnvPool if `tuned` and it has the task. A vector environment keeps its own."""
        if isinstance(self.reference, gym.vector.VectorEnv):
            return self.viewed(Vector(self.source.make(), seed))
        if self.is_house:
            options: dict[str, Any] = {
                "scenes": max((SCENES_A_COPY if tuned else 1) * count, FEWEST_SCENES)
            } | self.source.options
            return self.viewed(Vector(gym.make_vec(self.reference.spec.id, count, **options), seed))
        pool = open_pool(self.source, self.reference, count, seed) if tuned else None
        simulator = pool or Copies([self.source.make() for _ in range(count)], seed, len(self.objectives))
        return self.viewed(Episodic(simulator, self.first_limits(count) * staggered, self.longest))

    @property
    def longest(self) -> int:
        return self.time_limit or LONGEST_EPISODE

    def first_limits(self, count: int) -> np.ndarray:
        """Lengths for the copies' first episodes that put them out of step. 0 is no limit."""
        return (self.time_limit or USUAL_EPISODE) * np.arange(count) // count

    def open_at(self, seeds: list[int]) -> Env:
        """One copy for each seed, which starts as the environment does when it is reset with that."""
        if isinstance(self.reference, gym.vector.VectorEnv):
            raise InputError(
                f"{self.name} is a vector environment, whose copies cannot start alike. Give a single one."
            )
        if self.is_house:
            return self.viewed(Vector(gym.make_vec(self.reference.spec.id, len(seeds), **self.source.options), seeds))
        return self.over([self.source.make() for _ in seeds], seeds)

    def over(self, envs: list[gym.Env], seed: int | list[int]) -> Env:
        """For a caller who keeps the environments themselves, to draw them."""
        simulator = Copies(envs, seed, len(self.objectives))
        return self.viewed(Episodic(simulator, np.zeros(len(envs)), self.longest))

    def for_testing(self) -> "Task":
        """In the houses that training never sees, unless the options name a split."""
        task = copy.copy(self)
        task.source = (
            replace(self.source, options={"split": "unseen"} | self.source.options) if self.is_house else self.source
        )
        return task

    def viewed(self, env: Env) -> Env:
        return reduce(Viewed, self.views, env)

    def through(self, view: View) -> "Task":
        task = copy.copy(self)
        task.views = (*self.views, view)
        task.observation_space, task.action_space = view.observation_space, view.action_space
        return task

    def seen_by(self, observation_space: Space, action_space: Space) -> "Task":
        """This task for a policy with these spaces, or an error that says why they do not fit."""
        seen = column_order(self.observation_space, observation_space, "observation", self.name, "the policy")
        sent = column_order(action_space, self.action_space, "action", "The policy", self.name)
        if texts := [name for name, part, _ in choice_leaves(observation_space) if part.labels]:
            raise InputError(
                f"The policy takes text in {texts[0]}, which {self.name} cannot give. Train it on numbers."
            )
        offered = {span.start: part for _, part, span in choice_leaves(action_space)}
        for _, wanted, span in leaves(self.action_space):
            part = offered.get(span.start if sent is None else sent[span.start])
            unfit = isinstance(wanted, Choice) and (part is None or not set(part.values) <= set(wanted.values))
            if unfit or (part is not None and part.labels):
                raise InputError(
                    f"The policy's actions are not among those of {self.name}, which are {self.gym_spaces[1]}. "
                    "Train it again with --env, so that it takes the environment's own."
                )
        if seen is None and sent is None:
            return self
        seen_at, sent_at = (slice(None) if order is None else order for order in (seen, sent))
        return self.through(View(observation_space, action_space, lambda x: x[:, seen_at], lambda x: x[:, sent_at]))
