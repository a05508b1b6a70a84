#!/usr/bin/env python3
"""Fits the cost coefficients of each family of kernels to the trials that litefuse_calibrate printed.

fit_cost_model.py trials.csv...
"""

import csv
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]
Indices = npt.NDArray[np.intp]
FAMILY_COLUMN = 9
CYCLES_PER_MICROSECOND = 1750
FAILED = 1e9
# Choosing among the schedules of one group matters more than the level of their times.
RANKING_WEIGHT = 1.5
# Keeps a coefficient near today's where the trials say little about it.
PRIOR_WEIGHT = 0.25


def tile_term_names() -> list[str]:
    header = (Path(__file__).parent.parent / "src/compiler/cost/cost.h").read_text()
    return re.findall(r"^  (k\w+),", header[header.index("enum Count") : header.index("kCountKinds")], re.MULTILINE)


def predict(terms: Array, bounds: Indices) -> tuple[Array, Array]:
    """The cycles of each trial, as CostTerms::cycles gives them, and what each term adds to them at the margin."""
    sums = np.stack([terms[:, bounds == bound].sum(axis=1) for bound in range(5)], axis=1)
    overlapped = np.cbrt((sums[:, 1:] ** 3).sum(axis=1))
    slopes = (sums / np.maximum(overlapped, 1e-9)[:, None]) ** 2
    slopes[:, 0] = 1
    return sums[:, 0] + overlapped, terms * slopes[:, bounds]


def fit(counts: Array, bounds: Indices, prior: Array, cycles: Array, groups: Indices) -> Array:
    """Gauss-Newton on the logarithms, which keeps coefficients positive and weighs all kernels alike."""
    sizes = np.bincount(groups)[groups]

    def with_ranking(errors: Array) -> Array:
        within = np.stack([column - np.bincount(groups, column)[groups] / sizes for column in errors.T], axis=1)
        return np.concatenate([errors, RANKING_WEIGHT * within])

    logs = np.zeros(len(prior))
    for _ in range(200):
        predicted, margins = predict(counts * prior * np.exp(logs), bounds)
        slopes = with_ranking(margins / predicted[:, None])
        errors = with_ranking(np.log(cycles / predicted)[:, None])[:, 0]
        normal = slopes.T @ slopes + PRIOR_WEIGHT**2 * np.eye(len(prior))
        logs += 0.5 * np.clip(np.linalg.solve(normal, slopes.T @ errors - PRIOR_WEIGHT**2 * logs), -0.5, 0.5)
    return np.asarray(prior * np.exp(logs))


def describe(predicted: Array, cycles: Array, groups: Indices) -> str:
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    regret = np.mean([np.log(cycles[m[predicted[m].argmin()]] / cycles[m].min()) for m in members])
    error = np.sqrt(np.mean(np.log(predicted / cycles) ** 2))
    return f"off by {error:.1%}, and its favourite is {regret:.1%} slower than the best"


def fit_family(rows: list[list[str]]) -> dict[str, float]:
    fields = [[term.split(" ") for term in row[FAMILY_COLUMN + 1 :]] for row in rows]
    names = [term[0] for term in fields[0]] if fields[0][0][0] else tile_term_names()
    bounds = np.array([int(term[1]) for term in fields[0]])
    counts = np.array([[float(term[2]) for term in row] for row in fields])
    prior = np.array([float(term[3]) for term in fields[-1]])
    # What the prediction has beyond its terms, such as a slower launch, is taken as it is.
    today = np.array([[float(term[3]) for term in row] for row in fields])
    times, predictions = np.array([row[3:5] for row in rows], dtype=np.float64).T
    cycles = (times - predictions) * CYCLES_PER_MICROSECOND + predict(counts * today, bounds)[0]
    groups = np.unique([row[2] for row in rows], return_inverse=True)[1]
    fitted = fit(counts, bounds, prior, np.maximum(cycles, 500), groups)
    for label, coefficients in ("before", prior), ("after", fitted):
        print(f"  {label}: {describe(predict(counts * coefficients, bounds)[0], np.maximum(cycles, 500), groups)}")
    return dict(zip(names, fitted.tolist(), strict=True))


def read_trials(paths: list[str]) -> dict[str, list[list[str]]]:
    families = defaultdict(list)
    for path in paths:
        for row in csv.reader(Path(path).read_text().splitlines()):
            if row[0] == "trial" and float(row[3]) < FAILED:
                families[row[FAMILY_COLUMN]].append(row)
    return families


def main() -> None:
    for family, rows in read_trials(sys.argv[1:]).items():
        print(f"{family}: {len(rows)} trials")
        for name, cycles in fit_family(rows).items():
            print(f"  {name:22} {cycles:10.3g} cycles")


if __name__ == "__main__":
    main()
