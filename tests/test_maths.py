import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tutee.core.spaces import Box, Choice, Group
from tutee.core.types import Batch
from tutee.imitation.absorbing import absorbing_reward
from tutee.imitation.discriminator import classifier_loss
from tutee.maths.conjugate import natural_step
from tutee.maths.distance import energy_distance
from tutee.maths.intervals import mean_interval
from tutee.maths.moments import blend, column_moments
from tutee.maths.returns import advantages
from tutee.nets.distribution import Distribution, head_size
from tutee.nets.features import scaling_from_rows
from tutee.nets.layers import convolve
from tutee.rl.ppo import clipped_loss

seeds = st.integers(0, 2**16)


@given(seeds)
def test_advantages_equal_their_defining_sum(seed):
    rng = np.random.default_rng(seed)
    reward, value, following = rng.normal(size=(3, 8, 1))
    terminated, truncated = rng.random((2, 8, 1)) < 0.2
    errors = reward + 0.9 * following * ~terminated - value
    expected = np.zeros((8, 1))
    for start in range(8):
        for later in range(start, 8):
            expected[start] += (0.9 * 0.8) ** (later - start) * errors[later]
            if terminated[later] or truncated[later]:
                break
    batch = Batch(None, None, None, reward, terminated, truncated, np.ones((8, 1), bool))
    np.testing.assert_allclose(advantages(batch, value, following, 0.9, 0.8), expected, atol=1e-5)


def test_invalid_rows_add_nothing_to_advantages():
    never, valid = np.zeros((2, 1), bool), np.array([[True], [False]])
    batch = Batch(None, None, None, np.array([[1.0], [np.nan]]), never, never, valid)
    assert advantages(batch, np.zeros((2, 1)), np.zeros((2, 1)), 0.9, 1.0).ravel().tolist() == [1, 0]


def test_deviation_is_exact_far_from_zero():
    assert column_moments(np.float32([[10000], [10001], [10002]]))[1] == pytest.approx(0.8165, abs=1e-4)


@pytest.mark.parametrize("shape", [(1,), (8, 8, 1)])
def test_deviation_of_bytes_does_not_overflow(shape):
    rows = np.uint8([0, 255] * 50)[:, None].repeat(np.prod(shape), 1)
    np.testing.assert_allclose(scaling_from_rows(Box(shape, dtype="uint8"), rows)["scale"], 127.5)


@given(seeds)
def test_blended_moments_are_those_of_the_joined_sample(seed):
    sample = np.random.default_rng(seed).normal(3, 2, 40)
    old, new = sample[:30], sample[30:]
    assert blend((old.mean(), old.var()), (new.mean(), new.var()), 0.25) == pytest.approx((sample.mean(), sample.var()))


def test_natural_step_solves_the_trust_region_problem():
    fisher, gradient = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([1.0, -2.0])
    direction = np.linalg.solve(fisher, gradient)
    step = natural_step(lambda x: fisher @ x, jnp.array(gradient), 0.01, 10)
    np.testing.assert_allclose(step, -direction * np.sqrt(0.02 / (direction @ fisher @ direction)), rtol=1e-4)


def test_clipping_removes_only_the_gains_beyond_the_range():
    ratio, advantage = jnp.array([2.0, 2.0, 0.5, 0.5]), jnp.array([1.0, -1.0, 1.0, -1.0])
    assert clipped_loss(ratio, advantage, 0.2) == pytest.approx(-(1.2 - 2 + 0.5 - 0.8) / 4)


def test_classifier_loss_is_least_at_the_log_density_ratio():
    def loss(logit):  # two states; the expert is in the first three times as often as the agent
        return classifier_loss(jnp.array([logit] * 3 + [-logit]), jnp.array([logit] + [-logit] * 3))

    logits = np.linspace(0, 2, 41)
    assert logits[np.argmin([loss(logit) for logit in logits])] == pytest.approx(np.log(3), abs=0.03)


def test_absorbing_state_pays_by_who_enters_it_more():
    assert absorbing_reward(0.0, 0.01) == absorbing_reward(0.0, 0.0) == 0
    assert absorbing_reward(0.01, 0.01) == pytest.approx(np.log(2))
    assert absorbing_reward(0.01, 0.0) > np.log(2)


def test_energy_distance_and_interval_match_scipy():
    first, second = np.random.default_rng(0).normal([[0], [1]], size=(2, 50))
    assert energy_distance(first[:, None], second[:, None]) == pytest.approx(stats.energy_distance(first, second))
    assert mean_interval(first) == pytest.approx(tuple(stats.ttest_1samp(first, 0).confidence_interval()))


@pytest.mark.parametrize(("size", "stride"), [(2, 2), (3, 2)])
def test_convolution_equals_a_sliding_window(size, stride):
    rng = np.random.default_rng(0)
    images, kernel = rng.normal(size=(2, 9, 8, 3)), rng.normal(size=(size, size, 3, 5))
    windows = np.lib.stride_tricks.sliding_window_view(images, (size, size), axis=(1, 2))[:, ::stride, ::stride]
    result = convolve({"kernel": kernel.reshape(-1, 5), "bias": 0}, images, size, stride)
    np.testing.assert_allclose(result, np.einsum("nhwcij,ijco->nhwo", windows, kernel))


MIXED = Group("tuple", ("0", "1"), (Choice((-1, 4, 7)), Box((2,))))


def distribution(seed, modes, count=1):
    rng = np.random.default_rng(seed)
    head = rng.normal(size=(1, head_size(MIXED, modes))).repeat(count, 0)
    scaling = {"mean": np.zeros(3), "scale": np.ones(3)}
    return Distribution.from_head(MIXED, scaling, head, rng.normal(-0.5, 0.2, (modes, 2)))


@pytest.mark.parametrize("modes", [1, 3])
def test_log_probability_matches_scipy(modes):
    one = distribution(0, modes)
    shares = np.exp(one.mode_logits[0]) / np.exp(one.mode_logits[0]).sum() if modes > 1 else 1
    density = (shares * stats.norm.pdf([0.3, -0.2], one.means[0], np.exp(one.log_std)).prod(1)).sum()
    chance = np.exp(one.logits[0][0, 1]) / np.exp(one.logits[0][0]).sum()
    assert one.log_prob(np.array([[4, 0.3, -0.2]]))[0] == pytest.approx(np.log(density * chance), rel=1e-4)


def test_entropy_and_kl_match_monte_carlo():
    first, second = distribution(0, 1, 100_000), distribution(1, 1, 100_000)
    actions = first.sample(np.random.default_rng(0))
    assert first.entropy()[0] == pytest.approx(-first.log_prob(actions).mean().item(), rel=0.02)
    assert first.kl(second)[0] == pytest.approx(
        (first.log_prob(actions) - second.log_prob(actions)).mean().item(), rel=0.02
    )
