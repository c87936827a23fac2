"""Which environment the user means, and how to make one."""

import importlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from tutee.core.errors import InputError, require

EnvLike = str | Callable[..., Any]


@dataclass(frozen=True)
class EnvSource:
    """An id, `module:id`, `module:Class` or a function that makes the environment, with its options."""

    target: EnvLike
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.target, str) and not callable(self.target):
            raise InputError(
                "env takes an id or a function that makes the environment, because tutee runs several "
                "copies. Pass something like env=lambda: MyEnv()."
            )

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else getattr(self.target, "__name__", "environment")

    def make(self, **extra: Any) -> Any:
        """A `gymnasium.Env` or a `gymnasium.vector.VectorEnv`."""
        try:
            with warnings.catch_warnings(action="ignore"), _quiet_mujoco(self.name):
                env = self._build({**self.options, **extra})
        except InputError:
            raise
        except Exception as error:  # a constructor meets a bad option with any error it likes
            raise InputError(
                f"Could not make the environment {self.name}: {error!r}\nCheck --env and --env-arg. "
                "An environment of your own is named as module:ID or module:Class."
            ) from error
        if not isinstance(env, gym.Env | gym.vector.VectorEnv):
            raise InputError(f"{self.name} made a {type(env).__name__}. It must make a gymnasium.Env.")
        return env

    def _build(self, options: dict[str, Any]) -> Any:
        maker = self._class_in_module(self.target) if isinstance(self.target, str) else self.target
        if maker is None:
            if self.name.partition("-v")[0] not in {spec.id.partition("-v")[0] for spec in gym.registry.values()}:
                _register_more(self.name)
            return gym.make(str(self.target), **{"disable_env_checker": True, **options})
        limit = options.pop("max_episode_steps", None)
        return maker(**options) if limit is None else gym.wrappers.TimeLimit(maker(**options), limit)

    @staticmethod
    def _class_in_module(target: str) -> type | None:
        """Only environment classes count: a stored run must not be able to name any function."""
        module, colon, name = target.partition(":")
        found = getattr(importlib.import_module(module), name, None) if module and colon else None
        return found if isinstance(found, type) and issubclass(found, gym.Env | gym.vector.VectorEnv) else None


def _register_more(name: str) -> None:
    """An id that Gymnasium lacks may be one of MO-Gymnasium's, which all are in lower case."""
    mistyped = name.partition("-v")[0] in {known.partition("-v")[0].lower() for known in gym.registry}
    if name.islower() and ":" not in name and not mistyped:
        require("mo_gymnasium", "morl")


@contextmanager
def _quiet_mujoco(name: str) -> Iterator[None]:
    """MuJoCo warns about Gymnasium's own model files, once for each copy and into a file in the working folder."""
    entry_point = getattr(gym.registry.get(name), "entry_point", "")
    if not str(entry_point).startswith("gymnasium.envs.mujoco."):
        yield
        return
    mujoco = require("mujoco", "mujoco")
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous)


def time_limit(env: Any) -> int | None:
    """The step limit that an environment or one of its wrappers declares."""
    while isinstance(env, gym.Wrapper) and not isinstance(env, gym.wrappers.TimeLimit):
        env = env.env
    if isinstance(env, gym.wrappers.TimeLimit):
        return env._max_episode_steps  # its only record when the environment has no spec
    return getattr(env.spec, "max_episode_steps", None)
