"""The geometry of the report's charts. The template draws them as SVG."""

import math
from typing import Any

import numpy as np

WIDTH, HEIGHT = 440, 220
LEFT, RIGHT, TOP, BOTTOM = 56, 14, 10, 28
BINS = 30


def short(value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:.4g}M"
    return f"{value / 1e3:.4g}k" if abs(value) >= 1e4 else f"{value:.4g}"


class Axis:
    def __init__(self, values: Any, start: float, stop: float) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        margin = 0.04 * (high - low) or 0.1 * abs(low) or 1.0
        self.low, self.high, self.start, self.stop = low - margin, high + margin, start, stop

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.stop - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """About five round values."""
        rough = (self.high - self.low) / 5
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next((factor * decade for factor in (1, 2, 5) if factor * decade >= rough), 10 * decade)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(count * step), short(count * step)) for count in counts]


def line_chart(title: str, lines: list[tuple[int, np.ndarray]], y_ticks: bool = True) -> dict[str, Any]:
    """Each line is a colour's number and `[point, (x, y)]`."""
    points = np.concatenate([line for _, line in lines])
    x, y = Axis(points[:, 0], LEFT, WIDTH - RIGHT), Axis(points[:, 1], HEIGHT - BOTTOM, TOP)
    paths = [(colour, " ".join(f"{x(a)},{y(b)}" for a, b in [*line, line[-1]])) for colour, line in lines]
    return {"title": title, "x": x.ticks(), "y": y.ticks() if y_ticks else [], "lines": paths}


def histogram_chart(title: str, samples: dict[int, np.ndarray]) -> dict[str, Any]:
    """Outlines of each sample's shares, on the same bins."""
    edges = np.histogram_bin_edges(np.concatenate(list(samples.values())).astype(float), BINS)
    shares = {colour: np.histogram(values, edges)[0] / len(values) for colour, values in samples.items()}
    outlines = [(colour, np.stack([edges.repeat(2), np.pad(one.repeat(2), 1)], 1)) for colour, one in shares.items()]
    return line_chart(title, outlines, y_ticks=False)
