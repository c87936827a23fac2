"""The named algorithms: each is its default settings and a way to assemble a loop from them."""

from tutee.core.errors import InputError, listing
from tutee.runs.recipes import imitation, offline, online
from tutee.runs.recipes.job import Recipe

RECIPES = imitation.RECIPES | offline.RECIPES | online.RECIPES


def find_recipe(name: str, command: str) -> Recipe:
    offered = {key: recipe for key, recipe in RECIPES.items() if recipe.command == command}
    if name not in offered:
        elsewhere = f" {name} belongs to tutee {RECIPES[name].command}." if name in RECIPES else ""
        raise InputError(f"{command} has no algorithm {name!r}. Choose from: {listing(offered)}.{elsewhere}")
    return offered[name]
