import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from probes import clone, decisions, demonstrate, drift_expert, random_log

import tutee
from tutee.data.split import matching_rows
from tutee.judging.doubly_robust import doubly_robust_terms


@pytest.fixture(scope="module")
def drift_log():
    return tutee.read(random_log("Drift-v0", 400))


def copy_of(rule, seen=None):
    """A policy that follows a rule, and has seen no log."""
    seen = np.linspace(-3, 3, 500)[:, None] if seen is None else seen
    return clone({"obs": seen, "action": np.array([rule(one) for one in seen])}, modes=1)


def assert_covers(result, truth, width):
    low, high = result["interval"]
    assert low <= truth <= high and high - low < width, result


@pytest.mark.parametrize("method", ["model", "fitted-q"])
def test_a_good_policy_is_better_and_near_its_true_return(drift_log, method):
    policy = copy_of(drift_expert)
    result = tutee.evaluate(policy, data=drift_log, method=method)
    assert_covers(result, tutee.evaluate(policy, "Drift-v0", episodes=500)["mean_return"], 6)
    assert result["verdict"] == "better" and result["unsupported"] < 0.05


def test_a_bad_policy_is_worse(drift_log):
    result = tutee.evaluate(copy_of(lambda seen: -drift_expert(seen)), data=drift_log)
    assert (result["verdict"], result["method"]) == ("worse", "model")


def test_actions_that_the_log_lacks_leave_no_verdict():
    """The log is of one slow controller. A faster one is truly better, but nothing in the log says so."""
    log = demonstrate("Drift-v0", lambda seen: np.float32(-0.2 * seen), 200)
    result = tutee.evaluate(copy_of(drift_expert), data=log)
    assert result["verdict"] == "cannot tell" and result["unsupported"] > 0.5


def test_chance_in_the_world_is_kept_in_the_model():
    log = random_log("Drift-v0", 400, noise=0.3)
    policy = copy_of(drift_expert)
    truth = tutee.evaluate(policy, "Drift-v0", env_args={"noise": 0.3}, episodes=1000)["mean_return"]
    assert_covers(tutee.evaluate(policy, data=log), truth, 9)


@pytest.mark.slow
def test_whole_numbered_states_are_modelled_as_states():
    log, best = random_log("FrozenLake-v1", 4000), [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
    policy = clone({"obs": np.arange(16).repeat(20), "action": np.repeat(best, 20)}, "FrozenLake-v1", held_out=0)
    result = tutee.evaluate(policy, data=log)
    assert_covers(result, 0.74, 0.9)
    assert result["verdict"] == "better" and result["horizon"] == gym.spec("FrozenLake-v1").max_episode_steps


def offers(count, seed, effect=0.3):
    """Offer 1 suits a positive observation. The log mostly makes the wrong one."""
    rng = np.random.default_rng(seed)
    seen, right = rng.normal(size=(count, 1)), rng.random(count) < 0.2
    actions, rewards = ((seen[:, 0] > 0) == right).astype(int), rng.random(count) < 0.3 + effect * right
    return decisions(seen, actions, 1.0 * rewards) | {"propensity": np.where(right, 0.2, 0.8)}


@pytest.mark.parametrize("method", [None, "fitted-q"])
def test_decisions_are_judged_with_their_propensities(method):
    result = tutee.evaluate(copy_of(lambda seen: int(seen[0] > 0)), data=offers(5000, 0), method=method)
    assert_covers(result, 0.6, 0.15)
    assert (result["verdict"], result["method"]) == ("better", method or "doubly-robust")
    assert result["action_error"] == pytest.approx(0.8, abs=0.03)


def test_a_continuous_decision_with_its_density():
    rng = np.random.default_rng(0)
    seen, doses = rng.uniform(-1, 1, (2, 5000, 1))
    log = decisions(seen, doses, -np.abs(doses - seen / 2)[:, 0] + rng.normal(0, 0.2, 5000)) | {
        "propensity": np.full(5000, 0.5)
    }
    result = tutee.evaluate(copy_of(lambda seen: seen / 2 + 0.3, seen[:500]), data=log)
    assert_covers(result, -0.3, 0.1)


@pytest.mark.slow
def test_a_policy_that_learned_noise_is_not_called_better():
    rng = np.random.default_rng(0)
    log = decisions(rng.normal(size=(1500, 20)), rng.integers(2, size=1500), rng.normal(size=1500))
    log["propensity"] = np.full(1500, 0.5)
    held = tutee.evaluate(tutee.offline(log, steps=1500), data=log)
    assert (held["verdict"], held["episodes"]) == ("cannot tell", 150)
    assert_covers(held, 0, 0.7)


def test_no_policy_is_called_better_on_the_decisions_that_it_learned_from():
    policy = tutee.offline(log := offers(3000, 0), settings={"held_out": 0})
    assert "these very episodes" in tutee.evaluate(policy, data=log)["reason"]
    assert tutee.evaluate(policy, data=offers(3000, 1))["verdict"] == "better"


def test_rows_are_recognised_in_another_file():
    log, more = offers(300, 0), offers(200, 1)
    places = matching_rows(tutee.read([more, {key: column[100:] for key, column in log.items()}]), tutee.read(log))
    assert (places[:200] == -1).all() and (places[200:] == np.arange(100, 300)).all()


@pytest.mark.parametrize("rounded", [False, True])
def test_a_shuffled_log_is_still_recognised(rounded):
    log, order = offers(300, 0), np.random.default_rng(0).permutation(300)
    log["observations"] = log["observations"].round(0 if rounded else 9)
    stored, shuffled = tutee.read(log), tutee.read({key: column[order] for key, column in log.items()})
    places = matching_rows(shuffled, stored)
    assert sorted(places) == list(range(300)) and (stored.rewards[places] == shuffled.rewards).all()


def steady_log(lengths, last_cost=0.0):
    """A step costs 1, whatever is done. Only `done` says where episodes end."""
    rng, done = np.random.default_rng(0), np.isin(np.arange(1, sum(lengths) + 1), np.cumsum(lengths))
    seen, actions = rng.uniform(-1, 1, (2, len(done), 1))
    return {"obs": seen, "action": actions, "reward": rng.normal(-1, 0.1, len(done)) - last_cost * done, "done": done}


@pytest.mark.parametrize(
    ("lengths", "last_cost", "horizon", "truth"),
    [
        ([30] * 100, 0, None, -30),
        ([8] * 300, 0, None, -8),
        ([25] * 100, 10, None, -35),
        ([20, 24, 28, 32] * 25, 0, None, -26),
        ([30] * 100, 0, 10, -10),
        ([3000], 0, 10, -10),
    ],
)
def test_the_clock_earns_no_verdict(lengths, last_cost, horizon, truth):
    result = tutee.evaluate(copy_of(np.zeros_like), data=steady_log(lengths, last_cost), horizon=horizon)
    assert result["estimate"] == pytest.approx(truth, rel=0.05) == result["logged_return"]
    assert result["verdict"] == "cannot tell"


@pytest.mark.slow
def test_a_log_is_read_by_the_columns_of_its_run():
    log = dict(zip(["age", "offer", "profit", "done", "pscore"], offers(1000, 0).values(), strict=True))
    policy = tutee.offline(tutee.read(log, obs="age", action="offer", reward="profit"))
    assert tutee.evaluate(policy, data=log) == tutee.evaluate(policy)
    assert "these very" in tutee.evaluate(tutee.offline(policy.run.data, init=policy, seed=1))["reason"]


def test_the_doubly_robust_sum_is_unbiased_whatever_the_fit():
    """Two steps of two even choices, all four ways. The policy always takes 1, and earns 3."""
    actions = np.array([0, 0, 0, 1, 1, 0, 1, 1])
    wrong = np.array([5.0, -7.0])
    with np.errstate(divide="ignore"):
        ratios = np.log(2.0 * actions)
    terms, weights = doubly_robust_terms(
        ratios, actions * np.tile([1, 2], 4), wrong[actions], np.full(8, -7), np.full(4, 2)
    )
    assert terms.mean() == pytest.approx(3) and weights == pytest.approx([0, 0, 0, 4])


def test_without_rewards_only_the_actions_are_compared():
    seen = np.linspace(-1, 1, 300)[:, None]
    result = tutee.evaluate(copy_of(lambda seen: 10 * seen), data={"obs": seen, "action": 10 * seen + 2})
    assert (result["estimate"], result["verdict"]) == (None, "cannot tell")
    assert result["action_error"] == pytest.approx(2, abs=0.2) and json.dumps(result, allow_nan=False)


def test_bad_requests(drift_log):
    policy, log = copy_of(lambda seen: int(seen[0] > 0)), tutee.read(offers(100, 0))
    for options, message in [
        ({"data": replace(log, propensities=100 * log.propensities)}, "not percentages"),
        ({"data": replace(log, propensities=None), "method": "doubly-robust"}, "no propensity column"),
        ({"data": log, "method": "guess"}, "method cannot be"),
        ({"data": log, "horizon": 0}, "horizon cannot be"),
        ({"data": drift_log}, "is not one of the actions"),
        ({"method": "model"}, "--data"),
        ({}, "--env, or a log with --data"),
    ]:
        with pytest.raises(tutee.InputError, match=message):
            tutee.evaluate(policy, **options)


@pytest.mark.slow
def test_a_public_log_of_rare_clicks_supports_no_claim(public_data):
    log = tutee.read(public_data / "open_bandit_bts.csv", obs="user*,position", action="item_id", reward="click")
    result = tutee.evaluate(tutee.offline(log), data=log)
    assert (result["verdict"], result["method"], result["episodes"]) == ("cannot tell", "doubly-robust", 1000)
    assert result["logged_return"] == pytest.approx(0.0069)
