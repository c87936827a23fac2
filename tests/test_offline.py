import json
from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from probes import Drift, Match, assert_same_arrays, decisions, random_log, slow

import tutee
from tutee.core.spaces import Box, Choice
from tutee.logs.actors import Lesson
from tutee.logs.critics import expectile_loss
from tutee.logs.endings import settled
from tutee.logs.log import Log
from tutee.logs.transport import Transport
from tutee.maths.returns import returns_to_go
from tutee.nets.network import Network
from tutee.rl.action_value import ActionValue, Values
from tutee.runs.recipes import offline
from tutee.tabular import partial_transport

SMALL = {"hidden": [32, 32], "minibatch": 128}
DRIFT_RANDOM, DRIFT_BEST = -14, -1.8  # mean returns


@pytest.fixture(scope="module")
def drift_log():
    return tutee.read(random_log("Drift-v0", 300))


def learn(data, algo, steps, env=None, **settings):
    return tutee.offline(data, env, algo, steps=steps, settings=SMALL | settings)


def critic_values(policy, observations, actions):
    """Q in the units of the rewards."""
    run, discount = policy.run, policy.run.plan.settings["discount"]
    q = ActionValue(policy.observation_space, policy.action_space, Values(layer_norm=run.plan.settings["layer_norm"]))
    state = run.checkpoint.state["loop"]["learner"]
    mean, spread = Log(run.data, np.ones(len(run.data), bool), discount).moments
    return mean + spread * q(state["critic"]["q"], state["scaling"], np.float32(observations), np.float32(actions))


@pytest.mark.parametrize(("w", "kept"), [slow(1, 10), (5, 2), slow(2, 5), slow(10, 1)])
def test_transport_keeps_the_best_share_as_the_linear_program_does(w, kept):
    """Ten equally frequent actions of rising value, and an eleventh that the log lacks."""
    exact = partial_transport(np.arange(11), [1] * 10 + [0], w).policy[0]
    np.testing.assert_allclose(exact, [0] * (10 - kept) + [1 / kept] * kept + [0], atol=1e-9)

    actions = np.arange(4000) % 10
    env = lambda: Match(spaces.Box(0, 1, (1,)), spaces.Discrete(11), None)  # noqa: E731
    policy = learn(decisions(np.zeros((4000, 1)), actions, actions), "ppl", 4000, env, w=w, warm_up=500, held_out=0)
    policy.reset(seed=0)
    shares = np.bincount(policy.act(np.zeros((20_000, 1)), deterministic=False), minlength=11) / 20_000
    np.testing.assert_allclose(shares, exact, atol=0.04)
    assert shares[10] < 1e-3
    assert policy.metrics[-1]["potential_on_policy"] >= 0 and "potential_on_data" in policy.metrics[-1]


@pytest.mark.parametrize("w", [1, 2, 5])
def test_the_potential_holds_back_an_unseen_action_with_the_highest_value(w):
    network, actor, rng = Network(Box((1,)), Choice(tuple(range(11))), ()), Transport(w=w), np.random.default_rng(0)
    units = {"mean": np.zeros(1), "scale": np.ones(1)}
    scaling, seen = {"observation": units, "action": units}, np.zeros((10, 1), np.float32)
    policy = network({"weights": network.init(rng), "scaling": scaling}, seen)
    values = np.tile(np.arange(11.0), (10, 1))
    known = {"action": np.arange(10.0)[:, None], "weight": 1.0, "table": values, "spread": 1.0, "policy": policy}
    lesson = Lesson(
        **dict.fromkeys(Lesson._fields) | known | {"network": network, "scaling": scaling, "observation": seen}
    )

    def step(state, pace):
        state, loss, _ = actor.prepare(state, lesson._replace(pace=pace), None)
        slope = jax.grad(lambda logits: loss(replace(policy, logits=[logits])).sum())(np.zeros((10, 11)))
        return state, 1 / 11 - slope[0]  # the policy that this loss asks for

    replies = jax.lax.scan(step, actor.init(network, rng), np.linspace(1, 0, 6000))[1]
    np.testing.assert_allclose(
        replies[-2000:].mean(0), partial_transport(values[0], [1] * 10 + [0], w).policy[0], atol=0.01
    )


@given(st.integers(0, 10**6), st.floats(1, 12))
def test_the_linear_program_closes_its_duality_gap(seed, w):
    rng = np.random.default_rng(seed)
    q, behaviour = rng.normal(size=(3, 6)), rng.dirichlet(np.ones(6), 3)
    policy, potential, values = partial_transport(q, behaviour, w)
    assert (policy <= w * behaviour + 1e-7).all() and np.allclose(policy.sum(1), 1)
    np.testing.assert_allclose(values, (q - potential).max(1) + w * (behaviour * potential).sum(1), atol=1e-6)


def test_a_bound_below_one_is_infeasible():
    with pytest.raises(tutee.InputError, match="Below 1"):
        partial_transport([1, 2], [1, 1], 0.5)
    with pytest.raises(tutee.InputError, match="w cannot be"):
        tutee.offline(decisions([[0.0]], [0], [1.0]), algo="ppl", settings={"w": 0.5})


@pytest.mark.slow
def test_among_numbers_the_potential_keeps_the_policy_inside_the_log():
    """The reward rises with the action, but the log stops at 0.4."""
    actions = np.random.default_rng(0).uniform(-0.4, 0.4, (4000, 1))
    data, env = decisions(np.zeros((4000, 1)), actions, actions[:, 0]), Drift
    chosen = {
        name: learn(data, "ppl", 1500, env, warm_up=500, **settings).act([0.0])[0]
        for name, settings in {"all": {"w": 1}, "best": {"w": 8}, "off": {"potential": 0}}.items()
    }
    assert abs(chosen["all"]) < 0.15 and 0.25 < chosen["best"] < 0.42 and chosen["off"] > 0.7


@pytest.mark.parametrize(
    "algo", [*sorted(offline.RECIPES.keys() - {"best-bc", "ppl-cql", "ppl"}), slow("ppl-cql"), slow("ppl")]
)
def test_every_method_improves_on_a_random_log(drift_log, algo):
    policy = learn(drift_log, algo, 2500, "Drift-v0", warm_up=1000 * (algo == "ppl"), discount=0.9)
    assert tutee.evaluate(policy, episodes=50)["mean_return"] > 0.75 * DRIFT_BEST + 0.25 * DRIFT_RANDOM


@pytest.mark.parametrize("algo", ["iql", "ppl-cql", slow("cql"), slow("ppl")])
def test_discrete_methods_join_steps_into_a_path(algo):
    data = random_log("FrozenLake-v1", 3000, is_slippery=False)
    env = lambda: gym.make("FrozenLake-v1", is_slippery=False)  # noqa: E731
    policy = learn(data, algo, 2500, env, warm_up=1500 * (algo == "ppl"), discount=0.9)
    assert tutee.evaluate(policy, episodes=1) | {"interval": 0} == {
        "episodes": 1,
        "mean_return": 1,
        "mean_length": 6,
        "returns": [1],
        "interval": 0,
    }


@pytest.mark.parametrize("algo", ["iql", "td3bc"])
@pytest.mark.parametrize(("terminates", "value"), [(False, [10, 9]), (True, [1.9, 1])])
def test_the_critic_finds_known_values(algo, terminates, value):
    """State 0 pays 1. State 1 follows it and pays 0 and loops to 0 at a timeout, or pays 1 and terminates."""
    seen = np.tile([[0.0], [1.0]], (100, 1))
    last = seen[:, 0] == 1
    data = {
        "observations": seen,
        "actions": np.zeros((200, 1)),
        "rewards": np.where(last, terminates, 1.0 if terminates else 1.9),
        "next_observations": 1 - seen,
        "terminals": last & terminates,
        "timeouts": last & (not terminates),
    }
    policy = learn(data, algo, 2000, discount=0.9, held_out=0)
    np.testing.assert_allclose(critic_values(policy, [[0], [1]], [[0], [0]]), value, rtol=0.02)


@pytest.mark.slow
def test_the_best_episodes_are_copied_where_the_critic_sees_no_difference():
    """Only the last step pays, further off than the critic looks. One controller in four earns it."""
    rng, good = np.random.default_rng(0), np.repeat(np.arange(40) % 4 == 0, 50)
    last = np.arange(2000) % 50 == 49
    data = {
        "obs": rng.normal(size=(2000, 1)),
        "action": np.where(good, 0.5, -0.5)[:, None],
        "reward": 1.0 * (good & last),
    }
    for algo in ("iql", "best-bc"):
        policy = tutee.offline(data | {"terminals": last}, algo=algo, steps=1500, settings=SMALL)
        np.testing.assert_allclose(policy.act(np.linspace(-1, 1, 5)[:, None]), 0.5, atol=0.1)


@pytest.mark.parametrize("length", [1, 3, 25])
def test_lucky_episodes_do_not_mislead(length):
    """Gamblers have the best episodes, but earn less on average than those who play safe."""
    rng, episodes = np.random.default_rng(0), 10_000 // length
    gambles = np.repeat(rng.random(episodes) < 0.5, length)
    lucky = np.repeat(rng.random(episodes) < 0.3, length)
    data = {
        "obs": np.zeros((len(lucky), 1)),
        "action": gambles.astype(int),
        "reward": np.where(gambles, 2.0 * lucky, 1),
    }
    policy = learn(data | {"terminals": np.arange(len(lucky)) % length == length - 1}, "iql", 3000, discount=0.9)
    assert policy.act([0.0]) == 0


def test_one_step_decisions_need_no_episode_column(caplog):
    rng = np.random.default_rng(0)
    seen, offers = rng.normal(size=(6000, 2)), rng.choice(["red", "green", "blue"], 6000, p=[0.8, 0.1, 0.1])
    rewards = rng.random(6000) < np.where(offers == np.where(seen[:, 0] > 0, "green", "blue"), 0.7, 0.3)
    policy = tutee.offline({"obs": seen, "action": offers, "reward": rewards.astype(float)})
    assert "each is read as one decision" in caplog.text
    assert list(policy.act([[1, 0], [-1, 0]])) == ["green", "blue"]


def test_actions_of_several_kinds():
    space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 10, (1,))])
    rng = np.random.default_rng(0)
    seen, switch, level = rng.uniform(-1, 1, (4000, 1)), rng.integers(2, size=4000), rng.uniform(0, 10, (4000, 1))
    data = decisions(seen, (switch, level), (switch == (seen[:, 0] > 0)) - np.abs(level[:, 0] - 7) / 3)
    env = lambda: Match(spaces.Box(-1, 1, (1,)), space, None)  # noqa: E731
    switch, level = tutee.offline(data, env).act([[0.8], [-0.8]])
    assert list(switch) == [1, 0] and np.allclose(level, 7, atol=0.8)
    with pytest.raises(tutee.InputError, match="Only iql and best-bc"):
        tutee.offline(data, env, "ppl")


@pytest.mark.parametrize("algo", ["iql", "ppl"])
def test_resuming_is_exact(drift_log, tmp_path, algo):
    settings = SMALL | {"warm_up": 1000 * (algo == "ppl"), "discount": 0.9}
    whole = tutee.offline(drift_log, "Drift-v0", algo, steps=1230, settings=settings)
    tutee.offline(drift_log, "Drift-v0", algo, steps=555, settings=settings, out=tmp_path / "run")
    assert_same_arrays(whole.run.checkpoint[:2], tutee.resume(tmp_path / "run", 1230).run.checkpoint[:2])


def test_the_scale_of_the_rewards_does_not_matter(drift_log):
    plain, scaled = (learn(replace(drift_log, rewards=scale * drift_log.rewards), "iql", 200) for scale in (1, 2**20))
    assert_same_arrays(plain.run.checkpoint.policy, scaled.run.checkpoint.policy)


def test_the_simulator_is_never_stepped(drift_log):
    class Untouchable(Drift):
        def step(self, action):
            raise AssertionError

    policy = tutee.offline(drift_log, Untouchable, settings=SMALL | {"max_steps": 200})
    assert (policy.steps, policy.run.checkpoint.progress.ended) == (200, "max_steps")
    assert_same_arrays(policy.run.checkpoint.policy, learn(drift_log, "iql", 200, Untouchable).run.checkpoint.policy)


@pytest.mark.slow
def test_an_offline_policy_goes_on_online_without_a_dip(drift_log):
    parent = learn(drift_log, "cql", 2500, "Drift-v0", warm_up=0, discount=0.9)
    start = tutee.evaluate(parent, episodes=100)["mean_return"]
    child = tutee.train("Drift-v0", init=parent, steps=2048 * 8)
    assert child.act([0.1]) == pytest.approx(parent.act([0.1]), abs=1e-5)
    child = tutee.train("Drift-v0", init=parent, steps=2048 * 14)
    assert child.act([0.1]) != parent.act([0.1])
    assert tutee.evaluate(child, episodes=100)["mean_return"] > start - 0.1


@pytest.mark.slow
def test_a_clone_can_start_an_offline_run(drift_log):
    parent = tutee.imitate(drift_log, "Drift-v0", "bc", steps=300)
    child = tutee.offline(drift_log, "Drift-v0", "rebrac", init=parent, steps=4000, settings={"discount": 0.9})
    assert tutee.evaluate(child, episodes=50)["mean_return"] > 0.75 * DRIFT_BEST + 0.25 * DRIFT_RANDOM


@pytest.mark.parametrize(
    ("lengths", "last_reward", "terminated"),
    [
        ([30, 30, 25], 1, [0, 0, 1]),
        ([30, 30, 30], 100, [1, 1, 1]),
        ([5, 5, 5], 1, [1, 1, 1]),
        ([1, 1, 1], 1, [1, 1, 1]),
    ],
)
def test_unmarked_endings(lengths, last_reward, terminated):
    episode, rewards = np.repeat(range(3), lengths), np.ones(sum(lengths))
    rewards[np.cumsum(lengths) - 1] = last_reward
    data = settled(tutee.read({"obs": rewards, "action": rewards, "reward": rewards, "episode": episode}), False, None)
    assert data.terminated[data.ends].tolist() == terminated and data.lengths.tolist() == lengths


def test_short_episodes_that_the_log_calls_cut_stay_cut():
    episode, ones = np.repeat(range(3), [5, 3, 5]), np.ones(13)
    columns = {
        "obs": ones,
        "action": ones,
        "reward": ones,
        "episode": episode,
        "truncated": np.isin(range(13), [4, 12]),
    }
    data = settled(tutee.read(columns), False, None)
    assert data.terminated[data.ends].tolist() == [False, True, False]


def test_only_rows_that_do_not_follow_on_are_decisions():
    rng = np.random.default_rng(0)
    noise, hour, level = rng.normal(size=600), np.arange(600) // 10 % 24, np.cumsum(rng.normal(size=600))

    def episodes(*columns):
        days = [{"obs": day, "action": day[:, 0], "reward": day[:, 0]} for day in np.split(np.stack(columns, 1), 3)]
        return settled(tutee.read(days), False, None).episodes

    assert (episodes(noise, hour), episodes(noise, -noise, level)) == (600, 3)


def test_rare_successes_are_the_best_episodes():
    actions = np.arange(2000) % 4
    data = decisions(np.zeros((2000, 1)), actions, (actions == 2) & (np.arange(2000) % 20 < 4))
    assert tutee.offline(data, algo="best-bc").act([0.0]) == 2


def test_shuffled_steps_are_not_taken_for_episodes():
    data = random_log("Drift-v0", 300)
    order = np.random.default_rng(0).permutation(7500)
    policy = learn({key: column[order] for key, column in data.items()}, "iql", 2500, "Drift-v0", discount=0.9)
    assert policy.run.plan.settings["focus"] == 0
    assert tutee.evaluate(policy, episodes=50)["mean_return"] > 0.75 * DRIFT_BEST + 0.25 * DRIFT_RANDOM


def test_what_is_missing_is_named(command, tmp_path):
    (tmp_path / "log.csv").write_text("obs,action\n0.1,0.5\n0.2,0.4\n")
    finished = command("offline", "log.csv", "--out", "run")
    assert finished.returncode == 2 and "needs rewards and episode ends" in finished.stderr
    assert not (tmp_path / "run").exists()
    with pytest.raises(tutee.InputError, match="needs continuous actions"):
        tutee.offline(decisions([[0.0], [1.0]], [0, 1], [0.0, 1.0]), algo="td3bc")


def test_the_command_from_a_file_to_a_verdict(command, tmp_path):
    np.savez(tmp_path / "log.npz", **random_log("Drift-v0", 300))
    trained = json.loads(command("offline", "log.npz", "--out", "run", "--steps", 2000, "--json").stdout)
    assert trained["steps"] == 2000 and trained["seconds"] > 0
    judged = json.loads(command("evaluate", "run", "--data", "log.npz", "--json").stdout)
    assert (judged["verdict"], judged["episodes"]) == ("better", 30) and judged["action_error"] > 0.3


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.floats(0, 0.999))
def test_returns_to_go(lengths, discount):
    rewards, ends = np.random.default_rng(0).normal(size=sum(lengths)), np.cumsum(lengths) - 1
    exact = [
        rewards[row : end + 1] @ discount ** np.arange(end + 1 - row)
        for end, length in zip(ends, lengths, strict=True)
        for row in range(end + 1 - length, end + 1)
    ]
    np.testing.assert_allclose(returns_to_go(rewards, ends, discount), exact, atol=1e-4)


def test_an_expectile_of_two_points():
    assert jax.grad(lambda value: expectile_loss(np.array([0.0, 1.0]) - value, 0.8))(0.8) == pytest.approx(0, abs=1e-6)
