import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from probes import Counter, Drift, Match, SelfLoop, slow

import tutee
from tutee.rl.critic import Critic

SMALL = {"envs": 8, "horizon": 32}


def values(policy, observations):
    state, network = policy.run.checkpoint.state["loop"]["learner"], policy.run.plan.network
    scaling = state["policy"]["scaling"]["observation"]
    return Critic().value(state["critic"], network.observation_space, scaling, np.float32(observations))


def test_truncation_bootstraps():
    policy = tutee.train(lambda: SelfLoop(5, terminates=False), steps=25_600, settings=SMALL | {"discount": 0.9})
    assert values(policy, [[0]])[0] == pytest.approx(10, abs=0.1)


def test_termination_does_not_bootstrap():
    policy = tutee.train(Counter, steps=25_600, settings=SMALL | {"discount": 0.9})
    np.testing.assert_allclose(values(policy, [[0], [1], [2]]), [2.71, 1.9, 1], atol=0.05)


@pytest.mark.parametrize("algo", ["ppo", "trpo"])
def test_cart_pole_is_solved_and_the_run_ends_by_itself(algo):
    policy = tutee.train("CartPole-v1", algo)
    assert policy.run.checkpoint.progress.ended == "the target"
    assert tutee.evaluate(policy, seed=1)["mean_return"] >= 475


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_the_scale_of_rewards_does_not_matter(scale):
    policy = tutee.train(Drift, env_args={"reward_scale": scale}, steps=10_240, settings=SMALL)
    assert policy.act([0.5])[0] < -0.7 and policy.act([-0.5])[0] > 0.7


SPACES = {
    "physical units": (spaces.Box(1000, 1001, (1,)), spaces.Box(0, 100, (1,)), lambda x: np.float32([70]), 5),
    "offset choices": (spaces.Discrete(3, start=-1), spaces.Discrete(3, start=-1), lambda x: -x, 0),
    "several choices": (
        spaces.MultiBinary(2),
        spaces.MultiDiscrete([2, 3], start=[1, 0]),
        lambda x: x + np.array([1, 1]),
        0,
    ),
    "dict to switches": (
        spaces.Dict(lamp=spaces.Discrete(2), rest=spaces.Tuple([spaces.Box(0, 1, (2,)), spaces.Discrete(2)])),
        spaces.MultiBinary(2),
        lambda x: np.int8([x["lamp"], x["rest"][1]]),
        0,
    ),
}


@pytest.mark.parametrize("algo", ["ppo", slow("trpo")])
@pytest.mark.parametrize("case", SPACES)
def test_every_kind_of_space_is_learned(case, algo):
    *arguments, allowed_error = SPACES[case]
    policy = tutee.train(lambda: Match(*arguments), algo, steps=7680, settings=SMALL)
    assert tutee.evaluate(policy)["mean_return"] >= -allowed_error


class Halves(gym.ObservationWrapper):
    """Shows a choice as the bright half of a picture."""

    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def observation(self, observation):
        return np.uint8(255 * (np.arange(16) // 8 == observation))[:, None, None].repeat(16, 1).repeat(3, 2)


@pytest.mark.parametrize("algo", ["ppo", slow("gail")])
def test_images_are_learned_online(algo):
    def make():
        return Halves(Match(spaces.Discrete(2), spaces.Discrete(2), lambda x: x))

    shown = {"obs": np.array([make().observation(side) for side in (0, 1)]), "action": np.array([0, 1]), "done": [1, 1]}
    options = {"steps": 2560, "settings": SMALL}
    policy = tutee.train(make, **options) if algo == "ppo" else tutee.imitate(shown, make, **options)
    assert tutee.evaluate(policy)["mean_return"] == 0


def test_entropy_keeps_an_indifferent_policy_random():
    def noise(entropy):
        policy = tutee.train(Drift, steps=5120, settings=SMALL | {"entropy": entropy})
        return policy.run.checkpoint.policy["weights"]["log_std"].item()

    assert noise(1.0) > -0.5 > noise(0.0)
