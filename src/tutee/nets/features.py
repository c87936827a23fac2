"""Rows of any space as the features that a network takes."""

from functools import cache

import numpy as np

from tutee.core.spaces import Box, Choice, Leaf, Space, bounds, is_image, leaves, real_columns, width
from tutee.core.types import Array, Tree
from tutee.maths.moments import column_moments
from tutee.nets.cnn import FEATURES, cnn, init_cnn
from tutee.nets.layers import namespace

MOST_DEVIATIONS = 10.0  # an extreme reading must not swamp the others
CONSTANT_BELOW = 1e-6  # deviation relative to the mean: rounding noise in float32
WIDEST_REAL_BOUND = 1e6  # wider bounds only say "unbounded"


@cache
def segments(space: Space) -> tuple[Leaf, ...]:
    """The leaves, with neighbouring plain boxes joined so that they are handled in one step."""
    joined: list[Leaf] = []
    for leaf in leaves(space):
        pair = [*joined[-1:], leaf]
        if len(pair) == 2 and all(isinstance(one.space, Box) and not one.space.is_image for one in pair):
            start = joined.pop().span.start
            leaf = Leaf("", Box((leaf.span.stop - start,)), slice(start, leaf.span.stop))
        joined.append(leaf)
    return tuple(joined)


def standardiser(space: Space, mean: Array, deviation: Array) -> Tree:
    """The shift and scale of each column. An image's pixels share theirs; constants are not magnified."""
    xp = namespace(mean)
    means, deviations = [], []
    for _, part, span in segments(space):
        centre, spread = mean[span], deviation[span]
        if is_image(part):
            spread = xp.full_like(spread, xp.sqrt(xp.mean(spread**2) + xp.var(centre)))
            centre = xp.full_like(centre, xp.mean(centre))
        means.append(centre)
        deviations.append(spread)
    mean, deviation = xp.concat(means), xp.concat(deviations)
    scale = xp.where(deviation > CONSTANT_BELOW * xp.abs(mean) + 1e-12, deviation, xp.maximum(xp.abs(mean), 1))
    return {"mean": mean.astype("float32"), "scale": scale.astype("float32")}


def scaling_from_rows(space: Space, rows: np.ndarray) -> Tree:
    return standardiser(space, *column_moments(rows))


def scaling_from_bounds(space: Space, fallback: Tree | None = None) -> Tree:
    """Maps each bounded column to [−1, 1]; the others take `fallback`, or stay as they are."""
    low, high = (bound.astype(float) for bound in bounds(space))
    bounded = (high - low < WIDEST_REAL_BOUND) & (high > low) & real_columns(space)
    fallback = fallback or {"mean": 0.0, "scale": 1.0}
    return {
        "mean": np.where(bounded, (low + high) / 2, fallback["mean"]).astype(np.float32),
        "scale": np.where(bounded, (high - low) / 2, fallback["scale"]).astype(np.float32),
    }


def feature_count(space: Space) -> int:
    return sum(
        len(part.values) if isinstance(part, Choice) else FEATURES if part.is_image else width(part)
        for _, part, _ in segments(space)
    )


def init_encoder(rng: np.random.Generator, space: Space) -> Tree:
    """A CNN for each image; other spaces need no weights."""
    return [init_cnn(rng, part) for _, part, _ in segments(space) if isinstance(part, Box) and part.is_image]


def one_hot(choice: Choice, column: Array) -> Array:
    """`[count, 1]` to `[count, options]`. An unknown value sets none."""
    return (column == np.array(choice.values, np.float32)).astype("float32")


def features(space: Space, scaling: Tree, rows: Array, encoder: Tree | None) -> Array:
    """Standardised numbers, one-hot choices and encoded images; with no `encoder`, plain pixels."""
    xp = namespace(rows)
    scaled = (rows - scaling["mean"]) / scaling["scale"]
    scaled = xp.minimum(xp.maximum(scaled, -MOST_DEVIATIONS), MOST_DEVIATIONS)
    pieces, networks = [], iter(encoder or ())
    for _, part, span in segments(space):
        if isinstance(part, Choice):
            pieces.append(one_hot(part, rows[:, span]))
        elif encoder and part.is_image:
            pieces.append(cnn(next(networks), part, scaled[:, span]))
        else:
            pieces.append(scaled[:, span])
    return pieces[0] if len(pieces) == 1 else xp.concat(pieces, axis=-1)
