"""Times any models, such as quantized and audio ones, beside LiteRT's XNNPACK, and checks litefuse's outputs.

LiteRT's times and outputs are kept in a folder. Where that has a model's record, LiteRT need not be installed.
"""

import argparse
import hashlib
import json
import platform
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from case import distance, median_us
from command import Litefuse, load_arrays

ROOT = Path(__file__).parents[1]
Record = dict[str, np.ndarray]


def processor() -> str:
    description = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", description.read_text()) if description.exists() else None
    return found[1] if found else platform.processor()


def sample(detail: dict[str, Any]) -> np.ndarray:
    """Smooth waves over the whole range. Plain integers may be indices, so they stay small."""
    shape, dtype = tuple(detail["shape"]), np.dtype(detail["dtype"])
    random = np.random.RandomState(detail["index"])
    phase = sum((axis * random.uniform(0.05, 0.4) for axis in np.indices(shape)), start=np.zeros(shape))
    unit = 0.5 + 0.4 * np.sin(phase) + random.uniform(-0.1, 0.1, shape)
    if dtype.kind in "fb":
        return np.asarray(unit * 2 - 1 if dtype.kind == "f" else unit > 0.5, dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize <= 2 else (0, 100)
    return np.asarray(low + unit * (high - low), dtype)


def make_record(model: Path, threads: int) -> Record:
    from ai_edge_litert import interpreter as litert

    def first_run(kernels: str) -> tuple[Any, list[np.ndarray], list[np.ndarray]]:
        resolver = litert.OpResolverType[kernels]
        interpreter = litert.Interpreter(str(model), num_threads=threads, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        inputs = [sample(detail) for detail in interpreter.get_input_details()]
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        return interpreter, inputs, [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]

    interpreter, inputs, default = first_run("AUTO")
    try:
        reference = first_run("BUILTIN_REF")[2]
    except (RuntimeError, ValueError):  # That set lacks some ops.
        reference = default
    # One thread's own time is not lengthened by other work on the machine.
    microseconds = median_us(
        interpreter.invoke, seconds=2, clock=time.thread_time if threads == 1 else time.perf_counter
    )
    record = {"microseconds": np.array(microseconds), "processor": np.array(processor())}
    for prefix, arrays in (("input", inputs), ("default", default), ("reference", reference)):
        record |= {f"{prefix}_{k}": array for k, array in enumerate(arrays)}
    return record


def get_record(model: Path, folder: Path, threads: int) -> Record:
    path = folder / f"{model.stem}-{hashlib.sha256(model.read_bytes()).hexdigest()[:16]}-{threads}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        arrays: dict[str, Any] = make_record(model, threads)
        np.savez_compressed(path, **arrays)
    return dict(np.load(path))


def numbered(record: Record, prefix: str) -> list[np.ndarray]:
    return [array for key, array in record.items() if key.startswith(prefix)]


def difference(actual: list[np.ndarray], expected: list[np.ndarray]) -> str:
    """Of the worst output: in steps and how many differ if all are integers, and else the relative L2 error."""
    pairs = list(zip(actual, expected, strict=True))
    if all(np.array_equal(ours, theirs) for ours, theirs in pairs):
        return "none"
    if any(theirs.dtype.kind == "f" or ours.shape != theirs.shape for ours, theirs in pairs):
        return f"{max(distance(ours, theirs) for ours, theirs in pairs):.1g}"
    steps = np.concatenate([np.abs(ours.astype(np.int64) - theirs).ravel() for ours, theirs in pairs])
    return f"{np.mean(steps > 0):.1%}, by up to {steps.max()}"


def measure(litefuse: Litefuse, model: Path, record: Record, options: list[str]) -> list[str]:
    inputs: list[object] = []
    for k, array in enumerate(numbered(record, "input")):
        np.save(path := litefuse.scratch / f"{k}.npy", array)
        inputs += ["--input", path]
    litefuse.call("run", model, *inputs, "--output", outputs := litefuse.scratch / "outputs.npz", *options)
    timing = json.loads(litefuse.call("bench", model, "--json", *inputs, *options))
    return [
        difference(load_arrays(outputs), numbered(record, "reference")),
        f"{timing['latency_us']:.0f}",
        f"{timing['end_to_end_us']:.0f}",
        f"{record['microseconds'] / timing['end_to_end_us']:.2f}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, as in --precision=f32, go to litefuse."
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--records", type=Path, default=ROOT / "build/bench", help="the folder for LiteRT's results")
    parser.add_argument("--threads", type=int, default=1, help="XNNPACK's")
    parser.add_argument("--litefuse", default=shutil.which("litefuse") or ROOT / "build/litefuse", help="the command")
    parser.add_argument("--only-litert", action="store_true", help="make the records, and leave litefuse out")
    args, options = parser.parse_known_args()
    heads = ["Model", "XNNPACK, µs", "Its difference from the reference"]
    if not args.only_litert:
        heads += ["litefuse's difference", "litefuse, µs", "With copies, µs", "Speed-up"]
    print(f"| {' | '.join(heads)} |\n| --- |{' ---: |' * (len(heads) - 1)}")
    processors, failed = set(), False
    for model in args.models:
        record = get_record(model, args.records, args.threads)
        processors.add(str(record["processor"]))
        cells = [model.stem, f"{record['microseconds']:.0f}"]
        cells.append(difference(numbered(record, "default"), numbered(record, "reference")))
        with tempfile.TemporaryDirectory() as scratch:
            try:
                if not args.only_litert:
                    cells += measure(Litefuse([str(args.litefuse)], Path(scratch)), model, record, options)
            except RuntimeError as error:
                failed = True
                cells.append(f"failed: {error}")
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nXNNPACK ran on {args.threads} thread(s) of: {', '.join(sorted(processors))}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
