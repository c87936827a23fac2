"""A run's metrics as TensorBoard's event file."""

import struct
import time
from pathlib import Path

import google_crc32c

from tutee.loops.driver import Row

BOARD = "tensorboard"


class Board:
    """TensorBoard follows a file that grows. Each process starts the file afresh, so it always equals the metrics."""

    def __init__(self) -> None:
        self._name, self._rows, self._origin = "", 0, 0.0

    def write(self, rows: tuple[Row, ...], run: Path) -> None:
        if len(rows) <= self._rows:
            return
        from tensorboard.compat.proto.event_pb2 import Event

        folder, events = run / BOARD, []
        if not self._name:
            folder.mkdir(exist_ok=True)
            for earlier in folder.glob("events.out.tfevents.*.tutee"):
                earlier.unlink()
            self._name, self._origin = f"events.out.tfevents.{time.time():.0f}.tutee", time.time() - rows[-1]["seconds"]
            events.append(Event(wall_time=self._origin, file_version="brain.Event:2"))
        for row in rows[self._rows :]:
            values = [
                {"tag": tag, "simple_value": one} for tag, one in row.items() if tag != "steps" and one is not None
            ]
            events.append(Event(wall_time=self._origin + row["seconds"], step=row["steps"], summary={"value": values}))
        with (folder / self._name).open("ab") as file:
            file.writelines(_record(event.SerializeToString()) for event in events)
        self._rows = len(rows)


def _record(data: bytes) -> bytes:
    """TFRecord's framing. TensorBoard's own writer takes longer to import than a short run takes to train."""

    def checked(part: bytes) -> bytes:
        crc = google_crc32c.value(part)
        return part + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    return checked(struct.pack("<Q", len(data))) + checked(data)
