"""Environments whose step is a JAX function, so that whole runs compile and planners can look ahead."""

from functools import lru_cache, partial
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.errors import InputError
from tutee.core.gym_spaces import from_gymnasium
from tutee.core.types import Array


class JaxEnv(gym.Env):
    """Its observation is its whole state. A subclass sets both spaces, and writes `initial` and `transition`."""

    def initial(self, key: Array) -> Array:
        raise InputError(f"{type(self).__name__} must define initial(key), which gives a first observation.")

    def transition(self, observation: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        """The next observation, the reward, and whether the episode terminates."""
        raise InputError(f"{type(self).__name__} must define transition(observation, action, key).")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._functions = _verified(Functions(self))
        return self._observe(_first(self._functions, self._bits())), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        state, reward, terminated = _next(self._functions, self.state, np.float32(action), self._bits())
        return self._observe(state), reward.item(), terminated.item(), False, {}

    def _observe(self, row: Array) -> np.ndarray:
        self.state = np.array(row, self.observation_space.dtype).reshape(self.observation_space.shape or ())
        return self.state.copy()

    def _bits(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)


class Functions:
    """A `JaxEnv` on batches of rows. Environments with one class and equal attributes share compiled code."""

    def __init__(self, env: JaxEnv) -> None:
        self.env, self.signature = env, _signature(env)

    def __hash__(self) -> int:
        return hash(self.signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Functions) and self.signature == other.signature

    def initial(self, key: Array, count: int) -> Array:
        return jnp.float32(jax.vmap(self.env.initial)(jax.random.split(key, count))).reshape(count, -1)

    def transition(self, rows: Array, actions: Array, key: Array) -> tuple[Array, Array, Array]:
        seen, sent, count = self.env.observation_space, self.env.action_space, len(rows)
        actions = (
            jnp.clip(actions, sent.low.ravel(), sent.high.ravel()) if isinstance(sent, gym.spaces.Box) else actions
        )
        rows, actions = (
            one.reshape(count, *space.shape or ()).astype(jax.dtypes.canonicalize_dtype(space.dtype))
            for one, space in ((rows, seen), (actions, sent))
        )
        following, reward, terminated = jax.vmap(self.env.transition)(rows, actions, jax.random.split(key, count))
        return (
            jnp.float32(following).reshape(count, -1),
            jnp.float32(reward).reshape(count),
            terminated.reshape(count) > 0,
        )


@lru_cache(maxsize=64)
def _verified(functions: Functions) -> Functions:
    env, key = functions.env, jax.random.key(0)
    name, shapes = type(env).__name__, (env.observation_space.shape, env.action_space.shape)
    if None in shapes:
        raise InputError(f"The spaces of {name} must be arrays, such as Box or Discrete, and not Dict or Tuple.")
    rows, actions = (np.zeros((2, int(np.prod(shape or 1))), np.float32) for shape in shapes)
    try:
        found = jax.eval_shape(lambda: (functions.initial(key, 2), functions.transition(rows, actions, key)[0]))
    except InputError:
        raise
    except Exception as error:  # the user's own code
        raise InputError(
            f"{name} cannot be compiled ({type(error).__name__}: {str(error).partition(chr(10))[0]}). Write it with "
            "jax.numpy, and jnp.where in place of if. transition gives an observation, a reward and one flag."
        ) from error
    if any(one.shape != rows.shape for one in found):
        raise InputError(f"initial and transition of {name} must give observations of shape {shapes[0]}.")
    return functions


def _signature(env: JaxEnv) -> tuple[Any, ...]:
    """Plain values and arrays are compared by content, and anything else by identity."""

    def mark(value: Any) -> Any:
        if isinstance(value, np.ndarray | jax.Array):
            return value.shape, value.tobytes()
        if isinstance(value, list | tuple | dict):
            return tuple(map(mark, value.items() if isinstance(value, dict) else value))
        if isinstance(value, gym.Space):
            return from_gymnasium(value)
        return value if isinstance(value, int | float | str | np.generic | None) else id(value)

    passing = ("spec", "state", "_functions", "_np_random", "_np_random_seed")
    return type(env), *((name, mark(value)) for name, value in vars(env).items() if name not in passing)


@partial(jax.jit, static_argnums=0)
def _first(functions: Functions, bits: Array) -> Array:
    return functions.initial(jax.random.wrap_key_data(bits), 1)


@partial(jax.jit, static_argnums=0)
def _next(functions: Functions, state: Array, action: Array, bits: Array) -> tuple[Array, Array, Array]:
    return functions.transition(state.reshape(1, -1), action.reshape(1, -1), jax.random.wrap_key_data(bits))


class CartPole(JaxEnv):
    """Barto, Sutton and Anderson's, with Gymnasium's constants."""

    GRAVITY, MASS, POLE_MASS, HALF_POLE, FORCE, TICK, TRACK, TILT = 9.8, 1.1, 0.1, 0.5, 10.0, 0.02, 2.4, np.pi / 15

    def __init__(self) -> None:
        high = np.array([2 * self.TRACK, np.inf, 2 * self.TILT, np.inf], np.float32)
        self.observation_space, self.action_space = gym.spaces.Box(-high, high), gym.spaces.Discrete(2)

    def initial(self, key: Array) -> Array:
        return jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)

    def transition(self, observation: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        _, speed, angle, spin = observation
        sin, cos, lever = jnp.sin(angle), jnp.cos(angle), self.POLE_MASS * self.HALF_POLE / self.MASS
        push = self.FORCE * (2 * action - 1) / self.MASS + lever * spin**2 * sin
        turn = (self.GRAVITY * sin - cos * push) / (4 / 3 * self.HALF_POLE - lever * cos**2)
        following = observation + self.TICK * jnp.stack([speed, push - lever * turn * cos, spin, turn])
        return following, 1.0, (jnp.abs(following[0]) > self.TRACK) | (jnp.abs(following[2]) > self.TILT)


class Pendulum(JaxEnv):
    """A rod of unit mass and length, with Gymnasium's constants."""

    GRAVITY, TICK, FASTEST, STRONGEST = 10.0, 0.05, 8.0, 2.0

    def __init__(self) -> None:
        high = np.array([1, 1, self.FASTEST], np.float32)
        self.observation_space = gym.spaces.Box(-high, high)
        self.action_space = gym.spaces.Box(-self.STRONGEST, self.STRONGEST, (1,))

    def initial(self, key: Array) -> Array:
        turns, spin = jax.random.uniform(key, (2,), minval=-1)
        return jnp.stack([jnp.cos(np.pi * turns), jnp.sin(np.pi * turns), spin])

    def transition(self, observation: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        (cos, sin, spin), torque = observation, jnp.clip(action[0], -self.STRONGEST, self.STRONGEST)
        angle = jnp.arctan2(sin, cos)
        cost = angle**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = jnp.clip(spin + self.TICK * (1.5 * self.GRAVITY * sin + 3 * torque), -self.FASTEST, self.FASTEST)
        angle += self.TICK * spin
        return jnp.stack([jnp.cos(angle), jnp.sin(angle), spin]), -cost, False


_TWINS = {
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": CartPole,
    "gymnasium.envs.classic_control.pendulum:PendulumEnv": Pendulum,
}


def functions_of(env: Any, stock: bool) -> Functions | None:
    """Of a `JaxEnv` that no wrapper or method changes, or of the twin of a `stock` task, one made by its id alone."""
    harmless = gym.wrappers.TimeLimit | gym.wrappers.OrderEnforcing | gym.wrappers.PassiveEnvChecker
    inner = env
    while isinstance(inner, harmless):
        inner = inner.env
    if isinstance(inner, JaxEnv):
        functions, plain = (
            _verified(Functions(inner)),
            (type(inner).step, type(inner).reset) == (JaxEnv.step, JaxEnv.reset),
        )
        return functions if plain else None
    twin = stock and inner is env.unwrapped and not env.spec.kwargs and _TWINS.get(str(env.spec.entry_point))
    return Functions(twin()) if twin else None
