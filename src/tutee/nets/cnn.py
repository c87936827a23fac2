"""A small convolutional encoder that sizes itself to the image."""

import numpy as np

from tutee.core.spaces import Box
from tutee.core.types import Array, Tree
from tutee.nets.layers import activate, convolve, dense, init_dense, namespace

FEATURES = 64
CHANNELS = 32
LARGEST_FINAL_SIDE = 7


def _plan(space: Box) -> tuple[list[tuple[int, int]], int]:
    """Each layer's (size, stride), and the number of cells that the last one leaves."""
    sides = np.array([size for axis, size in enumerate(space.shape) if axis != space.channel_axis])
    patch = int(max(2, sides.min() // 20))
    layers, sides = [(patch, patch)], sides // patch
    while sides.max() > LARGEST_FINAL_SIDE and sides.min() >= 3:
        layers.append((3, 2))
        sides = (sides - 3) // 2 + 1
    return layers, int(sides.prod())


def init_cnn(rng: np.random.Generator, space: Box) -> Tree:
    layers, cells = _plan(space)
    depths = [(*space.shape, 1)[space.channel_axis]] + [CHANNELS] * (len(layers) - 1)
    kernels = [
        init_dense(rng, size * size * depth, CHANNELS, np.sqrt(2))
        for (size, _), depth in zip(layers, depths, strict=True)
    ]
    return {"convolutions": kernels, "projection": init_dense(rng, cells * CHANNELS, FEATURES, 0.5)}


def cnn(weights: Tree, space: Box, pixels: Array) -> Array:
    """Standardised flat images `[count, width]` to `[count, FEATURES]`."""
    xp = namespace(pixels)
    x = pixels.reshape((-1, *(*space.shape, 1)[:3]))
    if space.channel_axis == 0:
        x = xp.permute_dims(x, (0, 2, 3, 1))
    for layer, (size, stride) in zip(weights["convolutions"], _plan(space)[0], strict=True):
        x = activate(convolve(layer, x, size, stride), "relu")
    return dense(weights["projection"], x.reshape((-1, weights["projection"]["kernel"].shape[0])))
