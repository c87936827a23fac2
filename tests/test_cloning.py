import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from probes import Match, clone

import tutee
from tutee.imitation.cloning import Cloning, Split

X = np.random.default_rng(0).normal(size=(300, 2))


def env_of(action_space, observation_space=None):
    return lambda: Match(observation_space or spaces.Box(-np.inf, np.inf, (2,)), action_space, None)


def test_a_constant_is_cloned_in_physical_units():
    policy = tutee.imitate({"obs": X, "action": np.full((300, 1), 70.0)}, env_of(spaces.Box(0, 100, (1,))), "bc")
    np.testing.assert_allclose(policy.act(X), 70, atol=0.5)


def test_actions_stay_inside_their_bounds():
    space = spaces.Box(np.float32([0, -5]), np.float32([1, 20]))
    policy = clone({"obs": X, "action": np.clip(X * [1, 20], space.low, space.high)}, env_of(space))
    for deterministic in (True, False):
        assert all(map(space.contains, policy.act(X * 1e12, deterministic)))


def test_discrete_spaces_keep_their_start():
    space, seen = spaces.Discrete(3, start=-1), np.tile([-1, 0, 1], 30)
    policy = clone({"obs": seen, "action": np.where(seen == 1, 1, -1)}, env_of(space, space))
    assert [policy.act(x) for x in (-1, 0, 1)] == [-1, -1, 1]


def test_decimal_actions_are_continuous_unless_declared():
    data = {"obs": X, "action": np.tile([20.0, 30.0, 40.0], 100)}
    assert clone(data, steps=1).act(X[0]).dtype == np.float32
    assert clone(data, env_of(spaces.Discrete(50)), steps=1).act(X[0]).dtype == np.int64
    assert clone(tutee.read(data, action_type="discrete"), steps=1).act(X[0]) in (20, 30, 40)
    whole = {"obs": X, "action": np.tile([20, 30, 40], 100)}
    assert clone(whole, env_of(spaces.Box(0, 100, (1,))), steps=1).act(X[0]).dtype == np.float32


def test_an_unseen_label_is_never_emitted():
    policy = clone({"obs": X, "action": np.tile([0, 2, 3], 100)}, steps=1)
    assert set(policy.act(X.repeat(5, 0), deterministic=False)) == {0, 2, 3}


def test_float64_output_belongs_to_its_space():
    space = spaces.Box(-0.1, 0.1, (2,), np.float64)
    policy = clone({"obs": X, "action": np.clip(X, -0.1, 0.1)}, env_of(space))
    assert all(action.dtype == np.float64 and space.contains(action) for action in policy.act(X))


def test_fixed_columns_are_harmless():
    fixed = np.full((300, 1), 5.0)
    policy = clone({"obs": np.hstack([X, fixed]), "action": np.hstack([X[:, :1], fixed])})
    assert np.isfinite(policy.metrics[-1]["loss"])
    assert policy.act([0.5, 0, 5])[1] == 5
    np.testing.assert_allclose(policy.act([0.5, 0, 5.05]), policy.act([0.5, 0, 5]), atol=0.01)


def test_two_ways_round_an_obstacle_are_not_averaged():
    rng = np.random.default_rng(0)
    data = {"obs": rng.normal(0, 0.1, (600, 2)), "action": rng.choice([-1.0, 1.0], 600) + rng.normal(0, 0.05, 600)}
    assert np.abs(np.abs(tutee.imitate(data).act(data["obs"])) - 1).max() < 0.2
    assert np.abs(tutee.imitate(data, settings={"modes": 1}).act(data["obs"])).mean() < 0.4


def test_one_noisy_way_gives_its_mean():
    rng = np.random.default_rng(0)
    seen = rng.uniform(-1, 1, (4000, 1))
    policy = tutee.imitate({"obs": seen, "action": np.sin(3 * seen) + rng.normal(0, 0.3, seen.shape)})
    assert np.abs(policy.act(seen) - np.sin(3 * seen)).mean() < 0.06


def test_history_recalls_what_one_observation_hides():
    seen = np.random.default_rng(0).choice([-1.0, 1.0], (100, 8))
    earlier = np.hstack([seen[:, :1], seen[:, :-1]])
    data = {"obs": seen.ravel(), "action": earlier.ravel().astype(int), "episode": np.arange(800) // 8}
    policy = clone(data, history=2)
    for episode in range(5):
        policy.reset()
        assert [policy.act([x]) for x in seen[episode]] == earlier[episode].tolist()
    with pytest.raises(tutee.InputError, match="reset"):
        policy.act([[1.0], [1.0]])


def test_noise_stops_early_and_keeps_the_best_policy():
    rng = np.random.default_rng(0)
    data = {"obs": rng.normal(size=(400, 8)), "action": rng.integers(2, size=400), "episode": np.arange(400) // 20}
    policy = tutee.imitate(data)
    losses = [row["held_out_loss"] for row in policy.metrics if "held_out_loss" in row]
    split = Split(policy.run.data, policy.run.plan.network, Cloning(), 0)
    assert policy.steps < 3000
    assert split.judge(policy.run.checkpoint.policy, 0).loss == pytest.approx(min(losses))
    assert min(losses) < losses[-1]
    assert not set(split.held_out // 20) & set(split.training // 20)


def test_images_are_cloned_through_a_cnn():
    rng = np.random.default_rng(0)
    column, images = rng.integers(20, size=400), rng.integers(40, size=(400, 3, 24, 24), dtype=np.uint8)
    for image, left in zip(images, column, strict=True):
        image[:, :, left : left + 4] = 255
    policy = clone({"obs": images[:300], "action": column[:300] / 20}, steps=200, minibatch=32)
    assert np.abs(policy.act(images[300:])[:, 0] - column[300:] / 20).mean() < 0.05


@pytest.fixture(scope="module")
def traffic():
    light = np.array(["red", "green"])[(X[:, 1] > 0).astype(int)]
    frame = pd.DataFrame({"speed": X[:, 0], "light": light, "pedal": np.where(light == "red", "brake", "go")})
    return frame, clone(tutee.read(frame, obs="speed,light", action="pedal"))


def test_act_takes_columns_by_name(traffic):
    frame, policy = traffic
    assert policy.act({"light": "red", "speed": 0.3, "other": 1}) == policy.act([0.3, "red"]) == "brake"
    assert policy.act({"Speed": 0.3, "LIGHT": " Green"}) == "go"
    assert policy.act(frame.iloc[3]) == frame.pedal[3]
    assert policy.act(frame[["light", "speed"]]).tolist() == frame.pedal.tolist()


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"speed": 1}, "Missing light"),
        ({"speed": 1, "light": "amber"}, "'amber' is not a known light. Use one of: green, red"),
        ({"speed": np.nan, "light": "red"}, "speed is nan"),
        ({"speed": 1, "light": 1}, "'1' is not a known light"),
        ([1, 0.5], "light is 0.5"),
        (([1, 0], {}), "first part"),
        ({"speed": "fast", "light": "red"}, "Expected numbers"),
        ([1, 2, 3], r"shape \(2,\).*\(3,\)"),
    ],
)
def test_act_refuses_what_it_cannot_read(traffic, observation, message):
    with pytest.raises(tutee.InputError, match=message):
        traffic[1].act(observation)


def test_dict_observations_match_the_environment_by_name():
    box = spaces.Box(-9, 9, (1,))
    make = lambda: Match(spaces.Dict(a=box, b=box), box, lambda x: x["b"])  # noqa: E731
    seen = np.random.default_rng(0).uniform(-9, 9, (2, 500, 1))
    data = {"observations": {"b": seen[0], "a": seen[1]}, "actions": seen[0]}
    assert tutee.evaluate(clone(data, make))["mean_return"] > -0.5
    assert tutee.evaluate(clone(data), make)["mean_return"] > -0.5


def test_flat_columns_find_their_part_of_a_dict():
    def make():
        return Match(
            spaces.Dict(pos=spaces.Box(-3, 3, (2,)), goal=spaces.Box(-3, 3, (1,))),
            spaces.Box(-3, 3, (1,)),
            lambda x: x["pos"][1:],
        )

    frame = pd.DataFrame(
        np.random.default_rng(0).uniform(-3, 3, (500, 3)), columns=["obs_pos_x", "obs_pos_y", "obs_goal"]
    )
    frame["action"] = frame.obs_pos_y
    for policy in (clone(frame, make), clone(frame)):
        assert tutee.evaluate(policy, make)["mean_return"] > -0.2
        assert policy.act(frame.iloc[0, ::-1]) == pytest.approx(frame.action[0], abs=0.2)
        np.testing.assert_allclose(policy.act(frame)[:, 0], frame.action, atol=0.5)
    with pytest.raises(tutee.InputError, match="Start each column's name with its part's name"):
        clone(frame.rename(columns={"obs_goal": "obs_target"}), make)


def test_a_frame_inside_a_dict_keeps_its_names():
    frame = pd.DataFrame(X, columns=["x", "y"])
    policy = clone({"observations": frame, "actions": frame.x}, steps=100)
    np.testing.assert_array_equal(policy.act(frame[["y", "x"]]), policy.act(X))
