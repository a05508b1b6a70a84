#!/usr/bin/env python3
"""Checks `model(inputs)` with CUDA tensors of PyTorch, JAX and CuPy, and times it beside `latency_us`.

It needs an NVIDIA GPU and PyTorch; the other two are tried if they are installed. Exits with 1 if a check fails.
"""

import argparse
import gc
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import litefuse
import numpy as np
import suite

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
torch = importlib.import_module("torch")

ALLOWED_US = 30
STALL_CYCLES = 20_000_000  # About 10 ms, so that the host is far ahead of a stream.


class Case:
    """A model with one input, two values for it, and what `invoke` makes of each."""

    def __init__(self, path: Path, precision: str) -> None:
        self.path, self.precision = path, precision
        self.model = self.load()
        detail = self.model.get_input_details()[0]
        self.arrays = [np.asarray(np.random.RandomState(i).rand(*detail["shape"]), detail["dtype"]) for i in (0, 1)]
        self.expected = [self.model(array) for array in self.arrays]
        self.tensors = [torch.from_numpy(array).cuda() for array in self.arrays]

    def load(self) -> litefuse.Interpreter:
        return litefuse.Interpreter(self.path, backend="cuda", precision=self.precision)

    def compare(self, outputs: dict[str, Any], which: int, fetch: Callable[[Any], Any] = lambda x: x.cpu()) -> None:
        for key, expected in self.expected[which].items():
            np.testing.assert_array_equal(np.asarray(fetch(outputs[key])), expected)


def outputs_are_the_callers(case: Case) -> None:
    model = case.load()
    results = [model(case.tensors[i % 2]) for i in range(50)]
    del model
    gc.collect()
    for i, outputs in enumerate(results):
        assert all(isinstance(x, torch.Tensor) and x.is_cuda for x in outputs.values())
        case.compare(outputs, i % 2)


def streams_are_ordered(case: Case) -> None:
    """The input is made late and spoiled at once, and the outputs are released while a late reader is queued."""
    streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
    torch.cuda.synchronize()
    results = []
    for i in range(60):
        with torch.cuda.stream(streams[i % 3]):
            x = torch.zeros_like(case.tensors[0])
            torch.cuda._sleep(STALL_CYCLES * (i % 4 == 0))
            x.copy_(case.tensors[i % 2])
            outputs = case.model(x)
            x.zero_()
            torch.cuda._sleep(STALL_CYCLES * (i % 5 == 0))
            results.append({key: value.clone() for key, value in outputs.items()})
        if i % 7 == 0:
            case.compare(case.model(case.arrays[1]), 1, np.asarray)
    torch.cuda.synchronize()
    for i, outputs in enumerate(results):
        case.compare(outputs, i % 2)


def odd_tensors(case: Case) -> None:
    x = case.tensors[0]
    case.compare(case.model(torch.stack([x, x], -1)[..., 1]), 0)
    case.compare(case.model(torch.cat([x.flatten()[:1], x.flatten()])[1:].view(x.shape)), 0)
    case.compare(case.model(x.clone().requires_grad_()), 0)
    case.compare(case.model(x.cpu()), 0)
    for model, bad in [
        (case.model, x.double()),
        (case.model, x.bfloat16()),
        (case.model, x[..., :1]),
        (litefuse.Interpreter(case.path, backend="cpu"), x),
    ]:
        try:
            model(bad)
        except ValueError:
            continue
        raise AssertionError(f"{bad.dtype} {list(bad.shape)} was taken by {model}")


def any_library(case: Case) -> None:
    class Stranger:
        def __init__(self, tensor: Any) -> None:
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    for i in range(4):
        x = torch.zeros_like(case.tensors[0])
        torch.cuda._sleep(STALL_CYCLES)
        case.compare(case.model(Stranger(x.copy_(case.tensors[i % 2]))), i % 2, lambda y: torch.from_dlpack(y).cpu())


def with_jax(case: Case) -> None:
    jax = importlib.import_module("jax")
    results = [case.model(jax.numpy.asarray(case.arrays[i % 2]) * 2 / 2) for i in range(40)]
    for i, outputs in enumerate(results):
        assert all(isinstance(x, jax.Array) and x.device.platform == "gpu" for x in outputs.values())
        case.compare(outputs, i % 2, lambda x: x + 0)
    on_host = jax.device_put(case.arrays[0], jax.devices("cpu")[0])
    case.compare(case.model(on_host), 0, np.asarray)


def with_cupy(case: Case) -> None:
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        case.compare(case.model(cupy.asarray(case.arrays[0], order="F")), 0, cupy.asnumpy)


def is_fast(case: Case) -> None:
    line = [sys.executable, "-m", "litefuse", "bench", str(case.path), "--json", "--backend=cuda"]
    latency = json.loads(subprocess.check_output([*line, "--precision", case.precision]))["latency_us"]
    stream, times = torch.cuda.current_stream(), []
    for _ in range(2000):
        start = time.perf_counter()
        case.model(case.tensors[0])
        stream.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    call = statistics.median(times[1000:])
    print(f"  latency_us {latency:.1f}; a call and a wait {call:.1f} us, which is {call - latency:.1f} more")
    assert call - latency <= ALLOWED_US


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["mobilenet_v2"], help="Names of the suite, or paths")
    parser.add_argument("--precision", default="f32_f16")
    arguments = parser.parse_args()
    checks = [is_fast, outputs_are_the_callers, streams_are_ordered, odd_tensors, any_library, with_jax, with_cupy]
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.models:
            print(name)
            case = Case(suite.get_model(name, Path(folder), Path(folder)), arguments.precision)
            for check in checks:
                try:
                    check(case)
                    print(f"  {check.__name__}: passed")
                except ModuleNotFoundError as error:
                    print(f"  {check.__name__}: skipped, as {error.name} is not installed")
                except Exception:
                    print(f"  {check.__name__}: FAILED\n{traceback.format_exc()}")
                    failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
