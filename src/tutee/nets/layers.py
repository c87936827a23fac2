"""Dense and convolutional layers.

They use operators and the input's own array namespace, so that acting needs no JAX call.
Weights are drawn with NumPy, which spares a compilation for each shape.
"""

from itertools import pairwise
from typing import Any, Literal

import jax
import numpy as np

from tutee.core.types import Array, Tree

Activation = Literal["tanh", "relu", "silu"]
WIDE = 256


def namespace(array: Array) -> Any:
    return array.__array_namespace__()


def activate(x: Array, activation: Activation) -> Array:
    xp = namespace(x)
    if activation == "silu":
        return (half := 0.5 * x) + half * xp.tanh(half)
    return xp.tanh(x) if activation == "tanh" else xp.maximum(x, 0.0)


def init_dense(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> Tree:
    kernel = rng.standard_normal((inputs, outputs), np.float32) * np.float32(gain / np.sqrt(inputs))
    return {"kernel": kernel, "bias": np.zeros(outputs, np.float32)}


def dense(weights: Tree, x: Array) -> Array:
    return (_product(x, weights["kernel"]) if isinstance(x, jax.Array) else x @ weights["kernel"]) + weights["bias"]


@jax.custom_vjp
def _product(x: Array, kernel: Array) -> Array:
    return x @ kernel


def _product_gradients(inputs: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    """XLA's fast CPU kernels take no transposed left side, so the narrower factor is transposed first.

    For wide layers that copy costs more than it saves.
    """
    x, kernel = inputs
    if min(kernel.shape) >= WIDE:
        return upstream @ kernel.T, x.T @ upstream
    if x.shape[1] <= upstream.shape[1]:
        return upstream @ kernel.T, jax.lax.optimization_barrier(x.T) @ upstream
    return upstream @ kernel.T, jax.lax.optimization_barrier(jax.lax.optimization_barrier(upstream.T) @ x).T


_product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _product_gradients)


def init_mlp(rng: np.random.Generator, sizes: tuple[int, ...], last_gain: float) -> Tree:
    gains = [1.0] * (len(sizes) - 2) + [last_gain]
    return [init_dense(rng, *shape, gain) for shape, gain in zip(pairwise(sizes), gains, strict=True)]


def mlp(weights: Tree, x: Array, activation: Activation, normalised: bool = False) -> Array:
    """`normalised` holds each hidden layer at unit size, which bounds the output far from the data."""
    for layer in weights[:-1]:
        x = dense(layer, x)
        x = activate(x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) if normalised else x, activation)
    return dense(weights[-1], x)


def init_gru(rng: np.random.Generator, inputs: int, size: int) -> Tree:
    """With a layer that leads its memory back to the width of its input."""
    shapes = {"input": (inputs, 3 * size), "memory": (size, 3 * size), "output": (size, inputs)}
    return {name: init_dense(rng, *shape) for name, shape in shapes.items()}


def gru_step(weights: Tree, gates: Array, memory: Array) -> Array:
    """The next memory. `gates` is the input layer's output, which can be found for all steps at once."""
    xp, size, own = namespace(memory), memory.shape[1], dense(weights["memory"], memory)
    both = 0.5 + 0.5 * xp.tanh(0.5 * (gates[:, : 2 * size] + own[:, : 2 * size]))
    fresh = xp.tanh(gates[:, 2 * size :] + both[:, :size] * own[:, 2 * size :])
    return fresh + both[:, size:] * (memory - fresh)


def convolve(weights: Tree, images: Array, size: int, stride: int) -> Array:
    """An unpadded convolution of `[count, height, width, channel]`, as one matrix product."""
    xp = namespace(images)
    rows, columns = ((side - size) // stride + 1 for side in images.shape[1:3])
    if size == stride:
        tiles = images[:, : rows * size, : columns * size]
        tiles = tiles.reshape((-1, rows, size, columns, size * images.shape[3]))
        patches = xp.permute_dims(tiles, (0, 1, 3, 2, 4))
    else:
        shifts = [(down, right) for down in range(size) for right in range(size)]
        views = [images[:, i::stride, j::stride][:, :rows, :columns] for i, j in shifts]
        patches = xp.concat(views, axis=-1)
    inputs, outputs = weights["kernel"].shape
    return dense(weights, patches.reshape((-1, inputs))).reshape((-1, rows, columns, outputs))
