"""Times large attention and GEMMs in fp16 beside cuDNN and cuBLAS, and checks them against PyTorch in float.

litefuse's times include reading and writing floats at the ends. Exits with 1 if a result is wrong.
"""

import argparse
import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from case import distance, median_us
from command import TOLERANCE, Litefuse, load_arrays
from network import Network

torch = importlib.import_module("torch")
attention = importlib.import_module("torch.nn.attention")

# A model, its inputs, its weights, and what it computes from both as PyTorch's tensors.
Work = tuple[bytes, list[np.ndarray], list[np.ndarray], Callable[..., Any]]


def normal(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def long_attention() -> Work:
    def attend(*tensors: Any) -> Any:
        backends = attention.SDPBackend
        with attention.sdpa_kernel(backends.CUDNN_ATTENTION if tensors[0].dtype == torch.half else backends.MATH):
            return torch.nn.functional.scaled_dot_product_attention(*tensors)

    inputs = [normal(seed, 1, 12, 4096, 64) for seed in range(3)]
    net = Network(*(x.shape for x in inputs))
    return net.finish(net.attend(*net.inputs)), inputs, [], attend


def gemm_chain() -> Work:
    size = 4096
    weights = [normal(seed, size, size) * np.float32(size**-0.5) for seed in range(16)]
    net = Network((size, size))
    model = net.finish(reduce(net.dense, weights, net.inputs[0]))
    return model, [normal(16, size, size)], weights, lambda *tensors: reduce(torch.nn.functional.linear, tensors)


def library_us(compute: Callable[..., Any], tensors: list[Any]) -> float:
    compute(*tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        compute(*tensors)

    def run() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return median_us(run, runs=3000, seconds=0.45)  # As long as `litefuse bench`, since a hot GPU lowers its clock.


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litefuse", default=Path(__file__).parents[1] / "build/litefuse", help="the command")
    litefuse = Litefuse([str(parser.parse_args().litefuse)], scratch)
    print("| Work | litefuse | Library | Error |\n| --- | ---: | ---: | ---: |")
    errors = []
    for make in (long_attention, gemm_chain):
        model, inputs, weights, compute = make()
        (scratch / "model.tflite").write_bytes(model)
        options: list[object] = ["--backend=cuda", "--precision=f32_f16", "--json", "--output", scratch / "out.npz"]
        for k, x in enumerate(inputs):
            np.save(scratch / f"{k}.npy", x)
            options += ["--input", scratch / f"{k}.npy"]
        ours = json.loads(litefuse.call("bench", scratch / "model.tflite", *options))["latency_us"]
        tensors = [torch.from_numpy(x).cuda() for x in inputs + weights]
        theirs = library_us(compute, [x.half() for x in tensors])
        errors.append(distance(load_arrays(scratch / "out.npz")[0], compute(*tensors).cpu().numpy()))
        print(f"| {make.__name__} | {ours:.0f} | {theirs:.0f} | {errors[-1]:.1g} |", flush=True)
    return int(max(errors) > TOLERANCE["f32_f16"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
