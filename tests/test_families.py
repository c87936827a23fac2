"""Value-based, actor-critic and model-based learners, and the tasks that compile."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from probes import Drift, SelfLoop, assert_same_arrays, slow
from scipy.special import entr

import tutee
from tutee.envs.source import EnvSource
from tutee.envs.task import Task
from tutee.rl.action_value import ActionValue, Values
from tutee.rl.critic import Critic
from tutee.rl.dqn import SHARPNESS
from tutee.rl.sac import CHOICE_ENTROPY
from tutee.tabular import MDP, TabularEnv, value_iteration

# A corridor: going left pays a little at once, and its right end pays more.
CORRIDOR = MDP(
    np.eye(4)[[[0, 1], [0, 2], [1, 3], [2, 3]]], [[0.2, 0], [0.2, 0], [0.2, 0], [0.2, 1]], np.full(4, 0.25), 0.8
)
BEST, STATES = value_iteration(CORRIDOR), np.float32(np.arange(4)[:, None])
TINY = {"hidden": [16], "critic_hidden": [16], "minibatch": 32, "first_update": 100}


def corridor():
    return TabularEnv(CORRIDOR, horizon=6)


class Slider(tutee.JaxEnv):
    """A point to bring to the goal, a step of 0.2 at a time."""

    def __init__(self, goal=0.5):
        self.observation_space, self.action_space, self.goal = spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,)), goal

    def initial(self, key):
        return jax.random.uniform(key, (1,), minval=-1)

    def transition(self, observation, action, key):
        following = observation + 0.2 * action
        return following, -jnp.sum((following - self.goal) ** 2), False


gym.register("Slider-v0", Slider, max_episode_steps=15)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_a_compiled_task_steps_as_gymnasium_does(name):
    ours, theirs = gym.make(f"tutee/{name}"), gym.make(name)
    check_env(ours.unwrapped)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
    seen, _ = theirs.reset(seed=0)
    theirs.action_space.seed(0)
    for _ in range(300):
        ours.unwrapped.state, action = seen, theirs.action_space.sample()
        found, (seen, *expected) = ours.unwrapped.step(action), theirs.unwrapped.step(action)[:3]
        np.testing.assert_allclose([*found[0], *found[1:3]], [*seen, *expected], atol=1e-4)
        seen = theirs.reset()[0] if expected[1] else seen


def test_a_task_with_options_or_wrappers_is_not_replaced_by_its_twin():
    assert Task(EnvSource("Pendulum-v1", {})).functions
    assert Task(EnvSource("Pendulum-v1", {"g": 3.0})).functions is None
    assert Task(EnvSource(lambda: gym.wrappers.ClipReward(Slider(), 0, 1), {})).functions is None


def test_a_jax_environment_is_compiled_only_as_it_is_written():
    class Bonus(Slider):
        def step(self, action):
            return self.state, 100.0, *super().step(action)[2:]

    class Branching(Slider):
        def transition(self, observation, action, key):
            return observation, 1.0 if action[0] > 0 else 0.0, False

    assert Task(EnvSource(Bonus, {})).functions is None
    with pytest.raises(tutee.InputError, match=r"jnp\.where"):
        tutee.train(Branching, steps=1)


def test_dqn_learns_the_exact_action_values():
    settings = {"discount": 0.8, "envs": 8, "horizon": 16, "first_update": 100, "exploration": 100_000}
    policy = tutee.train(corridor, "dqn", steps=6400, settings=settings)
    unit = policy.run.checkpoint.state["loop"]["learner"]["unit"]
    table = policy.run.plan.network(policy.run.checkpoint.policy, STATES).logits[0] * unit / SHARPNESS
    np.testing.assert_allclose(table, BEST.q, atol=0.1)


def test_sac_learns_the_exact_soft_action_values_of_its_policy():
    policy = tutee.train(corridor, "sac", steps=4000, settings={"discount": 0.8})
    state, network = policy.run.checkpoint.state["loop"]["learner"], policy.run.plan.network
    critic = ActionValue(network.observation_space, network.action_space, Values())
    chances = np.float64(jax.nn.softmax(network(policy.run.checkpoint.policy, STATES).logits[0]))
    bonus = state["unit"] * state["actor"]["temperature"] * (entr(chances).sum(1) - CHOICE_ENTROPY * np.log(2))
    exact = CORRIDOR.with_rewards(CORRIDOR.backup(bonus)).evaluate(chances / chances.sum(1, keepdims=True)).q
    np.testing.assert_allclose(state["unit"] * critic.table(state["q"], state["scaling"], STATES), exact, atol=0.1)
    assert policy.act(range(4)).tolist() == BEST.policy.argmax(1).tolist()


@pytest.mark.parametrize("algo", ["reinforce", "a2c"])
def test_policy_gradients_find_the_best_policy_and_its_exact_values(algo):
    policy = tutee.train(corridor, algo, steps=20_480, settings={"discount": 0.8, "envs": 8, "horizon": 16})
    state, space = policy.run.checkpoint.state["loop"]["learner"], policy.observation_space
    values = Critic().value(state["critic"], space, state["policy"]["scaling"]["observation"], STATES)
    np.testing.assert_allclose(values, BEST.v, atol=0.2)
    assert policy.act(range(4)).tolist() == BEST.policy.argmax(1).tolist()


@pytest.mark.parametrize("algo", ["sac", "dyna", "backprop", "mpc"])
def test_continuous_learners_steer_the_point_and_act_after_loading(algo, tmp_path):
    trained = tutee.train(Drift, algo, steps=800, settings=TINY, out=tmp_path / "run")
    actions = tutee.load(tmp_path / "run").act([[0.7], [-0.7]])
    np.testing.assert_allclose(actions, trained.act([[0.7], [-0.7]]), atol=1e-6)
    assert actions[0, 0] < -0.6 and actions[1, 0] > 0.6


def test_tree_search_finds_the_far_reward_after_loading(tmp_path):
    tutee.train(corridor, "mcts", steps=600, settings=TINY | {"discount": 0.8}, out=tmp_path / "run")
    policy = tutee.load(tmp_path / "run")
    assert policy.act(range(4)).tolist() == BEST.policy.argmax(1).tolist()
    with pytest.raises(tutee.InputError, match="searches before each action"):
        tutee.export(policy, tmp_path / "policy.onnx")


@pytest.mark.parametrize("optimiser", ["cem", "gradient"])
def test_planning_in_a_given_model_needs_no_learning(optimiser, tmp_path):
    settings = {"model": "given", "optimiser": optimiser, "bootstrap": False, "lookahead": 2, "iterations": 20}
    tutee.train(Slider, "mpc", steps=1, settings=settings, out=tmp_path / "run")
    policy = tutee.load(tmp_path / "run", env=Slider)
    np.testing.assert_allclose(policy.act([[-0.5], [0.4], [1.5]]).ravel(), [1, 0.5, -1], atol=0.1)


@pytest.mark.parametrize("env", [Drift, "Slider-v0"])
def test_a_resumed_off_policy_run_equals_an_uninterrupted_one(env, tmp_path):
    tutee.train(env, "sac", steps=230, settings=TINY, out=tmp_path / "run")
    resumed, whole = tutee.resume(tmp_path / "run", 500, env=env), tutee.train(env, "sac", steps=500, settings=TINY)
    assert_same_arrays(resumed.run.checkpoint.policy, whole.run.checkpoint.policy)


class Recall(gym.Env):
    """Shows a cue at its first step, and pays for repeating it at its third."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = self.np_random.integers(2), 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.age += 1
        return np.zeros(1, np.float32), float(self.age == 3 and action == self.cue), self.age == 3, False, {}


@pytest.mark.parametrize("algo", ["ppo", slow("trpo")])
def test_memory_carries_a_cue(algo):
    policy = tutee.train(Recall, algo, steps=15_360, settings={"memory": True, "envs": 16, "horizon": 16})
    assert tutee.evaluate(policy)["mean_return"] == 1


@pytest.mark.parametrize(
    ("env", "algo", "settings", "message"),
    [
        (Drift, "dqn", {}, "use sac, mpc or ppo"),
        (SelfLoop, "mpc", {}, "use dqn, mcts or ppo"),
        (Drift, "dyna", {"model": "given"}, "tutee.JaxEnv"),
    ],
)
def test_a_method_that_does_not_suit_the_task_names_one_that_does(env, algo, settings, message):
    with pytest.raises(tutee.InputError, match=message):
        tutee.train(env, algo, settings=settings)
