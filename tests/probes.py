"""Small environments whose right answers are known, and scripted demonstrators."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import sparse

import tutee
from tutee.core.trees import named
from tutee.tabular import MDP


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


class Counter(gym.Env):
    """Counts 0, 1, 2, ... to its horizon and pays 1 a step."""

    observation_space = spaces.Box(0, 1000, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, horizon=3, terminates=True, reward=1.0):
        self.horizon, self.terminates, self.reward = horizon, terminates, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        ended = self.count >= self.horizon
        return self.observe(), self.reward, ended and self.terminates, ended and not self.terminates, {}

    def observe(self):
        return np.array([self.count], np.float32)


class SelfLoop(Counter):
    def observe(self):
        return np.zeros(1, np.float32)


class Match(gym.Env):
    """One step: pays for an action near the one that `answer` gives for a random observation."""

    def __init__(self, observation_space, action_space, answer):
        self.observation_space, self.action_space, self.answer = observation_space, action_space, answer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        wanted, given = (spaces.flatten(self.action_space, one) for one in (self.answer(self.shown), action))
        return self.shown, -float(np.abs(wanted - given).sum()), True, False, {}


class Drift(gym.Env):
    """A noisy point to hold near zero. It prints, as simulators do."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, noise=0.05, reward_scale=1.0):
        self.noise, self.reward_scale = noise, reward_scale
        print("simulator ready")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.age = self.np_random.uniform(-1, 1, 1), 0
        return self.x, {}

    def step(self, action):
        self.x, self.age = self.x + 0.2 * action + self.np_random.normal(0, self.noise, 1), self.age + 1
        return self.x, -abs(self.x[0]) * self.reward_scale, False, self.age == 25, {}


gym.register("Drift-v0", Drift)


def drift_expert(observation):
    return np.clip(-3 * observation, -1, 1).astype(np.float32)


def mountain_car_expert(observation):
    return 2 if observation[1] >= 0 else 0


def cart_pole_expert(observation):
    return int(observation @ [0.02, 0.1, 1.0, 0.5] > 0)


def demonstrate(env_id, expert, episodes, stride=1, **options):
    """D4RL-keyed arrays. Thinning keeps each episode's last row."""
    env, rows = gym.make(env_id, **options) if isinstance(env_id, str) else env_id, []
    for episode in range(episodes):
        observation, steps = env.reset(seed=episode)[0], []
        while not steps or not any(steps[-1][-2:]):
            action = expert(observation)
            following, *outcome = env.step(action)[:4]
            steps.append((observation, action, following, *outcome))
            observation = following
        rows += steps[::-stride][::-1]
    keys = ("observations", "actions", "next_observations", "rewards", "terminals", "timeouts")
    return dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))


def random_log(env_id, episodes, **options):
    space = gym.make(env_id, **options).action_space
    space.seed(0)
    return demonstrate(env_id, lambda _: space.sample(), episodes, **options)


def decisions(observations, actions, rewards):
    """A log of one-step episodes."""
    rewards = np.asarray(rewards, float)
    return {
        "observations": observations,
        "actions": actions,
        "rewards": rewards,
        "terminals": np.ones(len(rewards), bool),
    }


def clone(data, env=None, steps=400, **settings):
    return tutee.imitate(data, env, "bc", steps=steps, settings=settings)


def assert_same_arrays(first, second):
    first, second = named(first), named(second)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def assert_same_dataset(first, second):
    assert_same_arrays(first.arrays(), second.arrays())
    assert (first.observation_shape, first.action_shape) == (second.observation_shape, second.action_shape)


class Buffet(gym.Env):
    """Eight courses. Each offers a portion of three dishes, and the best choice is the largest weight × portion."""

    observation_space, action_space, reward_space = spaces.Box(0, 1, (3,)), spaces.Discrete(3), spaces.Box(0, 1, (3,))
    objectives = {"soup": "Eat hot soup.", "cake": "Eat sweet <b>cake</b>.", "salad": "Eat green salad."}  # noqa: RUF012
    objective_scales, metadata, render_mode = (1, 1, 1), {"render_modes": ["rgb_array"]}, "rgb_array"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.portions = 0, self.np_random.random(3, np.float32)
        return self.portions, {}

    def step(self, action):
        meal, self.portions = self.portions * (np.arange(3) == action), self.np_random.random(3, np.float32)
        self.age += 1
        return self.portions, meal, self.age == 8, False, {}

    def render(self):
        return np.full((16, 16, 3), 255 * self.portions, np.uint8)


def random_mdp(seed, states, actions, is_sparse=False, ending=False):
    """Each pair leads to one or two states."""
    rng, pairs = np.random.default_rng(seed), states * actions
    ends = 0.3 * rng.random(pairs) * ending
    shares = rng.dirichlet([1, 1], pairs) * (1 - ends[:, None])
    table = sparse.csr_array(
        (shares.ravel(), (np.arange(pairs).repeat(2), rng.integers(states, size=2 * pairs))), (pairs, states)
    )
    table = table if is_sparse else table.toarray().reshape(states, actions, states)
    return MDP(
        table, rng.normal(size=(states, actions)), rng.dirichlet([1] * states), 0.9, ends.reshape(states, actions)
    )
