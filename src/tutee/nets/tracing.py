"""Builds an ONNX graph by running array code on symbols, so that export repeats no network logic.

It covers the part of the array API that the networks use.
"""

from functools import partialmethod
from typing import Any

import numpy as np
from onnx import TensorProto, compose, helper, numpy_helper

OPSET = 18
PROBE_BATCH = 1


class Graph:
    """The nodes so far. It also serves as the array namespace of its symbols."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def input(self, name: str, shape: tuple[int, ...]) -> "Symbol":
        return Symbol(self, name, np.zeros((PROBE_BATCH, *shape), np.float32))

    def node(self, operator: str, inputs: list[Any], probe: np.ndarray, **attributes: Any) -> "Symbol":
        name = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), [name], **attributes))
        return Symbol(self, name, probe)

    def elementwise(self, operator: str, *inputs: Any) -> "Symbol":
        inputs = tuple(x if isinstance(x, Symbol) else np.asarray(x, np.float32) for x in inputs)
        return self.node(operator, list(inputs), np.zeros(np.broadcast_shapes(*(x.shape for x in inputs))))

    tanh = partialmethod(elementwise, "Tanh")
    exp = partialmethod(elementwise, "Exp")
    round = partialmethod(elementwise, "Round")
    maximum = partialmethod(elementwise, "Max")
    minimum = partialmethod(elementwise, "Min")

    def permute_dims(self, x: "Symbol", axes: tuple[int, ...]) -> "Symbol":
        return self.node("Transpose", [x], x.probe.transpose(axes), perm=axes)

    def concat(self, pieces: list["Symbol"], axis: int) -> "Symbol":
        return self.node("Concat", pieces, np.concatenate([x.probe for x in pieces], axis), axis=axis)

    def argmax(self, x: "Symbol", axis: int) -> "Symbol":
        return self.node("ArgMax", [x], x.probe.argmax(axis), axis=axis, keepdims=0).astype("float32")

    def sum(self, x: "Symbol", axis: int, keepdims: bool = False) -> "Symbol":
        probe = x.probe.sum(axis, keepdims=keepdims)
        return self.node("ReduceSum", [x, np.array([axis], np.int64)], probe, keepdims=int(keepdims))

    def max(self, x: "Symbol", axis: int, keepdims: bool) -> "Symbol":
        probe = x.probe.max(axis, keepdims=keepdims)
        return self.node("ReduceMax", [x, np.array([axis], np.int64)], probe, keepdims=int(keepdims))

    def take(self, table: np.ndarray, indices: "Symbol") -> "Symbol":
        return self.node("Gather", [table, indices.astype("int64")], indices.probe)

    def embed(self, model: Any, x: "Symbol", probe: np.ndarray) -> "Symbol":
        """Another model of one input and one output, applied to `x`."""
        body = compose.add_prefix_graph(model.graph, f"part_{len(self.nodes)}/")
        self.nodes += [helper.make_node("Identity", [x.name], [body.input[0].name]), *body.node]
        self.constants += body.initializer
        return Symbol(self, body.output[0].name, probe)

    def _name(self, value: Any) -> str:
        if isinstance(value, Symbol):
            return value.name
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)


class Symbol:
    """A value in the graph. `probe` is an array of its shape, for a batch of one."""

    __array_ufunc__ = None  # makes NumPy leave `array + symbol` to the symbol

    def __init__(self, graph: Graph, name: str, probe: np.ndarray) -> None:
        self.graph, self.name, self.probe, self.shape = graph, name, probe, probe.shape

    def __array_namespace__(self) -> Graph:
        return self.graph

    def _left(self, operator: str, other: Any) -> "Symbol":
        return self.graph.elementwise(operator, self, other)

    def _right(self, operator: str, other: Any) -> "Symbol":
        return self.graph.elementwise(operator, other, self)

    __add__, __radd__ = partialmethod(_left, "Add"), partialmethod(_right, "Add")
    __sub__, __rsub__ = partialmethod(_left, "Sub"), partialmethod(_right, "Sub")
    __mul__, __rmul__ = partialmethod(_left, "Mul"), partialmethod(_right, "Mul")
    __truediv__ = partialmethod(_left, "Div")

    def __eq__(self, other: object) -> "Symbol":  # type: ignore[override]
        return self._left("Equal", other)

    def __matmul__(self, matrix: np.ndarray) -> "Symbol":
        return self.graph.node("MatMul", [self, matrix], np.zeros((*self.shape[:-1], matrix.shape[1])))

    def __getitem__(self, slices: tuple[slice, ...]) -> "Symbol":
        """Slices only, and never of the batch axis."""
        bounds = [piece.indices(size) for piece, size in zip(slices[1:], self.shape[1:], strict=False)]
        starts, stops, steps = np.array(bounds, np.int64).T
        axes = np.arange(1, len(slices), dtype=np.int64)
        return self.graph.node("Slice", [self, starts, stops, axes, steps], self.probe[slices])

    def reshape(self, shape: tuple[int, ...]) -> "Symbol":
        return self.graph.node("Reshape", [self, np.array(shape, np.int64)], self.probe.reshape(shape))

    def astype(self, dtype: str) -> "Symbol":
        return self.graph.node("Cast", [self], self.probe, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def make_model(graph: Graph, inputs: list[Symbol], outputs: dict[str, tuple[Symbol, np.dtype]]) -> Any:
    def described(name: str, symbol: Symbol, kind: int) -> Any:
        return helper.make_tensor_value_info(name, kind, ["batch", *symbol.shape[1:]])

    nodes = graph.nodes + [helper.make_node("Identity", [symbol.name], [name]) for name, (symbol, _) in outputs.items()]
    body = helper.make_graph(
        nodes,
        "policy",
        [described(symbol.name, symbol, TensorProto.FLOAT) for symbol in inputs],
        [described(name, symbol, helper.np_dtype_to_tensor_dtype(dtype)) for name, (symbol, dtype) in outputs.items()],
        graph.constants,
    )
    return helper.make_model_gen_version(body, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="tutee")
