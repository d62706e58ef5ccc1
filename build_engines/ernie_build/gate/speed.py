"""How fast the variants are on this machine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie_server.arrays import IDS, LENGTHS, Array, Tensors
from ernie_server.stages.encoder import EncoderStage

_LEAST_SECONDS = 0.2
# The fastest turn counts. With fewer, one stall of the machine can halve a ratio.
_TURNS_TO_COMPARE = 5


@dataclass(frozen=True)
class Speed:
    """Rounded as it is printed, so that a reader who divides two gets the printed ratio."""

    milliseconds_alone: float
    windows_a_second: float


def measure_speeds(stages: Sequence[EncoderStage], windows: Tensors) -> list[Speed]:
    """The stages take turns, so that a busy spell of the machine slows them alike."""

    def seconds(rows: slice) -> list[float]:
        taken = []
        for stage in stages:
            start = time.perf_counter()
            stage.encode(windows[IDS][rows], windows[LENGTHS][rows])
            taken.append(time.perf_counter() - start)
        return taken

    count, deadline = len(windows[IDS]), time.perf_counter() + _LEAST_SECONDS * len(stages)
    alone: list[Array] = []
    together: list[list[float]] = []
    least_turns = _TURNS_TO_COMPARE if len(stages) > 1 else 1
    while len(alone) < least_turns or time.perf_counter() < deadline:
        alone.append(np.median([seconds(slice(row, row + 1)) for row in range(0, count, 2)], 0))
        together.append(seconds(slice(None)))
    return [
        Speed(_rounded(1e3 * one), _rounded(count / batch))
        for one, batch in zip(np.min(alone, 0), np.min(together, 0), strict=True)
    ]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
