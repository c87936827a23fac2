"""A published policy as a DAgger expert, without its noise. The variable EXPERT names its task."""

import os
from types import SimpleNamespace

from make_dataset import load_actor

_act = load_actor(os.environ["EXPERT"], "expert", SimpleNamespace(normal=lambda size: 0.0))


def expert(observation: object) -> object:
    return _act(observation)
