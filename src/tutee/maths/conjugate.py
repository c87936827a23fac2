"""The natural gradient, by conjugate gradients."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from tutee.core.types import Array


def natural_step(curvature: Callable[[Array], Array], gradient: Array, radius: Array, iterations: int) -> Array:
    """The x that minimises g·x subject to ½ xᵀFx ≤ radius, where `curvature` multiplies by F.

    x = −√(2 radius / dᵀFd) d,    F d = g
    """
    direction = jax.scipy.sparse.linalg.cg(curvature, gradient, maxiter=iterations)[0]
    # Conjugate gradient iterates satisfy dᵀFd = dᵀg, which saves a product.
    return -jnp.sqrt(2 * radius / jnp.maximum(direction @ gradient, 1e-12)) * direction
