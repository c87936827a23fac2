import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from probes import demonstrate, random_log, random_mdp
from scipy import optimize, sparse
from scipy.special import entr, rel_entr, softmax

import tutee
from tutee import tabular
from tutee.tabular import MDP, POMDP, QMDP, Chain, TabularEnv

MDPS = st.builds(random_mdp, st.integers(0, 999), st.integers(2, 9), st.integers(1, 4), st.booleans(), st.booleans())


def some_policy(mdp, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(mdp.actions), mdp.states)


def flow(mdp, discount):
    """An occupancy solves flow · ρ = start."""
    return np.kron(np.eye(mdp.states), np.ones(mdp.actions)) - discount * mdp.transitions.T


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_chains_that_mix_cycle_and_split(form):
    mixing = Chain(form([[0.9, 0.1], [0.3, 0.7]]))
    assert mixing.stationary() == pytest.approx([0.75, 0.25]) == mixing.propagate(1, 200)
    assert (mixing.irreducible, mixing.period) == (True, 1)
    cycle = Chain(form(np.roll(np.eye(3), 1, 1)))
    assert cycle.stationary() == pytest.approx([1 / 3] * 3) and cycle.period == 3
    split = Chain(form([[0.5, 0.1, 0.4, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]))
    assert [own.tolist() for own in split.recurrent_classes] == [[1], [2, 3]]
    assert split.stationary(0) == pytest.approx([0, 0.2, 0.4, 0.4])
    assert (split.irreducible, split.period) == (False, 2)
    with pytest.raises(tutee.InputError, match="reducible: it has 2"):
        split.stationary()


@given(MDPS)
def test_solvers_agree_with_each_other_and_a_linear_program(mdp):
    swept, improved = tabular.value_iteration(mdp), tabular.policy_iteration(mdp)
    program = optimize.linprog(-mdp.rewards.ravel(), A_eq=flow(mdp, mdp.discount), b_eq=mdp.start)
    for found in (swept.v, tabular.value_iteration(mdp, 300).v[0], tabular.soft_value_iteration(mdp, 1e-9).v):
        assert found == pytest.approx(improved.v, abs=1e-6)
    assert mdp.objective(swept.policy) == pytest.approx(-program.fun, abs=1e-6)


@given(MDPS)
def test_the_best_average_reward_is_the_limit_of_discounting(mdp):
    found = tabular.average_reward_iteration(mdp)
    restarting = mdp.transitions + np.outer(mdp.ends, mdp.start)
    limit = 1e-6 * tabular.policy_iteration(MDP(restarting, mdp.rewards, discount=1 - 1e-6)).v
    assert found.gain == pytest.approx(limit, abs=2e-3)
    assert mdp.average_reward(found.policy) == pytest.approx(mdp.start @ found.gain)


@given(MDPS)
def test_identities_of_a_policy(mdp):
    policy = some_policy(mdp)
    occupancy, values = mdp.occupancy(policy), mdp.evaluate(policy)
    assert tabular.policy_from_occupancy(occupancy) == pytest.approx(policy)
    assert mdp.occupancy(policy, 300) == pytest.approx(occupancy)
    assert mdp.start @ values.v == pytest.approx(mdp.objective(policy))
    assert mdp.start @ mdp.evaluate(policy, 4).v[0] == pytest.approx(mdp.objective(policy, 4))
    assert (policy * values.advantage).sum(1) == pytest.approx(0, abs=1e-9)
    slopes = optimize.approx_fprime(np.log(policy).ravel(), lambda x: mdp.objective(softmax(x.reshape(mdp.shape), 1)))
    assert mdp.policy_gradient(np.log(policy)).ravel() == pytest.approx(slopes, abs=1e-4)


@given(MDPS, st.sampled_from([None, 5]))
def test_soft_values_are_return_plus_causal_entropy(mdp, horizon):
    policy, v, _ = tabular.soft_value_iteration(mdp, 0.5, horizon)

    def worth(policy):
        return mdp.objective(policy, horizon) + 0.5 * mdp.causal_entropy(policy, horizon)

    assert worth(policy) == pytest.approx(mdp.start @ (v[0] if horizon else v))
    assert worth(policy) >= worth(0.9 * policy + 0.1 * some_policy(mdp)) - 1e-9


@pytest.mark.parametrize("is_sparse", [False, True])
def test_monte_carlo_agrees(is_sparse):
    mdp, rng = random_mdp(3, 4, 2, is_sparse, True), np.random.default_rng(0)
    policy = some_policy(mdp)
    check_env(TabularEnv(mdp), skip_render_check=True)
    log = demonstrate(TabularEnv(mdp, 6), lambda state: int(rng.random() < policy[state, 1]), 3000)
    assert tabular.observed_occupancy(mdp, log) == pytest.approx(mdp.occupancy(policy, 6), abs=0.04)
    assert tabular.from_counts(log, mdp.discount).evaluate(policy).v == pytest.approx(mdp.evaluate(policy).v, abs=0.15)


@settings(max_examples=10)
@given(MDPS, st.sampled_from([None, 6]), st.booleans())
def test_rl_after_irl_recovers_the_occupancy(mdp, horizon, deterministic):
    policy = tabular.policy_iteration(mdp).policy if deterministic and not horizon else some_policy(mdp)
    expert = mdp.occupancy(policy, horizon)
    rewards = tabular.max_causal_entropy_irl(mdp, expert, horizon=horizon).rewards
    again = tabular.soft_value_iteration(mdp.with_rewards(rewards), horizon=horizon).policy
    assert mdp.occupancy(again, horizon) == pytest.approx(expert, abs=1e-4)


def test_irl_finds_the_weights_of_features():
    mdp, features = random_mdp(0, 8, 3), np.random.default_rng(0).normal(size=(8, 3, 2))
    expert = mdp.occupancy(tabular.soft_value_iteration(mdp.with_rewards(features @ [1, -2])).policy)
    assert tabular.max_causal_entropy_irl(mdp, expert, features).weights == pytest.approx([1, -2], abs=1e-4)


@pytest.mark.parametrize("regulariser", ["linear", "jensen-shannon"])
def test_each_regulariser_solves_its_primal_problem(regulariser):
    mdp, features = random_mdp(1, 4, 2), np.random.default_rng(0).normal(size=(4, 2, 3))
    expert = random_mdp(2, 4, 2).occupancy(some_policy(mdp))  # of other dynamics, so it cannot be matched

    def cost(flat):
        own = np.maximum(flat, 1e-12).reshape(mdp.shape)
        gap = np.linalg.norm(np.tensordot(own - expert, features, 2))
        divergence = (rel_entr(own, own + expert) + rel_entr(expert, own + expert)).sum()
        return (gap if regulariser == "linear" else divergence) - 0.3 * (entr(own).sum() - entr(own.sum(1)).sum())

    flows = optimize.LinearConstraint(flow(mdp, mdp.discount), mdp.start, mdp.start)
    first = mdp.occupancy(some_policy(mdp)).ravel()
    primal = optimize.minimize(cost, first, constraints=flows, bounds=[(0, None)] * 8, tol=1e-12)
    found = tabular.match_occupancy(mdp, expert, regulariser, features if regulariser == "linear" else None, 0.3)
    assert found.occupancy.ravel() == pytest.approx(primal.x, abs=2e-3)


def test_the_constant_regulariser_gives_the_expert():
    mdp = random_mdp(1, 5, 3)
    assert tabular.match_occupancy(mdp, mdp.occupancy(some_policy(mdp))).policy == pytest.approx(some_policy(mdp))


def test_the_tiger_is_heard_twice_before_a_door_is_opened():
    mdp = MDP(np.stack([np.eye(2), *np.full((2, 2, 2), 0.5)], 1), [[-1, -100, 10], [-1, 10, -100]], discount=0.95)
    tiger = POMDP(mdp, [[[0.85, 0.15], [0.15, 0.85]], *np.full((2, 2, 2), 0.5)])
    assert tiger.update([0.85, 0.15], 0, 0)[0] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    agent, first = QMDP(tiger), TabularEnv(tiger).reset(seed=0)[0]
    assert [agent.act(heard) for heard in (first, 0, 1, 1, 1, 0)] == [0, 0, 0, 0, 1, 0]


def test_toy_text_tasks_have_their_known_values():
    cliff = tabular.from_gymnasium("CliffWalking-v1", discount=1)
    assert cliff.start @ tabular.value_iteration(cliff, 50).v[0] == -13
    lake = tabular.from_gymnasium(gym.make("FrozenLake-v1"))
    assert tabular.policy_iteration(lake).v[0] == pytest.approx(0.542, abs=1e-3)
    counted = tabular.from_counts(random_log("FrozenLake-v1", 300, is_slippery=False, desc=["SF", "HG"]), 0.5)
    assert tabular.value_iteration(counted).v[0] == pytest.approx(0.5)


def test_large_sparse_problems_that_mix_fast_and_slowly():
    mdp = random_mdp(0, 5000, 3, True)
    assert tabular.value_iteration(mdp).v == pytest.approx(tabular.policy_iteration(mdp).v, abs=1e-7)
    ring = sparse.csr_array((np.ones(5000), (range(5000), np.roll(range(5000), 1))))
    assert Chain(ring).stationary() == pytest.approx(1 / 5000) and Chain(ring).period == 5000
    assert MDP(ring, np.eye(1, 5000)[0], discount=0.999).evaluate([0] * 5000).v[0] == pytest.approx(
        1 / (1 - 0.999**5000)
    )


def test_bad_tables_are_refused_with_their_cause():
    mdp = random_mdp(0, 3, 2)
    for attempt, message in [
        (lambda: Chain([[0.5, 0.4], [0, 1]]), r"transitions\[0\] sums to 0.9"),
        (lambda: Chain([[1.5, -0.5], [0, 1]]), "negative"),
        (lambda: MDP(np.full((2, 3, 3), 1 / 3), np.zeros((3, 2))), r"\[state, action, next state\]"),
        (lambda: mdp.with_rewards([1, 2, np.nan]), "NaN"),
        (lambda: mdp.evaluate([0, 1, 2]), "below 2"),
        (lambda: tabular.value_iteration(MDP(np.ones((1, 1, 1)), [1], discount=1)), "horizon"),
        (lambda: POMDP(MDP(np.eye(2)[:, None], [0, 0]), np.eye(2)).update(0, 0, 1), "impossible"),
        (lambda: tabular.from_gymnasium("CartPole-v1"), "from_counts"),
    ]:
        with pytest.raises(tutee.InputError, match=message):
            attempt()


@pytest.mark.parametrize("horizon", [None, 20])
def test_irl_follows_a_sample_that_no_policy_could_give(horizon):
    lever = tabular.MDP([[[1.0], [1.0]]], [[0, 1]], discount=0.9)
    policy = tabular.max_causal_entropy_irl(lever, [[1.5, 6.0]], horizon=horizon).policy
    np.testing.assert_allclose(policy[..., 1], 0.8, atol=1e-3)


def test_partial_transport_does_not_depend_on_the_size_of_q():
    for size in (1e-9, 1e21):
        assert tabular.partial_transport([[size, 3 * size, 2 * size]], [[1, 1, 1]], 3).policy.tolist() == [[0, 1, 0]]
