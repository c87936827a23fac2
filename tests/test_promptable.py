import json

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from probes import assert_same_arrays, decisions

import tutee

QUICK = {
    "envs": 32,
    "horizon": 8,
    "minibatch": 128,
    "hidden": [32, 32],
    "memory": 16,
    "critic_hidden": [32],
    "rate": 3e-3,
}


class Canteen(gym.Env):
    """A sign shows for one step. Two steps on, its door serves soup, and the other a hundred times the cake."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)
    reward_space = spaces.Box(0, 100, (2,))
    objectives = {"soup": "Eat soup.", "cake": "Eat <b>cake</b>."}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.age = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.sign - 1, 0]), {}

    def step(self, action):
        self.age += 1
        meal = np.float32([1, 0] if action == self.sign else [0, 100]) * (self.age == 3)
        return np.float32([0, self.age / 3]), meal, self.age == 3, False, {}


@pytest.fixture(scope="module")
def diner():
    return tutee.train(Canteen, "promptable", steps=256 * 150, settings=QUICK)


def test_weights_steer_a_policy_that_remembers(diner):
    """Cake pays a hundred times more, so soup wins at 0.7 only if the objectives are scaled."""
    soup, cake = (tutee.evaluate(diner, weights=weights) for weights in ("soup=0.7, Cake=0.3", [3, 7]))
    assert (soup["objectives"], cake["objectives"]) == ({"soup": 1, "cake": 0}, {"soup": 0, "cake": 100})
    assert cake["mean_return"] == pytest.approx(70) and "success" not in cake
    assert diner.weights == {"soup": 0.5, "cake": 0.5} and diner.objectives["soup"] == "Eat soup."


def test_act_keeps_its_memory_until_reset(diner):
    steered = diner.steer(weights={"soup": 1})
    for sign in (0, 1):
        steered.reset()
        assert [steered.act(seen) for seen in ([2 * sign - 1, 0], [0, 1 / 3], [0, 2 / 3])][-1] == sign


@pytest.mark.slow
def test_raw_weights_steer_too():
    policy = tutee.train(Canteen, "promptable", steps=256 * 150, settings=QUICK | {"codebook": False})
    assert [tutee.evaluate(policy, weights=weights)["objectives"]["soup"] for weights in ([8, 2], [2, 8])] == [1, 0]


@pytest.mark.parametrize(
    "weights",
    [[np.nan, 1], [-1, 2], [0, 0], [1, 2, 3], [np.inf, 1], {"pie": 1}, "soup=0,7", "soup=1,soup=2", "soup=lots", "", 5],
)
def test_bad_weights_are_refused_with_the_objectives(diner, weights):
    with pytest.raises(tutee.InputError, match="objectives are: soup, cake"):
        diner.steer(weights=weights)


def test_the_export_takes_weights_and_memory(diner, tmp_path):
    assert tutee.export(diner, tmp_path / "p.onnx")["inputs"] == ["observation", "weights", "memory"]
    session, memory = onnxruntime.InferenceSession(tmp_path / "p.onnx"), np.zeros((2, 16), np.float32)
    for seen in ([1, 0], [0, 1 / 3], [0, 2 / 3]):
        feeds = {"observation": np.float32([seen] * 2), "weights": np.eye(2, dtype=np.float32), "memory": memory}
        actions, memory = session.run(None, feeds)
    assert actions.tolist() == [1, 0]


def test_resuming_is_exact(tmp_path):
    tutee.train(Canteen, "promptable", steps=700, settings=QUICK, out=tmp_path / "run")
    whole = tutee.train(Canteen, "promptable", steps=1280, settings=QUICK)
    assert_same_arrays(whole.run.checkpoint[:2], tutee.resume(tmp_path / "run", 1280, env=Canteen).run.checkpoint[:2])


@pytest.mark.parametrize("name", ["log.csv", "log.npz", "log.hdf5", "log.parquet"])
def test_a_recording_keeps_each_objective_and_not_the_weights(diner, tmp_path, name):
    recorded = tutee.record(diner, tmp_path / name, weights={"cake": 1})
    data = tutee.read(tmp_path / name)
    assert data.observation_shape == (2,) and data.objective_rewards.sum() == recorded.objective_rewards.sum() > 500
    assert sorted(data.objectives) == ["cake", "soup"]


def test_a_log_with_several_rewards_gives_a_promptable_policy():
    """Fast is quick, slow is safe, and steady is the best compromise."""
    rng = np.random.default_rng(0)
    gears = rng.choice(["fast", "steady", "slow"], 6000)
    log = decisions(rng.normal(size=(6000, 1)), gears, np.zeros(6000))
    del log["rewards"]
    log |= {"reward_speed": 1000 * np.select([gears == "fast", gears == "steady"], [1, 0.7])}
    log |= {"Reward Safety": np.select([gears == "slow", gears == "steady"], [1, 0.7])}
    policy = tutee.offline(log)
    chosen = [policy.steer(weights={"speed": speed, "safety": 1 - speed}).act([0.0]) for speed in (0.95, 0.5, 0.05)]
    assert chosen == ["fast", "steady", "slow"]
    judged = tutee.evaluate(policy, data=log, weights="safety=1")
    assert judged["verdict"] == "better" and judged["estimate"] == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_a_logs_objectives_are_matched_to_the_tasks_by_name(diner, tmp_path):
    tutee.record(diner, tmp_path / "log.hdf5", weights={"cake": 1})  # HDF5 sorts its keys
    policy = tutee.offline(tmp_path / "log.hdf5", steps=200)
    assert list(policy.objectives) == ["cake", "soup"]
    scores = tutee.evaluate(policy, Canteen, episodes=50)["objectives"]
    assert scores["soup"] <= 1 < scores["cake"]


def test_a_policy_with_memory_is_judged_on_a_log(diner):
    log = tutee.record(diner, episodes=200, weights={"soup": 1})
    assert tutee.evaluate(diner, data=log, weights={"soup": 1})["action_error"] < 0.5


def test_the_report_shows_the_trade_offs_as_text(diner, tmp_path):
    page = tutee.report(diner, out=tmp_path / "page.html").read_text()
    assert "Trade-offs" in page and "<b>100</b>" in page and "<b>cake</b>" not in page


def test_mo_gymnasium_ids_resolve_and_objectives_can_be_renamed():
    policy = tutee.train("deep-sea-treasure-v0", "promptable", steps=256, settings=QUICK)
    assert list(tutee.evaluate(policy, episodes=2)["objectives"]) == ["treasure", "time"]
    renamed = QUICK | {"objectives": ["Broth: Something warm.", "pudding"]}
    assert tutee.train(Canteen, "promptable", steps=1, settings=renamed).objectives == {
        "broth": "Something warm.",
        "pudding": "",
    }


def test_the_reward_and_the_algorithm_must_agree(diner):
    for call, message in [
        (lambda: tutee.train(Canteen), "Use --algo promptable"),
        (lambda: tutee.train("CartPole-v1", "promptable"), "needs a reward that is a vector"),
        (lambda: tutee.train(Canteen, init=diner), "is promptable"),
        (lambda: tutee.train(Canteen, "promptable", settings={"objectives": ["one"]}), "needs 2 different names"),
        (lambda: tutee.record(diner, "log-v0"), "Minari holds one reward"),
        (lambda: tutee.train("CartPole-v1", steps=1).steer(weights=[1]), "takes no weights"),
    ]:
        with pytest.raises(tutee.InputError, match=message):
            call()


def test_the_bundled_house_run_finds_things_and_can_be_steered(command, tmp_path):
    hurried, curious = (
        json.loads(command("evaluate", "house", "--episodes", 64, "--weights", weights, "--json").stdout)
        for weights in (
            "time_efficiency=1",
            "house_exploration=0.5,time_efficiency=0.125,path_efficiency=0.125,safety=0.25",
        )
    )
    assert curious["success"] > 0.6 and 0 < curious["spl"] < curious["success"]
    assert curious["objectives"]["house_exploration"] > 1.3 * hurried["objectives"]["house_exploration"]
    tutee.load("house").save(tmp_path / "copy")
    with pytest.raises(tutee.InputError, match="--init"):
        tutee.resume(tmp_path / "copy", 10**9)
