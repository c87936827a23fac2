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
