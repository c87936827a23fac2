"""The collector for a task that is a JAX function: a whole batch is one compiled call."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.types import Agent, Array, Batch, Metrics, Tree
from tutee.envs.functional import Functions
from tutee.loops.collector import episode_metrics
from tutee.loops.loop import as_key


class CompiledCollector:
    def __init__(
        self, env: Functions, agent: Agent, horizon: int, first_limits: np.ndarray, limit: int, size: int
    ) -> None:
        """`size` is the width of an observation."""
        self.copies, self.horizon = len(first_limits), horizon
        self._fixed = env, agent, horizon, limit
        self._state = {
            "observation": np.zeros((self.copies, size), np.float32),
            "memory": np.zeros((self.copies, agent.memory), np.float32),
            "left": np.where(first_limits, first_limits, limit).astype(np.int32),  # steps until the episode is cut
            "running": np.zeros((2, self.copies), np.float32),
            "finished": np.full((2, self.copies), -1, np.float32),
        }

    def collect(self, policy: Tree, rng: np.random.Generator, limit: int) -> Batch:
        bits = rng.integers(2**32, size=4, dtype=np.uint32)
        self._state, batch = _roll_out(*self._fixed, policy, self._state, limit, bits)
        return batch

    def metrics(self) -> Metrics:
        return episode_metrics(np.asarray(self._state["finished"]))

    def snapshot(self) -> Tree:
        return self._state

    def restore(self, snapshot: Tree) -> None:
        self._state = snapshot


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _roll_out(
    env: Functions, agent: Agent, horizon: int, longest: int, policy: Tree, state: Tree, limit: Array, bits: Array
) -> tuple[Tree, Batch]:
    copies, (start_key, key) = len(state["left"]), jax.random.split(as_key(bits))
    starts = env.initial(start_key, horizon * copies).reshape(horizon, copies, -1)

    def step(state: Tree, inputs: tuple[Array, Array]) -> tuple[Tree, tuple[Array, ...]]:
        (action_key, env_key), fresh = inputs[0], state["running"][1, :, None] == 0
        observation = jnp.where(fresh, inputs[1], state["observation"])
        seen = jnp.concat([observation, state["memory"]], axis=1)
        distribution, memory = agent.step(policy, seen)
        following, reward, terminated = env.transition(observation, action := distribution.draw(action_key), env_key)
        memory, truncated = memory if agent.memory else state["memory"], (state["left"] == 1) & ~terminated
        ended, running = terminated | truncated, state["running"] + jnp.stack([reward, jnp.ones(copies)])
        return {
            "observation": following,
            "memory": memory * ~ended[:, None],
            "left": jnp.where(ended, longest, state["left"] - 1),
            "running": running * ~ended,
            "finished": jnp.where(terminated | (running[1] == longest), running, state["finished"]),
        }, (seen, action, jnp.concat([following, memory], axis=1), reward, terminated, truncated)

    state, columns = jax.lax.scan(step, state, (jax.random.split(key, (horizon, 2)), starts))
    return state, Batch(*columns, jnp.arange(horizon * copies).reshape(horizon, copies) < limit)  # type: ignore[call-arg]
