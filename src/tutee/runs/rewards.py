"""`load_reward`: what AIRL learned, apart from its policy."""

import os
from pathlib import Path

from tutee.core import trees
from tutee.core.errors import InputError
from tutee.imitation.learned_reward import Header, LearnedReward, read_reward
from tutee.runs.policy import Policy, as_policy

RewardLike = LearnedReward | Policy | str | os.PathLike[str]
_PREFIX = "loop/learner/reward/"


def load_reward(source: RewardLike) -> LearnedReward:
    """From a run of `airl`, or from a file that such a reward was saved to."""
    if isinstance(source, LearnedReward):
        return source
    if not isinstance(source, Policy) and (path := Path(source).expanduser()).is_file():
        return read_reward(path)
    run = (policy := as_policy(source)).run
    if run.plan.algorithm != "airl" or run.plan.encoder:
        raise InputError(f"{policy.name} holds no reward that can be reused. Train one with: imitate --algo airl")
    stored = trees.named(run.checkpoint.state)
    if not stored[f"{_PREFIX}moments/count"]:
        raise InputError(f"{policy.name} stopped before it had learned a reward. Resume it.")
    wanted = f"{_PREFIX}reward/", f"{_PREFIX}scaling/"
    arrays = {name.removeprefix(_PREFIX): array for name, array in stored.items() if name.startswith(wanted)}
    settings = run.plan.settings
    header = Header(policy.observation_space, policy.action_space, settings["state_only"], settings["discount"])
    return LearnedReward(header, arrays)
