#!/usr/bin/env python3
"""Fits the cost model's prices (src/compiler/cost/cost.cpp) to the trials that litefuse_calibrate printed.

fit_cost_model.py trials.csv...
"""

import csv
import re
import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]
FIRST_COUNT_COLUMN = 9
CYCLES_PER_MICROSECOND = 1750
# Choosing among the schedules of one group matters more than the level of their times.
RANKING_WEIGHT = 2.0


def count_names() -> list[str]:
    header = (Path(__file__).parent.parent / "src/compiler/cost/cost.h").read_text()
    return re.findall(r"^  (k\w+),", header[header.index("enum Count") : header.index("kCountKinds")], re.MULTILINE)


def fit(counts: Array, times: Array, groups: npt.NDArray[np.intp]) -> Array:
    """Gauss-Newton on the logarithms, which keeps prices positive and weighs all kernels alike."""
    sizes = np.bincount(groups)[groups]

    def with_ranking(errors: Array) -> Array:
        within = np.stack([column - np.bincount(groups, column)[groups] / sizes for column in errors.T], axis=1)
        return np.concatenate([errors, RANKING_WEIGHT * within])

    prices: Array = np.median(times) / counts.shape[1] / np.maximum(counts.mean(axis=0), 1e-9)
    for _ in range(200):
        predicted = counts @ prices
        slopes = with_ranking(counts * prices / predicted[:, None])
        errors = with_ranking(np.log(times / predicted)[:, None])[:, 0]
        step = np.linalg.solve(slopes.T @ slopes + 0.05 * np.eye(len(prices)), slopes.T @ errors)
        prices = prices * np.exp(np.clip(step, -0.5, 0.5))
    return prices


def describe(predicted: Array, times: Array, groups: npt.NDArray[np.intp]) -> str:
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    regret = np.mean([np.log(times[m[predicted[m].argmin()]] / times[m].min()) for m in members])
    error = np.sqrt(np.mean(np.log(predicted / times) ** 2))
    return f"off by {error:.1%}; its favourite is {regret:.1%} slower than the best"


def main() -> None:
    rows = [
        row for path in sys.argv[1:] for row in csv.reader(Path(path).read_text().splitlines()) if row[0] == "trial"
    ]
    rows = [row for row in rows if any(float(count) for count in row[FIRST_COUNT_COLUMN:])]  # Pipelines have none.
    counts = np.array([row[FIRST_COUNT_COLUMN:] for row in rows], dtype=np.float64)
    times, before = np.array([row[3:5] for row in rows], dtype=np.float64).T
    groups = np.unique([row[2] for row in rows], return_inverse=True)[1]
    prices = fit(counts, times, groups)
    for name, price, share in zip(count_names(), prices, (counts * prices / times[:, None]).mean(axis=0), strict=True):
        print(f"{name:22} {price * CYCLES_PER_MICROSECOND:10.4g} cycles, {share:4.0%} of the time")
    print(f"Before: {describe(before, times, groups)}")
    print(f"After:  {describe(counts @ prices, times, groups)}")


if __name__ == "__main__":
    main()
