"""The newest steps of a run, on the host."""

import numpy as np

from tutee.core.types import Batch


class Replay:
    """No row is ever overwritten, so a snapshot can be a view."""

    def __init__(self, capacity: int, rows: Batch) -> None:
        self.capacity, self._store, self._written = capacity, rows, len(rows.valid)

    @classmethod
    def empty(cls, capacity: int, observation: np.ndarray, actions: int) -> "Replay":
        """`observation` is an example row."""
        seen, flags = observation[None][:0], np.zeros(0, bool)
        return cls(capacity, Batch(seen, np.zeros((0, actions), "f4"), seen, np.zeros(0, "f4"), flags, flags, flags))

    def __len__(self) -> int:
        return min(self._written, self.capacity)

    @property
    def rows(self) -> Batch:
        return Batch(*(column[self._written - len(self) : self._written] for column in self._store))

    def add(self, batch: Batch) -> None:
        count = int(batch.valid.sum())
        if self._written + count > len(self._store.valid):
            room = count + len(self) // 2
            self._store = Batch(*(np.pad(one, [(0, room)] + [(0, 0)] * (one.ndim - 1)) for one in self.rows))
            self._written = len(self)
        for column, fresh in zip(self._store, batch, strict=True):
            column[self._written : self._written + count] = fresh[batch.valid]
        self._written += count

    def draw(self, rng: np.random.Generator, *shape: int) -> Batch:
        indices = rng.integers(len(self), size=shape)
        return Batch(*(column.take(indices, 0) for column in self.rows))
