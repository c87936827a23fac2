"""Ctrl-C that Python would otherwise drop."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def dropped_interrupts() -> Iterator[Callable[[], None]]:
    """Gives a function that raises any interrupt which has been dropped.

    An exception inside a garbage-collection callback is printed and ignored, and JAX runs one often.
    """
    previous, dropped = sys.unraisablehook, False

    def hook(unraisable: Any) -> None:
        nonlocal dropped
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            dropped = True
        else:
            previous(unraisable)

    def raise_dropped() -> None:
        if dropped:
            raise KeyboardInterrupt

    sys.unraisablehook = hook
    try:
        yield raise_dropped
    finally:
        sys.unraisablehook = previous
