"""Prints Markdown tables of the results that compare.py wrote, and draws their chart."""

import argparse
import csv
import dataclasses
import json
import statistics
from pathlib import Path

import chart
from case import Result, Results
from suite import MODERN_MODELS, OUTSIDE_MODELS, store

BASELINE = Path(__file__).parent / "baseline.csv"
BASELINE_DEVICE = "H100 80GB HBM3"
# The baseline's columns that go with each precision, by the peer that they stand for.
BASELINE_COLUMNS = {
    "f32": {"tflite_gpu": "tflite_gpu_f32_us", "best": "best_f32_us"},
    "f32_f16": {"cudnn": "cudnn_half_us", "best": "best_half_us"},
}

Times = dict[str, float]  # Microseconds, by the name of the case.
Runs = dict[tuple[str, str], Results]  # By engine and precision.


def to_json(runs: Runs) -> str:
    records = [
        {"engine": engine, "precision": precision, "case": case, **dataclasses.asdict(result)}
        for (engine, precision), results in runs.items()
        for case, result in results.items()
    ]
    return json.dumps(records, indent=1)


def read(paths: list[Path]) -> Runs:
    """A later file's result replaces an earlier one's."""
    runs: Runs = {}
    for record in (record for path in paths for record in json.loads(path.read_text())):
        engine, precision, case = (record.pop(key) for key in ("engine", "precision", "case"))
        runs.setdefault((engine, precision), {})[case] = Result(**record)
    return runs


def times(results: Results) -> Times:
    return {name: result.latency_us for name, result in results.items() if not result.problem}


def recorded(precision: str) -> dict[str, Times]:
    rows = list(csv.DictReader(BASELINE.read_text().splitlines()))
    columns = BASELINE_COLUMNS[precision].items()
    return {peer: {row["case"]: float(row[column]) for row in rows if row[column]} for peer, column in columns}


def fastest(sources: list[Times]) -> Times:
    return {name: min(source[name] for source in sources if name in source) for each in sources for name in each}


def devices(results: Results) -> str:
    return ", ".join(sorted({result.device for result in results.values() if result.device})) or "nothing"


def time_cell(result: Result | None) -> str:
    return "" if result is None else "failed" if result.problem else f"{result.latency_us:.1f}"


def mean_cell(ratios: list[float], cases: int) -> str:
    if not ratios:
        return ""
    return f"**{statistics.geometric_mean(ratios):.2f}**" + (
        f" ({len(ratios)} of {cases})" if len(ratios) < cases else ""
    )


def markdown(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows)]


def baseline_for(ours: Results, precision: str) -> dict[str, Times]:
    return recorded(precision) if BASELINE_DEVICE in devices(ours) else {}


def compare(ours: Results, peers: dict[str, Results], precision: str) -> dict[str, Times]:
    """Speed-ups by peer. Each is over the faster of the peer in this run and, on its GPU, the baseline."""
    baseline = baseline_for(ours, precision)
    measured = {peer: times(results) for peer, results in peers.items()}
    rivals = {peer: fastest([baseline.get(peer, {}), measured.get(peer, {})]) for peer in [*measured, *baseline]}
    rivals["best"] = fastest([*baseline.values(), *measured.values()])
    ratios = {
        peer: {name: rival[name] / time for name, time in times(ours).items() if name in rival}
        for peer, rival in rivals.items()
    }
    return {peer: column for peer, column in ratios.items() if column}


def table(ours: Results, peers: dict[str, Results], precision: str, untuned: Results | None = None) -> str:
    baseline, speed_ups = baseline_for(ours, precision), compare(ours, peers, precision)
    if untuned:
        gains = {name: time / times(ours)[name] for name, time in times(untuned).items() if name in times(ours)}
        speed_ups = {"tune=none": gains, **speed_ups}

    header = ["Case", "Kernels", "Error", "litefuse, µs", *(f"{peer}, µs" for peer in peers)]
    header += [*(f"Recorded {peer}, µs" for peer in baseline), *(f"Speed-up over {peer}" for peer in speed_ups)]
    rows = []
    groups = {
        "batch 1": [name for name in ours if ":" not in name and name not in OUTSIDE_MODELS + MODERN_MODELS],
        "modern suite": [name for name in ours if name in MODERN_MODELS],
        "larger batches": [name for name in ours if ":" in name],
        "outside the suite": [name for name in ours if name in OUTSIDE_MODELS],
    }
    for group, names in groups.items():
        for name in names:
            result = ours[name]
            row = [name, *([str(result.kernels), f"{result.error:.0e}"] if result.device else ["", ""])]
            row += [time_cell(results.get(name)) for results in (ours, *peers.values())]
            row += [f"{column[name]:.0f}" if name in column else "" for column in baseline.values()]
            rows.append(row + [f"{column[name]:.2f}" if name in column else "" for column in speed_ups.values()])
        if any(name in column for name in names for column in speed_ups.values()):
            means = [mean_cell([column[n] for n in names if n in column], len(names)) for column in speed_ups.values()]
            rows.append([f"**Geometric mean, {group}**", *[""] * (len(header) - len(means) - 1), *means])

    everyone = {"litefuse": ours, **peers}
    lines = ["; ".join(f"{who} ran on {devices(results)}" for who, results in everyone.items()) + ".", ""]
    lines += markdown(header, rows)
    failures = [
        f"- {who} failed on {name}: {' '.join(result.problem.split())[:300]}"
        for who, results in everyone.items()
        for name, result in results.items()
        if result.problem and name in ours
    ]
    return "\n".join(lines + (["", *failures] if failures else []))


def host_table(ours: Results) -> str:
    """What the host adds: copies, Python, and loading less the driver's start."""
    fields = {
        "Latency, µs": "latency_us",
        "With copies, µs": "end_to_end_us",
        "From Python, µs": "python_us",
        "First result, cold, ms": "first_result_ms",
        "First result, warm, ms": "warm_first_result_ms",
    }
    passed = {name: dataclasses.asdict(result) for name, result in ours.items() if not result.problem}
    shown = {title: key for title, key in fields.items() if any(values[key] for values in passed.values())}
    rows = [[name, *(f"{v[key]:.0f}" if v[key] else "" for key in shown.values())] for name, v in passed.items()]
    return "\n".join(markdown(["Case", *shown], rows)) if rows else ""


def split(runs: Runs) -> list[tuple[str, str, Results, dict[str, Results]]]:
    """Each of litefuse's runs, as its engine, its precision, its results and the peers' beside it."""
    theirs = {key: results for key, results in runs.items() if not key[0].startswith("litefuse")}
    return [
        (engine, precision, results, {peer: other for (peer, beside), other in theirs.items() if beside == precision})
        for (engine, precision), results in runs.items()
        if (engine, precision) not in theirs
    ]


def tables(runs: Runs) -> str:
    sections = []
    for engine, precision, ours, peers in split(runs):
        plain = engine.removesuffix("-fast").removesuffix("-full")
        untuned = runs.get((plain, precision)) if plain != engine else None
        sections += [f"### {engine}, {precision}", table(ours, peers, precision, untuned), host_table(ours)]
    return "\n\n".join(filter(None, sections))


def draw(runs: Runs, engines: list[str]) -> str:
    series = {
        devices(ours): compare(ours, peers, precision).get("best", {})
        for engine, precision, ours, peers in split(runs)
        if not engines or engine in engines
    }
    return chart.draw("Speed-up over the fastest peer", series)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files from compare.py --json")
    parser.add_argument("--chart", type=Path, help="write an SVG to this file")
    parser.add_argument("--engine", action="append", default=[], help="one to draw, as in litefuse-cuda-full")
    args = parser.parse_args()
    runs = read(args.results)
    print(tables(runs))
    if args.chart:
        store(args.chart, draw(runs, args.engine).encode())


if __name__ == "__main__":
    main()
