"""The distribution over action rows: a mixture of Gaussians for the numbers, a softmax for each choice."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from tutee.core.spaces import Choice, Space, choice_leaves, real_columns
from tutee.core.types import Array, Tree
from tutee.nets.features import one_hot, segments
from tutee.nets.layers import namespace

HALF_LOG_TAU = float(0.5 * np.log(2 * np.pi))
SAME_PEAK_DEVIATIONS = 2.0
LOWEST_LOG_STD = -4.0  # exact demonstrations would otherwise drive the likelihood to infinity
HIGHEST_LOG_STD = 0.5
# The same everywhere; a function of the observation; or that, followed by tanh, as in SAC.
Noise = Literal["fixed", "varying", "squashed"]


@cache
def _layout(space: Space) -> tuple[np.ndarray, tuple[tuple[Choice, slice], ...]]:
    """The indices of the real columns, and each choice with its column."""
    return np.flatnonzero(real_columns(space)), tuple((part, span) for _, part, span in choice_leaves(space))


def head_size(space: Space, modes: int, noise: Noise = "fixed") -> int:
    reals, options = _layout(space)
    numbers = modes * len(reals) * (1 if noise == "fixed" else 2)
    return numbers + (modes if modes > 1 else 0) + sum(len(part.values) for part, _ in options)


@dataclass(slots=True)
class Distribution:
    """Numbers are in scaled units here, and in the user's units in the rows that go in and out."""

    space: Space
    scaling: Tree  # mean, scale, low and high of each column
    means: Array  # [count, mode, real column]
    log_std: Array  # [mode, real column], or like `means` if there is one mode
    mode_logits: Array | None  # [count, mode]; None for one mode
    logits: list[Array]  # [count, option] for each choice
    squashed: bool

    @classmethod
    def from_head(
        cls, space: Space, scaling: Tree, head: Array, log_std: Array, noise: Noise = "fixed"
    ) -> "Distribution":
        modes, reals = log_std.shape
        means = head[:, : modes * reals].reshape((-1, modes, reals)) if reals else None
        start, mode_logits, logits = modes * reals, None, []
        if reals and noise != "fixed":
            log_std = namespace(head).minimum(
                head[:, start : 2 * start].reshape((-1, modes, reals)) + log_std, HIGHEST_LOG_STD
            )
            start *= 2
        if modes > 1:
            mode_logits, start = head[:, start : start + modes], start + modes
        for choice, _ in _layout(space)[1]:
            logits.append(head[:, start : start + len(choice.values)])
            start += len(choice.values)
        log_std = namespace(log_std).maximum(log_std, LOWEST_LOG_STD)
        return cls(space, scaling, means, log_std, mode_logits, logits, noise == "squashed")

    def best(self) -> Array:
        """The most likely action."""
        peak = None if self.means is None else self._peak()
        return self._rows(peak, [namespace(logits).argmax(logits, axis=-1) for logits in self.logits])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """An action drawn on the host. It is not clipped, so that its likelihood is that of `log_prob`."""

        def draw(logits: np.ndarray) -> np.ndarray:
            return (logits + rng.gumbel(size=logits.shape)).argmax(-1)

        numbers = None
        if self.means is not None:
            mode = 0 if self.mode_logits is None else draw(self.mode_logits)
            centre = self.means[:, 0] if self.mode_logits is None else self.means[np.arange(len(self.means)), mode]
            numbers = centre + np.exp(self.log_std[..., mode, :]) * rng.standard_normal(centre.shape, np.float32)
        return self._rows(numbers, [draw(logits) for logits in self.logits])

    def draw(self, key: Array) -> Array:
        """`sample` under JAX. Gradients pass through the numbers, but not through the choice of a mode."""
        keys, numbers = jax.random.split(key, 2 + len(self.logits)), None
        if self.means is not None:
            each = self.means + jnp.exp(self.log_std) * jax.random.normal(keys[0], self.means.shape)
            mode = 0 if self.mode_logits is None else jax.random.categorical(keys[1], self.mode_logits)
            numbers = (jax.nn.one_hot(mode, each.shape[1])[..., None] * each).sum(1)
        return self._rows(numbers, list(map(jax.random.categorical, keys[2:], self.logits)))

    def scored_draw(self, key: Array) -> tuple[Array, Array]:
        """`draw`, and its log density. That is taken before tanh, which cannot be undone near the bounds."""
        if not self.squashed:
            return (action := self.draw(key)), self.log_prob(action)
        noise = jax.random.normal(key, self.means.shape)
        numbers = self.means + jnp.exp(self.log_std) * noise
        log_slope = 2 * (np.log(2) - numbers - jax.nn.softplus(-2 * numbers))
        return self._rows(numbers[:, 0], []), -(0.5 * noise**2 + self.log_std + HALF_LOG_TAU + log_slope).sum((1, 2))

    def log_prob(self, actions: Array, clipped: bool = False) -> Array:
        """`[count]`. With `clipped`, a mean beyond a bound fully explains an action at that bound."""
        reals, options = _layout(self.space)
        total = jnp.zeros(len(actions))
        for (choice, span), logits in zip(options, self.logits, strict=True):
            total += (one_hot(choice, actions[:, span]) * jax.nn.log_softmax(logits)).sum(-1)
        if self.means is None:
            return total

        def real(rows: Array) -> Array:
            return (rows[:, reals] if options else rows)[:, None]

        scaled = real((actions - self.scaling["mean"]) / self.scaling["scale"])
        if self.squashed:
            scaled = jnp.clip(scaled, -(edge := 0.995 if clipped else 1 - 1e-6), edge)
            total -= jnp.log1p(-(scaled[:, 0] ** 2)).sum(-1)
            scaled = jnp.arctanh(scaled)
        errors = self.means - scaled
        if clipped:
            above = real(actions >= self.scaling["high"]) & (errors > 0)
            below = real(actions <= self.scaling["low"]) & (errors < 0)
            errors = jnp.where(above | below, 0.0, errors)
        each = -(0.5 * (errors * jnp.exp(-self.log_std)) ** 2 + self.log_std + HALF_LOG_TAU).sum(-1)
        if self.mode_logits is None:
            return total + each[:, 0]
        return total + jax.nn.logsumexp(each + jax.nn.log_softmax(self.mode_logits), axis=-1)

    def entropy(self) -> Array:
        """`[count]`: exact for one plain Gaussian, an upper bound for a mixture or a squashed one."""
        total = sum(-(jax.nn.softmax(x) * jax.nn.log_softmax(x)).sum(-1) for x in self._all_logits())
        return total + self._over_modes((self.log_std + HALF_LOG_TAU + 0.5).sum(-1))

    def kl(self, other: "Distribution") -> Array:
        """KL(self ‖ other), `[count]`: exact for one mode, an upper bound for a mixture."""
        total = sum(
            (jax.nn.softmax(mine) * (jax.nn.log_softmax(mine) - jax.nn.log_softmax(theirs))).sum(-1)
            for mine, theirs in zip(self._all_logits(), other._all_logits(), strict=True)
        )
        if self.means is None:
            return total
        spread = (jnp.exp(2 * self.log_std) + (self.means - other.means) ** 2) * jnp.exp(-2 * other.log_std)
        return total + self._over_modes((other.log_std - self.log_std + 0.5 * spread - 0.5).sum(-1))

    def _all_logits(self) -> list[Array]:
        return self.logits if self.mode_logits is None else [*self.logits, self.mode_logits]

    def _over_modes(self, values: Array) -> Array:
        if self.means is None:
            return 0.0
        one_mode = jnp.ones((len(self.means), 1))
        return ((one_mode if self.mode_logits is None else jax.nn.softmax(self.mode_logits)) * values).sum(-1)

    def _peak(self) -> Array:
        """The heaviest mode's mean, averaged with the modes that overlap it but not with distant ones."""
        xp = namespace(self.means)
        modes, reals = self.log_std.shape[-2:]
        if self.mode_logits is None:
            return self.means.reshape((-1, reals))
        heaviest = xp.argmax(self.mode_logits, axis=-1).reshape((-1, 1, 1))
        chosen = (heaviest == np.arange(modes)[:, None]).astype("float32")
        centre = xp.sum(chosen * self.means, axis=1, keepdims=True)
        reach = xp.sum(
            chosen * (SAME_PEAK_DEVIATIONS * namespace(self.log_std).exp(self.log_std)), axis=1, keepdims=True
        )
        gaps = (self.means - centre) / reach
        pull = self.mode_logits.reshape((-1, modes, 1)) - 0.5 * xp.sum(gaps * gaps, axis=2, keepdims=True)
        weights = xp.exp(pull - xp.sum(chosen * pull, axis=1, keepdims=True))
        return xp.sum(weights * self.means, axis=1) / xp.sum(weights, axis=1)

    def _rows(self, numbers: Array, indices: list[Array]) -> Array:
        xp = namespace(indices[0] if indices else numbers)
        pieces, picks, used = [], iter(indices), 0
        numbers = xp.tanh(numbers) if self.squashed and numbers is not None else numbers
        for _, part, span in segments(self.space):
            if isinstance(part, Choice):
                pieces.append(xp.take(np.array(part.values, np.float32), next(picks)).reshape((-1, 1)))
            else:
                start, used = used, used + span.stop - span.start
                pieces.append(numbers[:, start:used] * self.scaling["scale"][span] + self.scaling["mean"][span])
        return pieces[0] if len(pieces) == 1 else xp.concat(pieces, axis=-1)
