"""Objectives by name, and weights on them as people give them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tutee.core.errors import InputError, listing
from tutee.core.names import simplified
from tutee.core.settings import plain

Weights = Mapping[str, float] | Sequence[float] | np.ndarray | str


def named_objectives(given: Mapping[str, str] | Iterable[str], count: int) -> dict[str, str]:
    """From a dict of descriptions by name, or from texts that are "name" or "name: description"."""
    pairs = list(given.items() if isinstance(given, Mapping) else (str(text).partition(":")[::2] for text in given))
    names = [simplified(str(name)) for name, _ in pairs]
    if len(pairs) != count or len(set(filter(None, names))) != count:
        raise InputError(f"The reward has {count} parts, so it needs {count} different names, not: {listing(names)}.")
    return {name: str(description).strip() for name, (_, description) in zip(names, pairs, strict=True)}


def matched_order(given: Iterable[str], wanted: Iterable[str]) -> list[int]:
    """Where each wanted objective lies among the given ones: by name if the names agree, and else by place."""
    given, wanted = list(given), list(wanted)
    return list(map(given.index, wanted) if sorted(given) == sorted(wanted) else range(len(given)))


def as_weights(given: Weights, objectives: Iterable[str]) -> np.ndarray:
    """In the objectives' order and summing to 1. An objective that is not named gets none."""
    names = list(objectives)

    def refusal(problem: str) -> InputError:
        return InputError(f"The weights {plain(given)!r} {problem}. The objectives are: {listing(names)}.")

    entries: Any = given
    if isinstance(given, str):
        entries = [piece.split("=") if "=" in given else piece for piece in given.split(",") if piece.strip()]
        if "=" in given and any(len(entry) != 2 for entry in entries):
            raise refusal("must be written like name=0.7,other=0.3, with decimal points")
    if hasattr(given, "items") or (isinstance(given, str) and "=" in given):
        pairs = [
            (simplified(str(name)), value) for name, value in (entries if isinstance(given, str) else entries.items())
        ]
        if unknown := [name for name, _ in pairs if name not in names]:
            raise refusal(f"name {unknown[0]!r}, which is not an objective")
        if len(dict(pairs)) < len(pairs):
            raise refusal("name an objective twice")
        entries = [dict(pairs).get(name, 0) for name in names]
    try:
        weights = np.array(entries, float)
    except (TypeError, ValueError):
        raise refusal("are not numbers") from None
    if weights.shape != (len(names),):
        raise refusal(f"must be {len(names)} numbers")
    if not (np.isfinite(weights.sum()) and (weights >= 0).all() and weights.any()):
        raise refusal("must be finite, not negative and not all zero")
    return weights / weights.sum()
