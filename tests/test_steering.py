import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from probes import Buffet
from scipy import stats

import tutee
from tutee.preferences.evidence import Answer, People, Setting, Words
from tutee.preferences.posterior import Preference
from tutee.preferences.questions import information_gain

DISHES = ("soup", "cake", "salad")


def cosine(policy, weights):
    found = np.array(list(policy.weights.values()))
    return found @ weights / np.linalg.norm(found) / np.linalg.norm(weights)


def person(weights, wrong=()):
    def ask(question):
        a, b = (sum(np.dot(list(one["objectives"].values()), weights) for one in question[side]) for side in "ab")
        return "a" if (a > b) != (question["number"] in wrong) else "b"

    return ask


def test_the_posterior_matches_the_conjugate_answer():
    """Words are Dirichlet pseudo-counts, and the prior is an even mixture of two Dirichlets."""
    found = Preference(DISHES, (Words("soup", (1, 0, 0), (0, 0, 0)),)).summary()
    odds = np.array([stats.beta(alpha, 2 * alpha).moment(4) for alpha in (0.4, 1)])
    parts, odds = [stats.beta(alpha + 4, 2 * alpha) for alpha in (0.4, 1)], odds / odds.sum()
    assert found["weights"]["soup"] == pytest.approx(odds @ [part.mean() for part in parts], abs=0.005)
    assert odds @ [part.cdf(found["intervals"]["soup"]) for part in parts] == pytest.approx([0.05, 0.95], abs=0.015)


def test_objectives_that_always_move_together_are_reported_as_inseparable():
    answers = [Answer((1, 1, -ratio), 0, "a") for ratio in (1, 2, 3, 4, 5)]
    assert Preference(DISHES, tuple(answers)).summary()["inseparable"] == [["soup", "cake"]]
    told_apart = Preference(DISHES, (*answers, *[Answer((1, -1, 0), 0, "a")] * 3))
    assert ["soup", "cake"] not in told_apart.summary()["inseparable"]


def test_not_being_able_to_tell_suggests_a_tie():
    low, high = Preference(("a", "b"), (Answer((1, -3), 0, "cannot tell"),) * 4).summary()["intervals"]["a"]
    assert 0.65 < low < 0.75 < high < 0.85


def test_information_gain_is_one_bit_for_an_even_split_and_none_for_twins():
    people = People(np.eye(2), np.full(2, 12.0), np.zeros(2))
    assert information_gain(people, np.array([[1, -1], [0, 0], [1, 1]]), np.zeros(3)) == pytest.approx(
        [np.log(2), 0, 0], abs=1e-3
    )


def test_a_setting_replaces_earlier_evidence_until_it_is_undone():
    said = Preference(DISHES, (Words("soup", (1, 0, 0), (0, 0, 0)),))
    assert said.after(Setting((0, 0.5, 0.5))).weights.tolist() == [0, 0.5, 0.5]
    assert said.after(Setting()).weights == pytest.approx([1 / 3] * 3)
    assert said.after(Setting()).undone().weights.tolist() == said.weights.tolist()


@pytest.mark.parametrize("group", [1, 2])
def test_comparisons_find_the_weights_despite_a_wrong_answer(buffet, group):
    true = np.array([0.1, 0.3, 0.6])
    assert cosine(tutee.steer(buffet, ask=person(true, wrong={2}), group=group, questions=16), true) > 0.97


def test_the_options_of_a_question_start_alike_and_are_real(buffet):
    seen = []
    tutee.steer(buffet, ask=lambda question: seen.append(question) or "stop", group=2)
    for a, b in zip(seen[0]["a"], seen[0]["b"], strict=True):
        assert a["seed"] == b["seed"]
        (env := Buffet()).reset(seed=a["seed"])
        paid = sum(env.step(int(action))[1] for (action,) in a["actions"])
        assert paid == pytest.approx(list(a["objectives"].values()))


def test_demonstrations_find_the_weights_despite_slips_and_without_rewards(buffet):
    true, rng = np.array([0.55, 0.15, 0.3]), np.random.default_rng(0)
    shown = tutee.record(buffet, episodes=20, weights=true)
    actions = np.where(rng.random(len(shown)) < 0.1, rng.integers(3, size=len(shown)), shown.actions[:, 0]).astype(int)
    steered = buffet.steer(
        demos={"observations": shown.observations, "actions": actions, "terminals": shown.terminated}
    )
    assert cosine(steered, true) > 0.98
    low, high = steered.preference.summary()["intervals"]["soup"]
    assert low - 0.02 < 0.55 < high + 0.02 and high - low < 0.3


def test_evidence_of_each_kind_combines(buffet):
    def reader(text, objectives):
        return np.array([0.0, 0, 1]), np.zeros(3)

    shown = buffet.steer(demos=tutee.record(buffet, episodes=1, weights=[0.4, 0.2, 0.4]))
    told = shown.steer(say="greens", reader=reader)
    asked = tutee.steer(told, ask=person([0.4, 0.2, 0.4]), questions=3)
    assert told.weights["salad"] > shown.weights["salad"]
    assert [line.split()[0] for line in asked.preference.summary()["evidence"]] == ["Showed", "Said", *["Picked"] * 3]


def test_the_terminal_asks_undoes_and_saves(buffet, command, tmp_path):
    shutil.copytree(buffet.run.folder, tmp_path / "run")
    done = command("steer", "run", "--ask", "--save", "Mine", "--json", input="what\nA\nb\nu\n?\n")
    result = json.loads(done.stdout)
    assert result["evidence"] == ["Picked A", "Could not tell"] and "Question 3 of 12" in done.stderr
    assert tutee.evaluate(tmp_path / "run", weights="mine", episodes=2)["weights"] == result["weights"]
    assert sum(result["weights"].values()) == pytest.approx(1)


def test_saving_again_keeps_the_earlier_preference_and_a_copy_takes_both(buffet, tmp_path):
    tutee.load(buffet.run.folder).save(tmp_path / "run")
    for weights in ("soup=1", "cake=1"):
        tutee.steer(tmp_path / "run", weights, save="lunch")
    tutee.load(tmp_path / "run").save(tmp_path / "copy")
    copy = tutee.load(tmp_path / "copy")
    assert copy.steer("lunch").weights["cake"] == copy.steer("lunch-1").weights["soup"] == 1


def test_a_stored_preference_opens_whole(buffet, tmp_path):
    tutee.load(buffet.run.folder).save(tmp_path / "run")
    stored = Path(__file__).parent / "fixtures" / "format-1" / "preferences"
    shutil.copytree(stored, tmp_path / "run" / "preferences", dirs_exist_ok=True)
    opened = tutee.load(tmp_path / "run").steer("supper")
    assert opened.weights == json.loads((stored / "supper.json").read_text())["weights"]
    assert len(opened.preference.evidence) == 5
    assert opened.preference.undone().after(opened.preference.evidence[-1]).weights == pytest.approx(
        opened.preference.weights, abs=0.02
    )


def test_bad_requests_are_refused_before_any_question(buffet):
    for options, message in [
        ({}, "nothing to steer by"),
        ({"ask": pytest.fail, "save": "../out"}, "cannot be a name"),
        ({"weights": "dinner"}, "No preference is saved"),
        ({"say": " "}, "1 to 400 characters"),
        ({"ask": lambda _: "left"}, "must give one of"),
        ({"demos": {"observations": np.zeros((4, 7)), "actions": np.zeros(4, int)}}, "7"),
    ]:
        with pytest.raises(tutee.InputError, match=message):
            tutee.steer(buffet, **options)
