"""Nested arrays as flat, named arrays, which is how they are stored."""

from collections.abc import Mapping

import jax
import numpy as np

from tutee.core.types import Tree


def named(tree: Tree) -> dict[str, np.ndarray]:
    pairs = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf) for path, leaf in pairs}


def filled(template: Tree, arrays: Mapping[str, np.ndarray]) -> Tree:
    """The structure of `template` around the arrays that `named` made."""
    return jax.tree.unflatten(jax.tree.structure(template), [arrays[name] for name in named(template)])


def on_host(tree: Tree) -> Tree:
    return jax.tree.map(np.asarray, tree)


def all_finite(tree: Tree) -> bool:
    return all(np.isfinite(np.asarray(leaf)).all() for leaf in jax.tree.leaves(tree))


def nested(arrays: Mapping[str, np.ndarray]) -> Tree:
    """The tree that `named` was given, if it had only dicts and lists and none was empty."""
    if "" in arrays:
        return arrays[""]
    groups: dict[str, dict[str, np.ndarray]] = {}
    for name, array in arrays.items():
        head, _, rest = name.partition("/")
        groups.setdefault(head, {})[rest] = array
    branches = {head: nested(group) for head, group in groups.items()}
    return [branches[str(index)] for index in range(len(branches))] if "0" in branches else branches
