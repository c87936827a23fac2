"""`inspect`: what a dataset holds, and how it was read."""

from typing import Any

import numpy as np

from tutee.core.errors import listing
from tutee.core.spaces import Choice, Space, column_names, is_image, leaves
from tutee.data.reading import read


def inspect(data: Any, **selection: Any) -> dict[str, Any]:
    """A JSON-ready description of anything that `read` takes, with the same options."""
    dataset = read(data, **selection)
    returns = dataset.returns
    each = (
        None if dataset.objective_rewards is None else dataset.objective_rewards.sum(0, dtype=float) / dataset.episodes
    )
    return {
        "format": dataset.format,
        "episodes": dataset.episodes,
        "steps": len(dataset),
        "observation_shape": list(dataset.observation_shape),
        "action_shape": list(dataset.action_shape),
        "mean_return": None if returns is None else float(returns.mean()),
        "returns": None if returns is None else _spread(returns),
        "objectives": {} if each is None else dict(zip(dataset.objectives, each.tolist(), strict=True)),
        "lengths": _spread(dataset.lengths),
        "terminated": int(dataset.terminated.sum()),
        "columns": dataset.columns,
        "values": [
            *_described(dataset.observation_space, dataset.observations, "observation"),
            *_described(dataset.action_space, dataset.actions, "action"),
        ],
        "warnings": list(dataset.warnings),
    }


def _spread(values: np.ndarray) -> dict[str, float]:
    return {"min": float(values.min()), "median": float(np.median(values)), "max": float(values.max())}


def _described(space: Space, rows: np.ndarray, role: str) -> list[dict[str, Any]]:
    names, low, high = column_names(space, role), rows.min(0), rows.max(0)
    entries: list[dict[str, Any]] = []
    for name, part, span in leaves(space):
        if isinstance(part, Choice):
            options = part.labels or part.values
            kinds = {names[span.start]: (f"{len(options)} categories: {listing(options, 8)}", span)}
        elif is_image(part):
            kinds = {name or role: (f"image {part.shape}", span)}
        else:
            kinds = {names[index]: ("number", slice(index, index + 1)) for index in range(span.start, span.stop)}
        entries += (
            {
                "name": key,
                "role": role,
                "kind": kind,
                "min": float(low[at].min()),
                "max": float(high[at].max()),
            }
            for key, (kind, at) in kinds.items()
        )
    return entries
