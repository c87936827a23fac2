"""Refusing work that would not fit, before it starts."""

import psutil

from tutee.core.errors import InputError


def readable_size(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count / 1e6:,.1f} MB"


def require_memory(size: float, what: str, remedy: str = "Use fewer rows or columns.") -> None:
    """Leaves room for one working copy."""
    free = psutil.virtual_memory().available
    if 2 * size > free:
        raise InputError(
            f"{what} is too large for memory: {readable_size(size)}, where {readable_size(free)} is free "
            f"and tutee uses at most half of that. {remedy}"
        )
