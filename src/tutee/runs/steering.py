"""`steer`: a person's weights from what they show, pick and say."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from tutee.core import trees
from tutee.core.errors import InputError, listing
from tutee.core.settings import Few, Whole, checked
from tutee.core.weights import Weights, matched_order
from tutee.envs.objectives import SIGNALS
from tutee.envs.prompted import learned_scales
from tutee.envs.source import EnvLike
from tutee.envs.task import Task
from tutee.language.reading import Reader
from tutee.logs.log import logged_scales
from tutee.nets.actor import Actor
from tutee.preferences.evidence import Pick
from tutee.preferences.options import Option, draw_options
from tutee.preferences.posterior import Preference
from tutee.preferences.questions import Question, Questions
from tutee.runs.policy import Policy, RunLike, as_policy

Ask = Callable[[dict[str, Any]], str]
REPLIES = (*get_args(Pick), "undo", "stop")


def steer(
    run: RunLike,
    weights: Weights | None = None,
    *,
    say: str | Sequence[str] | None = None,
    demos: Any = None,
    ask: Ask | None = None,
    save: str | None = None,
    reader: Reader | None = None,
    questions: int = 12,
    group: int = 1,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Policy:
    """`Policy.steer`, then up to `questions` comparisons put to `ask`; the result is kept under the name `save`.

    `ask` takes a question, and gives "a", "b", "cannot tell", "undo" or "stop".
    """
    policy = as_policy(run)
    questions, group = checked("questions", questions, Few), checked("group", group, Few)
    if weights is None and say is None and demos is None and ask is None and not policy.preference.evidence:
        raise InputError("There is nothing to steer by. Give --say, --demos, --ask or --weights.")
    if save is not None:
        policy.shelf().path(save)  # a bad name must not cost anyone their answers
    policy = policy.steer(weights, say=say, demos=demos, reader=reader)
    if ask:
        interview = Interview(policy, policy.task(env, env_args), checked("seed", seed, Whole))
        policy = policy.preferring(interview.conduct(policy.preference, ask, questions, group))
    if save is not None:
        if not policy.preference.evidence:
            raise InputError(f"Nothing was learned about the weights, so nothing was saved as {save!r}.")
        policy.shelf().save(save, policy.preference)
    return policy


def objective_scales(policy: Policy, task: Task) -> np.ndarray:
    """The units in which the policy was trained, in the order of its objectives."""
    if (data := policy.run.dataset()) is not None:
        return logged_scales(data)
    if task.objective_scales is not None:
        return np.take(task.objective_scales, matched_order(task.objectives, policy.objectives))
    return learned_scales(trees.named(policy.run.checkpoint.state)["loop/collector/env/sums"])


class Interview:
    """Real episodes of one policy, and the questions that can be made of them."""

    def __init__(self, policy: Policy, task: Task, seed: int) -> None:
        self.policy, self.task, self.scales = policy, task.for_testing(), objective_scales(policy, task)
        options = draw_options(self.task, self._actor, len(policy.objectives), seed)
        self.questions = Questions(options, np.array([self.values(option) for option in options]), seed)

    def values(self, option: Option) -> np.ndarray:
        """Scaled returns, and the task's own reward."""
        facts = describe(self.policy, self.task, option)
        return np.append(np.divide(list(facts["objectives"].values()), self.scales), facts["task_reward"])

    def show(self, question: Question) -> dict[str, Any]:
        sides = {"a": question.a, "b": question.b}
        return {name: [describe(self.policy, self.task, one) for one in side] for name, side in sides.items()}

    def conduct(self, preference: Preference, ask: Ask, count: int, group: int) -> Preference:
        known = len(preference.evidence)
        while (done := len(preference.evidence) - known) < count:
            if (question := self.questions.next(preference, group)) is None:
                logging.getLogger("tutee").warning("This policy's episodes leave no new question to ask.")
                break
            reply = ask(self.show(question) | {"number": done + 1, "of": count} | preference.summary())
            if (reply := str(reply).strip().lower()) not in REPLIES:
                raise InputError(f"ask gave {reply!r}. It must give one of: {listing(REPLIES)}.")
            if reply == "stop":
                break
            if reply != "undo":
                preference = preference.after(question.answered(reply))  # type: ignore[arg-type]
            elif done:
                preference = preference.undone()
        return preference

    def _actor(self, weights: np.ndarray) -> Actor:
        actor = self.policy.actor()
        actor.weights = weights
        return actor


def describe(policy: Policy, task: Task, option: Option) -> dict[str, Any]:
    """An episode as a person is told of it, with what it takes to play it again."""
    returns = option.returns[matched_order(task.objectives, policy.objectives)].tolist()
    signals = dict(zip(SIGNALS, option.returns[len(returns) :].tolist(), strict=True))
    return {
        "objectives": dict(zip(policy.objectives, returns, strict=True)),
        "steps": len(option.actions),
        "seed": option.start,
        "actions": option.actions,
    } | {name: value for name, value in signals.items() if np.isfinite(value)}
