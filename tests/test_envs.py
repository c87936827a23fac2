import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st
from probes import Counter, assert_same_arrays, clone

import tutee
from tutee.core.gym_spaces import from_gymnasium
from tutee.core.rows import from_rows, to_rows
from tutee.core.spaces import bounds
from tutee.envs.pool import Pool
from tutee.envs.source import EnvSource
from tutee.envs.task import Task
from tutee.loops.collector import Collector
from tutee.runs.architecture import Architecture, first_policy


def collector_for(target, copies=2, horizon=12, **options):
    task = Task(EnvSource(target, options))
    network, policy = first_policy({Architecture: Architecture()}, (task.observation_space, task.action_space), None, 0)
    return Collector(task.open(copies, 0, tuned=True), network, horizon), policy


def vector_of(mode, makers=(Counter, Counter)):
    return lambda: gym.vector.SyncVectorEnv(makers, copy=False, autoreset_mode=mode)


@pytest.mark.parametrize("make", [Counter, *map(vector_of, AutoresetMode)], ids=["plain", *map(str, AutoresetMode)])
def test_only_real_transitions_are_collected(make):
    collector, policy = collector_for(make)
    batch = collector.collect(policy, np.random.default_rng(0), 1000)
    columns = (batch.observation[..., 0], batch.next_observation[..., 0], batch.terminated)
    assert set(zip(*(column[batch.valid].tolist() for column in columns), strict=True)) == {
        (0, 1, False),
        (1, 2, False),
        (2, 3, True),
    }
    assert collector.metrics() == {"episode_return": 3, "episode_length": 3}


def test_a_limit_is_met_exactly():
    collector, policy = collector_for(Counter, copies=4)
    assert collector.collect(policy, np.random.default_rng(0), 7).valid.sum() == 7


@pytest.fixture(scope="module")
def any_policy():
    return clone({"obs": np.arange(4.0), "action": np.array([0, 1, 0, 1])}, steps=1)


@pytest.mark.parametrize("make", [Counter, *map(vector_of, AutoresetMode)], ids=["plain", *map(str, AutoresetMode)])
def test_every_return_is_three(any_policy, make):
    assert tutee.evaluate(any_policy, make, episodes=5)["returns"] == [3] * 5


def test_short_episodes_are_not_favoured(any_policy):
    make = vector_of(AutoresetMode.NEXT_STEP, [lambda: Counter(1), lambda: Counter(100)])
    assert tutee.evaluate(any_policy, make, episodes=10)["mean_return"] == 50.5


def test_an_endless_environment_is_cut_with_a_warning(any_policy, caplog):
    assert tutee.evaluate(any_policy, lambda: Counter(np.inf), episodes=1)["mean_length"] == 10_000
    assert "max_episode_steps" in caplog.text


def test_an_environment_that_does_not_fit_gives_no_score(any_policy):
    with pytest.raises(tutee.InputError, match="observation_0 is nan"):
        tutee.evaluate(any_policy, Broken)
    with pytest.raises(tutee.InputError, match="range from -50 to 50"):
        tutee.evaluate(clone({"obs": [0.5, 1.5], "action": [-50.0, 50.0]}, steps=1), "probes:Drift-v0")
    with pytest.raises(tutee.InputError, match="takes text in obs"):
        tutee.evaluate(clone({"obs": ["a", "b"], "action": [0, 1]}, steps=1), Counter)
    with pytest.raises(tutee.InputError, match="not among those of Counter"):
        tutee.evaluate(clone({"obs": [0.5, 1.5], "action": [0, 7]}, steps=1), Counter)


@pytest.mark.parametrize("target", ["probes:Drift-v0", "CartPole-v1", "Hopper-v5", "Blackjack-v1"])
@pytest.mark.parametrize("batches", [0, 1])
def test_a_snapshot_continues_the_same_episodes(target, batches):
    (first, policy), (second, _) = collector_for(target, 4, 70), collector_for(target, 4, 70)
    for _ in range(batches):
        first.collect(policy, np.random.default_rng(0), 1000)
    second.restore(first.snapshot())
    assert_same_arrays(*(one.collect(policy, np.random.default_rng(1), 1000) for one in (first, second)))


def test_an_unseeded_environment_starts_new_episodes_on_restore():
    class Unseeded(Counter):
        def observe(self):
            return np.random.default_rng().random(1, np.float32)

    (first, policy), (second, _) = collector_for(Unseeded, horizon=4), collector_for(Unseeded, horizon=4)
    first.collect(policy, np.random.default_rng(0), 1000)
    second.restore(first.snapshot())
    assert second.collect(policy, np.random.default_rng(1), 1000).terminated[:, 0].tolist() == [0, 0, 1, 0]


POOLED = [
    ("Hopper-v5", {}),
    ("Hopper-v5", {"terminate_when_unhealthy": False, "max_episode_steps": 5}),
    ("HalfCheetah-v5", {}),
    ("Walker2d-v5", {}),
    ("Ant-v5", {"include_cfrc_ext_in_observation": False}),
    ("Ant-v5", {}),
    ("Swimmer-v5", {}),
    ("Humanoid-v5", {}),
    ("InvertedPendulum-v5", {}),
    ("InvertedDoublePendulum-v5", {}),
]


@pytest.mark.parametrize(("name", "options"), POOLED)
def test_envpool_steps_as_gymnasium_does(name, options):
    """Over a few steps only: contacts magnify a rounding difference about tenfold in each."""
    task = Task(EnvSource(name, options | {"reset_noise_scale": 0.0}))
    pooled, plain = (task.open(1, 0, tuned=tuned) for tuned in (True, False))
    assert isinstance(pooled.simulator, Pool)
    for actions in np.random.default_rng(0).uniform(
        *bounds(task.action_space), (8, 1, len(bounds(task.action_space)[0]))
    ):
        ours, theirs = (env.step(actions.astype(np.float32), np.ones(1, bool)) for env in (pooled, plain))
        np.testing.assert_allclose(ours.next_observation, theirs.next_observation, atol=0.01)
        assert (ours.terminated, ours.truncated) == (theirs.terminated, theirs.truncated)


@pytest.mark.parametrize(
    "name", ["CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1", "Acrobot-v1"]
)
def test_envpool_classic_tasks_step_as_gymnasium_does(name):
    collector, policy = collector_for(name, copies=1, horizon=60)
    assert isinstance(collector.env.simulator, Pool)
    batch, env = collector.collect(policy, np.random.default_rng(0), 60), gym.make(name).unwrapped
    for seen, action, following in zip(*(column[:, 0] for column in batch[:3]), strict=True):
        env.reset()
        angles = {"Pendulum-v1": 1, "Acrobot-v1": 2}.get(name, 0)
        env.state = np.array(
            [*np.arctan2(seen[1 : 2 * angles : 2], seen[: 2 * angles : 2]), *seen[2 * angles :]], float
        )
        np.testing.assert_allclose(env.step(from_rows(collector.env.action_space, action))[0], following, atol=1e-4)


def test_an_option_that_envpool_lacks_is_not_dropped():
    assert not isinstance(collector_for("Pendulum-v1", g=3.0)[0].env.simulator, Pool)


leaf_spaces = st.sampled_from(
    [
        spaces.Box(-2, 5, (2, 3)),
        spaces.Box(0, 9, (), np.int64),
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 4], start=[5, 0]),
        spaces.MultiBinary((2, 2)),
    ]
)
any_space = st.recursive(
    leaf_spaces,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


@given(any_space)
def test_values_survive_the_trip_through_rows(gym_space):
    gym_space.seed(0)
    space, value = from_gymnasium(gym_space), gym_space.sample()
    back = from_rows(space, to_rows(space, value).astype(np.float32))
    assert gym_space.contains(back)
    np.testing.assert_array_equal(spaces.flatten(gym_space, back), spaces.flatten(gym_space, value))


class Broken(Counter):
    def observe(self):
        return np.float32([np.nan if self.count == 2 else 0])


class OldStyle(Counter):
    def step(self, action):
        return super().step(action)[:4]


class NoSeed(Counter):
    def reset(self):
        return super().reset()


class Wordy(Counter):
    observation_space = spaces.Text(5)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Hoper-v5", "Did you mean.*Hopper"),
        ("nowhere:Thing-v0", "No module named 'nowhere'"),
        ("os:getcwd", "Could not make"),
        (Counter(), "lambda"),
        (lambda only=Counter(): only, "same environment twice"),  # noqa: B008
        (Broken, "observation_0 is nan"),
        (OldStyle, "terminated, truncated"),
        (NoSeed, "seed and options"),
        (gym.Env, "must set both"),
        (Wordy, "cannot use the space Text"),
    ],
)
def test_a_faulty_environment_is_named(env, message):
    with pytest.raises(tutee.InputError, match=message):
        tutee.train(env, steps=200)
