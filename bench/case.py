"""What is timed, what it must give, and what comes of timing it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def distance(actual: np.ndarray, expected: np.ndarray) -> float:
    """The relative L2 error."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return float("inf")
    floor = 1e-3 * np.sqrt(expected.size)  # An output of all zeros has no relative error.
    wanted = expected.astype(np.float64)
    return float(np.linalg.norm(actual - wanted) / max(np.linalg.norm(wanted), floor))


def median_us(
    run: Callable[[], object], runs: int = 300, seconds: float = 0.4, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Stops at either limit. The first quarter of the runs warms up."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 8 or (len(times) < runs * 4 // 3 and time.perf_counter() < deadline):
        start = clock()
        run()
        times.append(clock() - start)
    return float(np.median(times[len(times) // 4 :]) * 1e6)


@dataclass
class Case:
    """A model at a batch size. The batch repeats a few images in turn."""

    name: str
    model: Path
    batch: int
    images: np.ndarray
    expected: list[np.ndarray]  # For each output, what litefuse's CPU reference makes of `images`.

    def input(self) -> np.ndarray:
        return self.images[np.arange(self.batch) % len(self.images)]

    def error(self, actual: list[np.ndarray], outputs: list[int]) -> float:
        """The worst error of any item in the batch, over these outputs taken together."""
        if [y.shape for y in actual] != [(self.batch, *y.shape[1:]) for y in self.expected]:
            return float("inf")

        def item(arrays: list[np.ndarray], index: int) -> np.ndarray:
            return np.concatenate([np.ravel(arrays[k][index % len(arrays[k])]) for k in outputs])

        return max(distance(item(actual, i), item(self.expected, i)) for i in range(self.batch))


@dataclass
class Result:
    """A result with a `problem` takes no part in any ratio."""

    problem: str = ""
    device: str = ""
    latency_us: float = 0
    error: float = 0
    kernels: int = 0
    first_result_ms: float = 0  # With an empty cache. litefuse's leave out the driver's start.
    warm_first_result_ms: float = 0
    end_to_end_us: float = 0
    python_us: float = 0
    tuning: str = ""


Results = dict[str, Result]  # By the name of the case.
