"""What the page can ask for. Every answer is on disk before the reply is sent."""

from functools import cached_property
from typing import Any

from tutee.core.errors import InputError
from tutee.core.seeds import derived
from tutee.core.settings import Whole
from tutee.envs.task import Task
from tutee.language.reading import Reader
from tutee.preferences import store
from tutee.preferences.evidence import Evidence, Pick, Setting
from tutee.preferences.options import Option, play_from
from tutee.preferences.posterior import Preference
from tutee.preferences.questions import Question
from tutee.preferences.words import heard
from tutee.runs.policy import Policy
from tutee.runs.steering import Interview, describe
from tutee.web.stage import Take, clip, controls

UNSAVED = ".page.json"
Reply = dict[str, Any]


class Desk:
    """Each public method is one request, and its parameters are that request's JSON fields."""

    def __init__(self, policy: Policy, task: Task, reader: Reader | None, seed: int) -> None:
        self._policy, self._task, self._reader, self._seed = policy, task.for_testing(), reader, seed
        self._shelf, self._controls = policy.shelf(), controls(task)
        self._take: Take | None = None

    def state(self) -> Reply:
        preference = self._preference
        return preference.summary() | {
            "run": self._policy.name,
            "task": self._task.name,
            "descriptions": self._policy.objectives,
            "order": list(self._policy.objectives),  # JavaScript sorts keys that are numerals
            "saved": self._shelf.names(),
            "can_undo": bool(preference.evidence),
            "controls": list(self._controls),
        }

    def slide(self, weights: list[float]) -> Reply:
        """One undo takes back a whole spell of sliding."""
        earlier, (setting,) = self._preference, self._policy.steer(weights).preference.evidence
        sliding = earlier.evidence and isinstance(last := earlier.evidence[-1], Setting) and last.weights
        return self._keep((earlier.undone() if sliding else earlier).after(setting))

    def say(self, text: str) -> Reply:
        if words := heard(text, self._policy.objectives, self._reader):
            return self._add(words)
        return self.state() | {"notice": f"“{text}” bears on no objective, so nothing changed."}

    def watch(self, start: Whole) -> Reply:
        actor = self._policy.preferring(self._preference).actor()
        return self._shown(play_from(self._task, actor, [derived(self._seed, "watch", start)], None, 1000)[0])

    def question(self) -> Reply:
        if (question := self._question()) is None:
            return {"token": None}
        return {"token": _token(question), "a": self._shown(question.a[0]), "b": self._shown(question.b[0])}

    def answer(self, token: str, pick: Pick) -> Reply:
        """`token` keeps a second click, or another tab, from answering a question that was never seen."""
        if (question := self._question()) is None or token != _token(question):
            return self.state() | {"notice": "That question was out of date. Here is a new one."}
        return self._add(question.answered(pick))

    def start_drive(self, start: Whole) -> Reply:
        if self._take:
            self._take.close()
        self._take = Take(self._task, derived(self._seed, "drive", start))
        return self._take.view()

    def drive(self, control: str) -> Reply:
        if self._take is None or control not in self._controls:
            raise InputError("That drive is over, or has no such control. Start a new one.")
        if not self._take.ended:
            self._take.step(self._controls[control])
        return self._take.view()

    def use_drive(self) -> Reply:
        if self._take is None or not self._take.steps:
            raise InputError("Drive a few steps first.")
        take, self._take = self._take, None
        take.close()
        return self._add(self._policy.steer(demos=take.demonstration()).preference.evidence[-1])

    def undo(self) -> Reply:
        return self._keep(self._preference.undone())

    def restart(self) -> Reply:
        return self._add(Setting())

    def save(self, name: str) -> Reply:
        earlier = self._shelf.save(name, self._preference)
        kept = f" The earlier one is now “{earlier}”." if earlier else ""
        return self.state() | {"notice": f"Saved as “{name}”.{kept}"}

    def load(self, name: str) -> Reply:
        return self._add(Setting(), *self._shelf.load(name).current)

    @property
    def _preference(self) -> Preference:
        path = self._shelf.folder / UNSAVED
        return store.read(path, self._shelf.objectives) if path.exists() else self._policy.preference

    @cached_property
    def _interview(self) -> Interview:
        return Interview(self._policy, self._task, self._seed)

    def _question(self) -> Question | None:
        return self._interview.questions.next(self._preference)

    def _add(self, *evidence: Evidence) -> Reply:
        return self._keep(self._preference.after(*evidence))

    def _keep(self, preference: Preference) -> Reply:
        store.write(preference, self._shelf.folder / UNSAVED)
        return self.state()

    def _shown(self, option: Option) -> Reply:
        return describe(self._policy, self._task, option) | {"actions": None} | clip(self._task, option)


def _token(question: Question) -> str:
    return str(hash(question.difference))
