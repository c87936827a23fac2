import gymnasium as gym
import numpy as np
import pytest
from probes import assert_same_arrays, cart_pole_expert, demonstrate, drift_expert, mountain_car_expert, slow

import tutee
from tutee.imitation.absorbing import SHORTEST_MEMORY
from tutee.imitation.goals import goal_doubt
from tutee.runs.planning import plan_run

UNAIDED = {"warm_start": 0, "cloning_weight": 0}


@pytest.mark.parametrize("algo", ["gail", "gail-trpo"])
def test_the_discriminator_alone_teaches_survival(algo):
    demos = demonstrate("CartPole-v1", cart_pole_expert, episodes=2, stride=10)
    policy = tutee.imitate(demos, "CartPole-v1", algo, steps=200_000, settings=UNAIDED)
    assert tutee.evaluate(policy)["mean_return"] >= 350  # an aimless policy lasts about 20


@pytest.mark.parametrize("stride", [slow(1), 5])
def test_the_same_defaults_reach_a_goal_and_end_by_themselves(stride):
    policy = tutee.imitate(demonstrate("MountainCar-v0", mountain_car_expert, 4, stride), "MountainCar-v0")
    assert policy.run.checkpoint.progress.ended == "no more progress"
    assert tutee.evaluate(policy)["mean_return"] >= -128  # the script averages −120, and failing scores −200


class Quit(gym.Env):
    """Nothing to see or to gain: action 1 ends the episode. Only the endings tell demonstrators apart."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, action == 1, False, {}


gym.register("Quit-v0", Quit, max_episode_steps=20)


@pytest.mark.parametrize("action", [0, 1])
def test_episode_ends_leak_no_reward(action):
    policy = tutee.imitate(demonstrate("Quit-v0", lambda _: action, 5), "Quit-v0", steps=20_480, settings=UNAIDED)
    assert policy.act(np.zeros(200, int), deterministic=False).mean() == pytest.approx(action, abs=0.15)


def test_the_reward_has_no_part_in_the_result():
    demos, settings = demonstrate("Drift-v0", drift_expert, 4), {"check_every": 2048, "max_steps": 8192}
    runs = [tutee.imitate(demos, "Drift-v0", env_args={"reward_scale": x}, settings=settings) for x in (1.0, np.nan)]
    assert runs[0].steps == runs[1].steps
    assert_same_arrays(*(run.run.checkpoint.policy for run in runs))


def test_a_target_return_stops_the_run():
    demos = demonstrate("CartPole-v1", cart_pole_expert, episodes=1, stride=10)
    policy = tutee.imitate(demos, "CartPole-v1", target_return=400)
    assert policy.run.checkpoint.progress.ended == "the target"
    assert policy.metrics[-1]["check_return"] >= 400


@pytest.mark.slow
def test_hopper_learns_from_its_own_kind_of_data():
    """The whole MuJoCo path: EnvPool to train, Gymnasium to record and to score."""
    teacher = tutee.train("Hopper-v5", steps=60_000)
    demos = tutee.record(teacher, episodes=4)
    score = tutee.evaluate(tutee.imitate(demos, "Hopper-v5", steps=40_000))["mean_return"]
    assert score >= 0.8 * demos.returns.mean() >= 150


def rate_of(arrays, env):
    """The terminations for each step that GAIL takes its demonstrator to have."""
    state = tutee.imitate(arrays, env, steps=2048).run.checkpoint.state["loop"]["learner"]
    return float(state["reward"]["ending_rates"][0]) / (1 - SHORTEST_MEMORY)


@pytest.mark.parametrize("stride", [1, 5])
@pytest.mark.parametrize("flags", ["kept", "lost", "absent"])
@pytest.mark.parametrize("episodes", [1, 4])
def test_the_ending_rate_survives_thinning_and_missing_flags(stride, flags, episodes):
    whole, demos = (demonstrate("MountainCar-v0", mountain_car_expert, episodes, one) for one in (1, stride))
    if flags != "kept":
        demos["timeouts"] = demos.pop("terminals")
    if flags == "lost":
        demos["terminals"] = np.zeros_like(demos["timeouts"])
    trusted = flags == "lost" and stride == 1  # whole episodes that say they were cut short
    assert rate_of(demos, "MountainCar-v0") == pytest.approx(
        0 if trusted else episodes / len(whole["actions"]), rel=0.15
    )


@pytest.mark.parametrize("offsets", [[4], [0, 2, 3, 4]])
def test_thinning_may_lose_the_last_rows_and_most_of_their_flags(offsets):
    whole = demonstrate("Acrobot-v1", lambda seen: 2 * int(seen[5] > 0), len(offsets))
    ends = np.flatnonzero(whole["terminals"])
    kept = [
        np.arange(end - offset, start, -5)[::-1] for start, end, offset in zip([-1, *ends], ends, offsets, strict=False)
    ]
    demos = {name: column[np.concatenate(kept)] for name, column in whole.items()}
    demos["timeouts"][np.cumsum(list(map(len, kept))) - 1] = np.array(offsets) > 0
    assert rate_of(demos, "Acrobot-v1") == pytest.approx(len(offsets) / len(whole["actions"]), rel=0.4)


def test_recordings_that_were_only_cut_do_not_count_as_falls():
    demos = demonstrate("CartPole-v1", cart_pole_expert, 4)
    episode, step = np.divmod(np.arange(2000), 500)
    kept = step < 170 + 60 * episode
    cut = {"obs": demos["observations"][kept], "action": demos["actions"][kept], "episode": episode[kept]}
    assert rate_of(cut, "CartPole-v1") == 0


def test_one_fall_among_thinned_episodes_stays_rare():
    rows = np.arange(183)
    flags = {"terminals": rows == 182, "timeouts": rows % 50 == 49}
    arrays = {"obs": np.zeros((183, 4)), "action": rows % 2, **flags}
    assert rate_of(arrays, "CartPole-v1") == pytest.approx(1 / 1830)


def test_a_done_flag_at_the_time_limit_is_no_termination():
    rows = np.arange(1000)
    assert rate_of({"obs": np.zeros((1000, 4)), "action": rows % 2, "done": rows % 500 == 499}, "CartPole-v1") == 0


@pytest.mark.slow
def test_a_goal_is_reached_from_data_with_no_flags():
    demos = demonstrate("MountainCar-v0", mountain_car_expert, 1)
    policy = tutee.imitate({"obs": demos["observations"], "action": demos["actions"]}, "MountainCar-v0", steps=200_000)
    assert tutee.evaluate(policy)["mean_return"] >= -135


class Seek(gym.Env):
    """A point with momentum, and a goal that is drawn for each episode. It sees place, speed, goal and their offset."""

    observation_space, action_space = gym.spaces.Box(-20, 20, (8,)), gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.goal = self.np_random.uniform(-1, 1, (3, 2)) * [[0.1], [0], [1]]
        return self.seen(), {}

    def step(self, action):
        self.speed = 0.7 * self.speed + 0.05 * action
        self.place = self.place + self.speed
        return self.seen(), -float(np.linalg.norm(self.goal - self.place)), False, False, {}

    def seen(self):
        return np.concatenate([self.place, self.speed, self.goal, self.goal - self.place], dtype=np.float32)


gym.register("Seek-v0", Seek, max_episode_steps=50)


def seeker(observation):
    _, speed, _, offset = observation.reshape(4, 2)
    return np.clip(3 * offset - 6 * speed, -1, 1)


@pytest.mark.slow
def test_a_few_demonstrated_goals_carry_over_to_others():
    demos = demonstrate("Seek-v0", seeker, 4)
    runs = (tutee.imitate(demos, "Seek-v0", steps=200_000, settings={"new_goals": one}) for one in (True, False))
    general, literal = (tutee.evaluate(run, episodes=50)["mean_return"] for run in runs)
    assert general > -4.3 > literal  # the script averages about −3.1, and standing still −39


def test_only_goals_and_what_follows_them_are_doubted():
    few, many = (np.reshape(goal_doubt(tutee.read(demonstrate("Seek-v0", seeker, n))), (4, 2)) for n in (4, 200))
    places, speeds, goals, offsets = few
    assert goals.min() > places.max() > places.min() > 4 * max(*speeds, *offsets)
    assert many.max() < 1.1


@pytest.mark.parametrize("goals", [[3, 3, 3, 3], [0, 1, 0, 1], [5]])
def test_a_goal_that_repeats_is_trusted(goals):
    observations = np.column_stack([np.repeat(goals, 10), np.arange(10 * len(goals))]) + 0.5
    episodes = np.repeat(np.arange(len(goals)), 10)
    assert not goal_doubt(tutee.read({"observations": observations, "actions": observations, "episode": episodes}))


@pytest.mark.parametrize(
    ("spread", "used", "noise"), [(0.05, True, 0.15), (0.5, True, 1), (0, True, 0.05), (0, False, 1)]
)
def test_the_first_noise_suits_the_demonstrator(spread, used, noise):
    rng = np.random.default_rng(0)
    demos = demonstrate("Seek-v0", lambda _: np.clip(0.3 + spread * rng.normal(size=2), -1, 1), 4)
    plan = plan_run("imitate", "gail", demos, "Seek-v0", {"settings": {"log_std": -2, "use_actions": used}})[0]
    drawn = tutee.Policy(plan).act(np.zeros((2000, 8)), deterministic=False)
    assert drawn.std(0) == pytest.approx(noise * np.exp(-2), rel=0.15)
