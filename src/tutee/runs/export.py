"""`export`: a policy as one ONNX file, checked against the policy before it is kept."""

import io
import json
import os
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tutee.core.errors import InputError, TuteeError, require
from tutee.core.files import refuse_existing, staged
from tutee.core.spaces import (
    Choice,
    Space,
    array_shape,
    bounds,
    choice_leaves,
    column_names,
    holds_image,
    leaves,
    real_columns,
    width,
)
from tutee.nets.network import clip_actions
from tutee.runs.policy import Policy, RunLike, as_policy

TOLERANCE = 1e-3  # of an action's scale
TIES = 0.01  # the share of rows that may differ because rounding broke a tie the other way
BATCH_SIZES = (1, 7, 256)


def export(run: RunLike, path: str | os.PathLike[str]) -> dict[str, Any]:
    """Write the deterministic policy, with its scaling, bounds, categories and column names inside."""
    policy, target = as_policy(run), Path(path).expanduser()
    refuse_existing(target)
    if "planner" in policy.run.checkpoint.policy:
        raise InputError(
            f"{policy.name} searches before each action, which ONNX cannot hold. Save its episodes with tutee "
            "record, clone them with tutee imitate, and export that run."
        )
    onnx, runtime = require("onnx", "onnx"), require("onnxruntime", "onnx")
    model = _model(policy)
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in _metadata(policy).items()})
    onnx.checker.check_model(model)
    content = model.SerializeToString()
    error = _compare(policy, runtime.InferenceSession(content, providers=["CPUExecutionProvider"]))
    with staged(target) as draft:
        draft.write_bytes(content)
    return {
        "path": str(target),
        "bytes": len(content),
        "inputs": [value.name for value in model.graph.input],
        "outputs": [value.name for value in model.graph.output],
        "largest_difference": error,
    }


def _model(policy: Policy) -> Any:
    from tutee.nets.tracing import Graph, make_model

    graph, network, parameters = Graph(), policy.run.plan.network, policy.run.checkpoint.policy
    inputs = [graph.input("observation", array_shape(policy.observation_space))]
    rows, outputs = inputs[0].reshape((-1, width(policy.observation_space))), {}
    if policy.encoder:
        pairs = zip(leaves(policy.observation_space), policy.encoder.modules, strict=True)
        pieces = [
            rows[:, leaf.span] if module is None else _traced(module, rows[:, leaf.span]) for leaf, module in pairs
        ]
        rows = graph.concat(pieces, axis=1)
    sizes = {"weights": network.objectives, "memory": network.memory_size}
    extras = {name: graph.input(name, (size,)) for name, size in sizes.items() if size}
    distribution, memory = network.respond(parameters, rows, extras.get("weights"), extras.get("memory"))
    if network.memory_size:
        outputs["next_memory"] = memory, np.dtype("float32")
    inputs, actions = [*inputs, *extras.values()], clip_actions(parameters["scaling"], distribution.best())
    return make_model(graph, inputs, {"action": _in_user_form(policy.action_space, actions), **outputs})


def _traced(module: Any, rows: Any) -> Any:
    """A PyTorch module applied to a symbol, by taking over the nodes of its own export."""
    from tutee.nets.tracing import OPSET

    onnx, torch = require("onnx", "onnx"), require("torch", "vision")
    file, example = io.BytesIO(), torch.zeros(2, rows.shape[1])
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "opset_version": OPSET}
        torch.onnx.export(module, (example,), file, dynamo=False, **options)
    return rows.graph.embed(onnx.load_from_string(file.getvalue()), rows, module(example[:1]).numpy())


def _in_user_form(space: Space, rows: Any) -> tuple[Any, np.dtype]:
    """Like `act`: text for one labelled choice, whole numbers for choices; anything mixed stays a row."""
    graph, shaped = rows.graph, rows.reshape((-1, *array_shape(space)))
    if isinstance(space, Choice) and space.labels:
        return graph.take(np.array(space.labels, object), shaped), np.dtype(object)
    if not real_columns(space).any() or np.dtype(getattr(space, "dtype", "float32")).kind in "iub":
        return graph.round(shaped).astype("int64"), np.dtype("int64")
    return shaped, np.dtype("float32")


def _metadata(policy: Policy) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for role, space in (("observation", policy.observation_space), ("action", policy.action_space)):
        entries[f"{role}_space"] = msgspec.to_builtins(space)
        names = column_names(space, role)
        if not holds_image(space):
            entries[f"{role}_columns"] = names
        options = choice_leaves(space)
        entries[f"{role}_categories"] = {names[span.start]: part.labels or part.values for _, part, span in options}
    if policy.objectives:
        entries |= {"objectives": policy.objectives, "weights": policy.weights}
    scaling = policy.run.checkpoint.policy["scaling"]["action"]
    return entries | {"action_low": scaling["low"].tolist(), "action_high": scaling["high"].tolist()}


def _compare(policy: Policy, session: Any) -> float:
    """The largest difference that is not a tie. One long episode's rows also exercise the memory."""
    rng, space, network = np.random.default_rng(0), policy.action_space, policy.run.plan.network
    scale, gaps = policy.run.checkpoint.policy["scaling"]["action"]["scale"], []
    for count in BATCH_SIZES[: 2 if policy.encoder else None]:
        actor = policy.actor()
        fixed = {"weights": np.tile(np.float32(actor.weights), (count, 1))} if network.objectives else {}
        feeds = {"memory": np.zeros((count, network.memory_size), np.float32)} if network.memory_size else {}
        for _ in range(network.history + 1):
            rows = _plausible_rows(policy, rng, count)
            seen = {"observation": rows.reshape(count, *array_shape(policy.observation_space))}
            actions, *memory = session.run(None, seen | fixed | feeds)
            feeds = dict(zip(feeds, memory, strict=True))
            expected = actor(rows)
            if isinstance(space, Choice) and space.labels:
                actions = np.array([space.labels.index(label) for label in actions])
            expected = np.round(expected) if actions.dtype.kind == "i" else expected
            gaps.append((np.abs(actions.reshape(count, -1) - expected) - 4 * np.spacing(np.abs(expected))).clip(0))
    differences = np.concatenate(gaps)
    agrees = (differences <= TOLERANCE * scale).all(1)
    if agrees.mean() < 1 - TIES:
        raise TuteeError(
            f"The exported model differs from the policy by {differences.max():.3g}, so nothing was written."
        )
    return float(differences[agrees].max())


def _plausible_rows(policy: Policy, rng: np.random.Generator, count: int) -> np.ndarray:
    space, scaling = policy.observation_space, policy.run.checkpoint.policy["scaling"]["observation"]
    noise = rng.standard_normal((count, width(space)))
    own = slice(width(space))
    rows = 128 + 64 * noise if policy.encoder else scaling["mean"][own] + 1.5 * scaling["scale"][own] * noise
    for _, part, span in choice_leaves(space):
        rows[:, span.start] = rng.choice(part.values, count)
    return np.clip(rows, *bounds(space)).astype(np.float32)
