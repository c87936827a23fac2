import io
import shutil

import gymnasium as gym
import numpy as np
import pytest
from probes import Drift, demonstrate, drift_expert

import tutee
from tutee.imitation.apprenticeship import along_the_gap, largest_gap

# With no cloning, so that the learned reward does all the work.
UNAIDED = {"warm_start": 0, "cloning_weight": 0}
SMALL = {"envs": 16, "horizon": 16, "minibatch": 64}


@pytest.fixture(scope="module")
def demos():
    return demonstrate("Drift-v0", drift_expert, 8)


@pytest.fixture(scope="module")
def airl_run(demos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "airl"
    tutee.imitate(demos, "probes:Drift-v0", "airl", steps=12_800, settings=SMALL, out=folder)
    return folder


def assert_centres(policy):
    assert policy.act([0.6])[0] < -0.4 and policy.act([-0.6])[0] > 0.4


def test_the_linear_rewards_take_the_weights_with_the_largest_lead():
    np.testing.assert_allclose(along_the_gap(np.array([3.0, -4.0])), [0.6, -0.8], atol=1e-6)
    np.testing.assert_array_equal(largest_gap(np.array([3.0, -4.0])), [0, -1])


@pytest.mark.parametrize("algo", ["fem", "gtal"])
def test_a_linear_reward_matches_the_mean_state(algo):
    shown = demonstrate("Drift-v0", lambda seen: drift_expert(seen - 1.5), 8)  # an idle policy's mean is 0
    policy = tutee.imitate(shown, Drift, algo, steps=38_400, settings=SMALL | UNAIDED)
    assert tutee.record(policy, episodes=100, sample=True).observations.mean() == pytest.approx(
        shown["observations"].mean(), abs=0.5
    )


def test_dac_learns_from_its_reward_alone(demos):
    settings = UNAIDED | {"first_update": 200, "warm_up": 100, "critic_hidden": [32], "minibatch": 64}
    assert_centres(tutee.imitate(demos, Drift, "dac", steps=3000, settings=settings))


def test_observations_alone_are_enough_with_a_simulator(demos):
    watched = {name: column for name, column in demos.items() if name != "actions"}
    assert_centres(tutee.imitate(watched, Drift, steps=7680, settings=SMALL))
    with pytest.raises(tutee.InputError, match="action"):
        tutee.imitate(watched)


def test_airls_reward_peaks_where_the_demonstrator_goes_and_survives_saving(airl_run, tmp_path):
    reward = tutee.load_reward(airl_run)
    left, middle, right = reward([[-0.8], [0.0], [0.8]])
    assert middle > max(left, right) + 0.3
    reward.save(tmp_path / "reward.safetensors")
    wrapped = tutee.load_reward(tmp_path / "reward.safetensors").wrap(Drift())
    seen, _ = wrapped.reset(seed=0)
    following, paid, *_, info = wrapped.step(np.float32([1]))
    assert paid == pytest.approx(reward(seen)) and info["original_reward"] == -abs(following[0])


def test_airls_reward_trains_a_policy_for_other_dynamics(airl_run, tmp_path):
    def reversed_and_unpaid():
        return gym.wrappers.TransformAction(Drift(reward_scale=0), np.negative, Drift.action_space)

    source = shutil.copytree(airl_run, tmp_path / "airl")
    tutee.train(reversed_and_unpaid, reward=source, steps=2560, settings=SMALL, out=tmp_path / "run")
    shutil.rmtree(source)
    policy = tutee.resume(tmp_path / "run", 7680, env=reversed_and_unpaid)
    assert policy.act([0.6])[0] > 0.4 and policy.act([-0.6])[0] < -0.4


def test_a_run_without_a_reward_says_so(car_run):
    with pytest.raises(tutee.InputError, match="--algo airl"):
        tutee.load_reward(car_run)


ONE_ROW = {"observations": np.zeros((1, 1)), "actions": np.zeros((1, 1))}


def test_dagger_clones_the_labels_and_keeps_them_apart_from_what_was_done(tmp_path):
    options = {"expert": "probes:drift_expert", "settings": {"expert_steps": 0}}
    policy = tutee.imitate(ONE_ROW, "probes:Drift-v0", steps=1024, out=tmp_path / "run", **options)
    assert_centres(policy)
    seen, labels, executed = np.loadtxt(tmp_path / "run" / "labels.csv", delimiter=",", skiprows=1).T
    np.testing.assert_allclose(labels, drift_expert(seen), atol=1e-6)
    assert len(seen) == 1024 and np.abs(labels - executed).max() > 0.5
    assert tutee.resume(tmp_path / "run", 1280).steps == 1280
    assert_centres(tutee.imitate(ONE_ROW, Drift, expert=tmp_path / "run", steps=1024))


def test_the_expert_hands_over_to_the_policy_across_a_resume(tmp_path):
    options = {"expert": "probes:drift_expert", "settings": {"expert_steps": 1024}}
    tutee.imitate(ONE_ROW, "probes:Drift-v0", steps=512, out=tmp_path / "run", **options)
    tutee.resume(tmp_path / "run", 1280)
    _, labels, executed = np.loadtxt(tmp_path / "run" / "labels.csv", delimiter=",", skiprows=1).T
    shares = [(labels == executed)[rows][np.abs(labels[rows]) < 1].mean() for rows in np.arange(1280).reshape(5, -1)]
    assert shares == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.1)


def test_a_persons_labels_are_saved_as_they_come_and_never_asked_for_again(tmp_path, monkeypatch, capsys):
    def labels():
        return np.loadtxt(tmp_path / "run" / "labels.csv", delimiter=",", skiprows=1)[:, 1].tolist()

    monkeypatch.setattr("sys.stdin", io.StringIO("0,5\nleft\n7\n-1\nq\n"))
    tutee.imitate(ONE_ROW, "probes:Drift-v0", expert="human", out=tmp_path / "run")
    assert labels() == [0.5, -1] and capsys.readouterr().err.count("That is not an action.") == 2
    monkeypatch.setattr("sys.stdin", io.StringIO("0.25\n"))
    tutee.resume(tmp_path / "run")
    assert labels() == [0.5, -1, 0.25]


@pytest.mark.parametrize(
    ("expert", "message"),
    [(None, "needs --expert"), ("probes:absent", "Could not find"), (lambda _: [1, 2], "Expected 1 number")],
)
def test_a_bad_expert_is_named(expert, message):
    with pytest.raises(tutee.InputError, match=message):
        tutee.imitate(ONE_ROW, Drift, "dagger", expert=expert, steps=10)
