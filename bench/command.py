"""Times and checks litefuse through its command line, and through Python."""

import hashlib
import io
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from case import Case, Result, median_us
from suite import store

# The relative error allowed in each output.
TOLERANCE = {"f32": 1e-4, "f32_f16": 2e-2}
# Saturating outputs amplify rounding, on any engine. By model and precision; then by output, or None for all.
SENSITIVE: dict[tuple[str, str], dict[int | None, float]] = {
    ("pose_landmark_full", "f32"): {None: 5e-4},
    ("selfie_segmentation", "f32"): {None: 5e-4},
    ("pose_landmark_full", "f32_f16"): {1: 0.2, 2: 0.2},
}
# Drivers keep compiled kernels too, and a cold start must not find them.
CACHE_VARIABLES = ("LITEFUSE_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH", "POCL_CACHE_DIR")


def tolerance(model: str, precision: str, output: int) -> float:
    exceptions = SENSITIVE.get((model, precision), {})
    return exceptions.get(output, exceptions.get(None, TOLERANCE[precision]))


def load_arrays(source: Path) -> list[np.ndarray]:
    with np.load(source) as arrays:
        return [arrays[name] for name in arrays.files]


@dataclass
class Setup:
    """How litefuse is run, and what is timed besides its latency."""

    precision: str
    backend: str = "default"
    tune: str = "none"
    tune_seconds: float | None = None
    options: list[str] = field(default_factory=list)
    cache: Path | None = None  # Without one, each case begins with an empty cache.
    warm: bool = False
    python: bool = False

    @property
    def engine(self) -> str:
        return f"litefuse-{self.backend}" + ("" if self.tune == "none" else f"-{self.tune}")

    def keywords(self, batch: int) -> dict[str, Any]:
        backend = None if self.backend == "default" else self.backend
        given = {"backend": backend, "precision": self.precision, "tune": self.tune, "tune_seconds": self.tune_seconds}
        return {key: value for key, value in given.items() if value is not None} | {"batch": batch}

    def arguments(self, batch: int) -> list[str]:
        return [f"--{key.replace('_', '-')}={value}" for key, value in self.keywords(batch).items()] + self.options


def python_us(case: Case, setup: Setup, cache: Path) -> float:
    import litefuse

    os.environ["LITEFUSE_CACHE_DIR"] = str(cache)
    interpreter = litefuse.Interpreter(case.model, **setup.keywords(case.batch))
    interpreter.allocate_tensors()
    x, source = case.input(), interpreter.get_input_details()[0]["index"]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run() -> list[np.ndarray]:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return median_us(run)


class Litefuse:
    def __init__(self, command: list[str], scratch: Path) -> None:
        self.command, self.scratch = command, scratch

    def call(self, *arguments: object, cache: Path | None = None) -> str:
        variables = {**os.environ, **(dict.fromkeys(CACHE_VARIABLES, str(cache)) if cache else {})}
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=variables)
        if done.returncode:
            raise RuntimeError(done.stderr.strip() or f"litefuse ended with status {done.returncode}")
        return done.stdout

    def reference(self, model: Path, images: np.ndarray, folder: Path) -> list[np.ndarray]:
        """What the CPU reference makes of the images. It is kept in `folder`, under a hash of them and the model."""
        digest = hashlib.sha256(model.read_bytes())
        digest.update(images.tobytes())
        kept = folder / f"{model.stem}-{digest.hexdigest()[:16]}.npz"
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=self.scratch) as own:
                source, target = Path(own, "input.npy"), Path(own, "output.npz")
                np.save(source, images)
                options = ["--backend=cpu", "--device=0", "--precision=f32", "--storage=buffer"]
                self.call("run", model, "--batch", len(images), "--input", source, "--output", target, *options)
                packed = io.BytesIO()
                np.savez_compressed(packed, *load_arrays(target))
                store(kept, packed.getvalue())
        return load_arrays(kept)

    def measure(self, case: Case, setup: Setup) -> Result:
        """One process tunes, times and gives the outputs that are checked."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as own:
            source, target, cache = Path(own, "input.npy"), Path(own, "output.npz"), setup.cache or Path(own)
            np.save(source, case.input())
            command = ["bench", case.model, "--json", "--input", source, *setup.arguments(case.batch)]
            try:
                timing = json.loads(self.call(*command, "--output", target, cache=cache))
                again = json.loads(self.call(*command, "--runs=1", cache=cache)) if setup.warm else None
                from_python = python_us(case, setup, cache) if setup.python else 0
            except (RuntimeError, ValueError) as error:
                return Result(problem=str(error))
            actual = load_arrays(target)
        errors = [case.error(actual, [k]) for k in range(len(case.expected))]
        wrong = [k for k, error in enumerate(errors) if error > tolerance(case.model.stem, setup.precision, k)]
        return Result(
            problem="; ".join(f"output {k} is off by {errors[k]:.2g}" for k in wrong),
            device=f"{timing['device']} ({timing['backend']}, {timing['precision']}, tune={timing['tune']})",
            latency_us=timing["latency_us"],
            error=max(errors),
            kernels=timing["kernels"],
            first_result_ms=0 if setup.cache else timing["first_result_ms"] - timing["driver_start_ms"],
            warm_first_result_ms=again["first_result_ms"] - again["driver_start_ms"] if again else 0,
            end_to_end_us=timing["end_to_end_us"],
            python_us=from_python,
            tuning=timing["tuning"],
        )
