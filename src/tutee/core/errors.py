"""Errors whose message is written for the user: it names the cause and the remedy."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class TuteeError(Exception):
    """A run could not go on, for a reason that is not a bug."""


class InputError(TuteeError, ValueError):
    """Data, an option or an environment cannot be used as given."""


class DivergedError(TuteeError):
    """Training produced numbers that are not finite."""


class Stopped(Exception):
    """Someone ended a run in good order. The text says who."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} is not installed; it comes with tutee[{extra}]. "
            f"In tutee's source folder, run: pip install '.[{extra}]'"
        ) from error


def listing(items: Iterable[object], most: int = 40) -> str:
    """Comma-separated items, cut short so that a message stays readable."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
