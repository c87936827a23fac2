"""Teach an agent without a hand-written reward."""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from tutee.envs.registration import register

wrapt.register_post_import_hook(register, "gymnasium")  # now, or whenever the program imports it

# Imported on first use, so that the command starts at once and reading data needs no JAX.
_HOMES = {
    "ChatReader": "language.chat",
    "Dataset": "data.dataset",
    "DivergedError": "core.errors",
    "InputError": "core.errors",
    "JaxEnv": "envs.functional",
    "LocalReader": "language.local",
    "Policy": "runs.policy",
    "TuteeError": "core.errors",
    "demo": "runs.demo",
    "evaluate": "runs.evaluation",
    "export": "runs.export",
    "imitate": "runs.training",
    "inspect": "data.summary",
    "join": "loops.team",
    "load": "runs.policy",
    "load_reward": "runs.rewards",
    "offline": "runs.training",
    "read": "data.reading",
    "record": "runs.evaluation",
    "report": "runs.report",
    "resume": "runs.training",
    "serve": "web.server",
    "steer": "runs.steering",
    "sweep": "sweeps.sweep",
    "train": "runs.training",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from tutee.core.errors import DivergedError as DivergedError
    from tutee.core.errors import InputError as InputError
    from tutee.core.errors import TuteeError as TuteeError
    from tutee.data.dataset import Dataset as Dataset
    from tutee.data.reading import read as read
    from tutee.data.summary import inspect as inspect
    from tutee.envs.functional import JaxEnv as JaxEnv
    from tutee.language.chat import ChatReader as ChatReader
    from tutee.language.local import LocalReader as LocalReader
    from tutee.loops.team import join as join
    from tutee.runs.demo import demo as demo
    from tutee.runs.evaluation import evaluate as evaluate
    from tutee.runs.evaluation import record as record
    from tutee.runs.export import export as export
    from tutee.runs.policy import Policy as Policy
    from tutee.runs.policy import load as load
    from tutee.runs.report import report as report
    from tutee.runs.rewards import load_reward as load_reward
    from tutee.runs.steering import steer as steer
    from tutee.runs.training import imitate as imitate
    from tutee.runs.training import offline as offline
    from tutee.runs.training import resume as resume
    from tutee.runs.training import train as train
    from tutee.sweeps.sweep import sweep as sweep
    from tutee.web.server import serve as serve


def __getattr__(name: str) -> Any:
    if name == "tabular":
        return importlib.import_module("tutee.tabular")
    if name not in _HOMES:
        raise AttributeError(f"module 'tutee' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tutee.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
