"""A run's network and first parameters."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from tutee.core.errors import InputError
from tutee.core.seeds import generator
from tutee.core.settings import Few, Layers
from tutee.core.spaces import UNBOUNDED, Space, bounds, box, real_columns
from tutee.core.types import Tree
from tutee.data.dataset import Dataset
from tutee.imitation.adversarial import Guidance
from tutee.logs.learner import Updates
from tutee.maths.moments import column_moments
from tutee.nets.distribution import Noise
from tutee.nets.features import scaling_from_bounds, scaling_from_rows
from tutee.nets.layers import Activation
from tutee.nets.network import Network
from tutee.runs.run import Plan

USUAL_MEMORY = 64
USED_DEVIATIONS = 3.0  # of the demonstrated actions, to either side
GENTLE_BELOW, NARROWEST_RANGE = 0.5, 0.05  # shares of the action bounds
CONSTANT_ACTION_SCALE = 1e-3  # of its size, so that a clone holds it steady


@dataclass(frozen=True)
class Architecture:
    hidden: Layers = (64, 64)
    activation: Activation = "tanh"
    log_std: Annotated[float, Meta(ge=-4, le=2)] = -0.5  # first noise, where the action bounds are ±1
    encoder: str = ""  # a frozen pretrained model for images


@dataclass(frozen=True)
class HumanData:
    """What only cloning offers, for demonstrators who have more than one way and who remember."""

    modes: Few = 4
    history: Few = 1


@dataclass(frozen=True)
class Prompting:
    codebook: bool = True
    objectives: tuple[str, ...] = ()  # "name" or "name: description" for each, in place of the task's own


@dataclass(frozen=True)
class Memory:
    memory: Annotated[int, Meta(ge=0, le=2048)] | bool = USUAL_MEMORY

    def __post_init__(self) -> None:
        if isinstance(self.memory, bool):
            object.__setattr__(self, "memory", USUAL_MEMORY * self.memory)


def first_policy(
    parts: dict[type, Any],
    spaces: tuple[Space, Space],
    data: Dataset | None,
    seed: int,
    noise: Noise = "fixed",
    objectives: int = 0,
) -> tuple[Network, Tree]:
    shape, human = parts[Architecture], parts.get(HumanData, HumanData(modes=1))
    observation_space, action_space = spaces
    modes = human.modes if real_columns(action_space).any() else 1
    codebook, memory = objectives > 0 and parts[Prompting].codebook, parts.get(Memory, Memory(0)).memory
    shared = observation_space, action_space, shape.hidden, shape.activation
    network = Network(*shared, modes, human.history, noise, objectives, codebook, memory)
    if (objectives or memory) and not network.hidden:
        raise InputError("A policy that is promptable or has a memory needs a hidden layer, so hidden cannot be empty.")
    low, high = bounds(action_space)
    observation, action = scaling_from_bounds(observation_space), scaling_from_bounds(action_space)
    if data is not None:
        observation = scaling_from_rows(observation_space, data.observations)
    if data is not None and data.has_actions:
        action = scaling_from_rows(action_space, data.actions)
        least, most = data.actions.min(0), data.actions.max(0)
        # Where no bound is declared, the policy keeps within what was demonstrated.
        low = np.where(low > -UNBOUNDED, low, least)
        high = np.where(high < UNBOUNDED, high, most)
        if HumanData in parts:
            action["scale"][least == most] *= CONSTANT_ACTION_SCALE
        elif Updates in parts:  # noise is measured against the bounds
            action = scaling_from_bounds(box(low.shape, low, high), action)
        elif parts.get(Guidance, Guidance()).use_actions:
            action = _used_range(action_space, action, data.actions)
        else:
            action = scaling_from_bounds(action_space, action)
    extra = {
        "mean": [1 / (objectives or 1)] * objectives + [0] * network.memory,
        "scale": [0.25] * objectives + [1] * network.memory,
    }
    observation = {name: np.append(values, extra[name]).astype(np.float32) for name, values in observation.items()}
    scaling = {"observation": observation, "action": action | {"low": low, "high": high}}
    return network, {"weights": network.init(generator(seed, "policy"), shape.log_std), "scaling": scaling}


def _used_range(space: Space, standard: Tree, actions: np.ndarray) -> Tree:
    """The bounds, or less for a demonstrator so gentle that noise on their scale would drown its actions."""
    whole, real = scaling_from_bounds(space, standard), real_columns(space)
    shares = (column_moments(actions)[1] / whole["scale"])[real]
    if not real.any() or (used := USED_DEVIATIONS * np.sqrt(np.mean(shares**2))) >= GENTLE_BELOW:
        return whole
    narrowed = standard | {"scale": whole["scale"] * np.float32(max(used, NARROWEST_RANGE))}
    return {name: np.where(real, narrowed[name], whole[name]) for name in whole}


def inherited_settings(parent: Plan, settings: dict[str, Any], asked: dict[str, Any]) -> dict[str, Any]:
    """The settings that a run takes over along with another's policy."""
    network = parent.network
    if network.history > 1 and "history" not in settings:
        raise InputError("The --init policy has an observation history, which only bc can train. Use one without.")
    if network.objectives and "codebook" not in settings:
        raise InputError("The --init policy is promptable, and this algorithm is not. Use one that is.")
    if network.memory and "memory" not in settings:
        raise InputError("The --init policy has a memory, which this algorithm cannot train. Use one without.")
    fixed: dict[str, Any] = {
        "hidden": network.hidden,
        "activation": network.activation,
        "encoder": parent.encoder or "",
    }
    fixed |= {name: getattr(network, name) for name in ("modes", "history", "memory") if name in settings}
    fixed |= {"codebook": network.codebook} if network.objectives else {}
    if clash := [name for name in fixed if name in asked and settings[name] != fixed[name]]:
        raise InputError(f"{clash[0]} comes from the --init policy, where it is {fixed[clash[0]]!r}. Leave it out.")
    return fixed
