"""Whoever says what should have been done: a policy, a function or a person."""

import importlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tutee.core.errors import InputError, Stopped, listing
from tutee.core.rows import from_rows, to_rows
from tutee.core.spaces import Choice, Space, array_shape, bounds, choice_leaves, column_names, width
from tutee.data.conform import LARGEST_ACTION, overshoot

PERSON = "human"
MOST_SHOWN = 24


class Expert(Protocol):
    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """An action row for each observation row."""

    def forget(self, ended: np.ndarray) -> None: ...


def checked_action(space: Space, action: Any) -> np.ndarray:
    row = np.float32(to_rows(space, action)).ravel()
    if len(row) != width(space) or not np.isfinite(row).all() or overshoot(space, row).max() > LARGEST_ACTION:
        raise InputError(f"Expected {describe_actions(space)}.")
    if any(row[span.start] not in part.values for _, part, span in choice_leaves(space)):
        raise InputError(f"Expected {describe_actions(space)}.")
    return np.clip(row, *bounds(space))


def describe_actions(space: Space) -> str:
    if isinstance(space, Choice):
        return f"one of {listing(space.values)}"
    low, high = bounds(space)
    return f"{width(space)} number{'s' * (width(space) > 1)} from {low.min():g} to {high.max():g}"


class FunctionExpert:
    """The function takes one observation as the environment gives it."""

    def __init__(self, function: Callable[[Any], Any], observation_space: Space, action_space: Space) -> None:
        self.function, self.observation_space, self.action_space = function, observation_space, action_space

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self._answer(from_rows(self.observation_space, row, clip=False)) for row in rows])

    def forget(self, ended: np.ndarray) -> None:
        """It has no memory."""

    def _answer(self, observation: Any) -> np.ndarray:
        try:
            action = self.function(observation)
        except Exception as error:  # the user's own code
            raise InputError(
                f"The expert raised {error!r}. It must take one observation and give an action."
            ) from error
        try:
            return checked_action(self.action_space, action)
        except InputError as error:
            raise InputError(f"The expert gave {action!r}. {error}") from error


class PersonExpert:
    """Is never asked twice about one observation: `known` holds the answers by its bytes."""

    def __init__(self, observation_space: Space, action_space: Space) -> None:
        self.names, self.action_space = column_names(observation_space, "observation"), action_space
        self.known: dict[bytes, np.ndarray] = {}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        for row in rows.astype(np.float32):
            if row.tobytes() not in self.known:
                self.known[row.tobytes()] = self._ask(row)
        return np.array([self.known[row.tobytes()] for row in rows.astype(np.float32)])

    def forget(self, ended: np.ndarray) -> None:
        if ended.any():
            print("A new episode starts.", file=sys.stderr)

    def _ask(self, row: np.ndarray) -> np.ndarray:
        print(
            listing((f"{name!r:.40} {value:.4g}" for name, value in zip(self.names, row, strict=True)), MOST_SHOWN),
            file=sys.stderr,
        )
        while True:
            print(f"Action ({describe_actions(self.action_space)}; q stops): ", end="", file=sys.stderr, flush=True)
            if (text := sys.stdin.readline()).strip().lower() in ("q", "quit", "stop") or not text:
                raise Stopped("the person")
            try:
                return self._parsed(text)
            except ValueError:
                print("That is not an action.", file=sys.stderr)

    def _parsed(self, text: str) -> np.ndarray:
        """A comma is a decimal mark if the numbers are all there without splitting at it."""
        words = [word.rstrip(",") for word in text.replace(";", " ").strip("[]() \n").split()]
        words = words if len(words) == width(self.action_space) else re.split(r"[\s,]+", " ".join(words))
        row = np.array([float(word.replace(",", ".").replace("−", "-")) for word in words], np.float32)
        if len(row) != width(self.action_space) or not np.array_equal(row, np.clip(row, *bounds(self.action_space))):
            raise ValueError(text)
        return checked_action(self.action_space, row.reshape(array_shape(self.action_space)))


def named_function(name: str, trusted: bool) -> Callable[[Any], Any]:
    """`module:function`. A name that a stored run gives must not be able to reach into Python or its packages."""
    module, _, attribute = name.rpartition(":")
    try:
        function = getattr(importlib.import_module(module), attribute)
    except Exception as error:  # importing runs the user's own code
        raise InputError(
            f"Could not find the expert {name} ({error}). Give a run, module:function or human."
        ) from error
    if not callable(function):
        raise InputError(f"The expert {name} is not a function.")
    home = getattr(inspect.getmodule(function), "__file__", None)
    installed = (sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib", "purelib", "platlib"))
    if not trusted and (home is None or any(map(Path(home).is_relative_to, installed))):
        raise InputError(f"This run names the installed function {name}. To let it be called, add: --expert {name}")
    return function
