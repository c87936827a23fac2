"""The named algorithms: each is its default settings and a way to assemble a loop from them."""

from collections.abc import Callable
from typing import Any

from tutee.core.errors import InputError, listing
from tutee.core.settings import flat, override
from tutee.envs.task import Task
from tutee.loops.compilation import cache_compiled_code
from tutee.planning.planner import Planner
from tutee.runs.recipes import imitation, off_policy, offline, online
from tutee.runs.recipes.job import Recipe
from tutee.runs.run import Plan

RECIPES = imitation.RECIPES | offline.RECIPES | online.RECIPES | off_policy.RECIPES
# What a run did before it had these settings.
EARLIER = {"compiled": False, "discounted_scales": False, "new_goals": False, "expert_steps": 0}


def find_recipe(name: str, command: str) -> Recipe:
    offered = {key: recipe for key, recipe in RECIPES.items() if recipe.command == command}
    if name not in offered:
        elsewhere = f" {name} belongs to tutee {RECIPES[name].command}." if name in RECIPES else ""
        raise InputError(f"{command} has no algorithm {name!r}. Choose from: {listing(offered)}.{elsewhere}")
    return offered[name]


def parts_of(plan: Plan) -> dict[type, Any]:
    defaults = RECIPES[plan.algorithm].defaults
    return override(defaults, {name: EARLIER[name] for name in EARLIER.keys() & flat(defaults)} | plan.settings)


def planner_of(plan: Plan, task: Callable[[], Task]) -> Planner | None:
    if (build := RECIPES[plan.algorithm].planner) is None:
        return None
    cache_compiled_code()
    return build(parts_of(plan), plan.network, task)
