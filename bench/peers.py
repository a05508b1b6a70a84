"""Times and checks the same networks in other engines. Cases compile side by side, then run one at a time."""

import importlib
import multiprocessing as mp
import os
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import litert_gpu
import modern_suite
import numpy as np
from case import Case, Result, distance, median_us
from model import Model
from translate import Jax, Torch, translate

# torch.compile's options. Every PyTorch peer is then replayed as one CUDA graph.
COMPILE_OPTIONS: dict[str, dict[str, Any] | None] = {
    "cudnn": None,
    "inductor": {"freezing": True},
    "inductor-tuned": {"freezing": True, "max_autotune": True, "conv_1x1_as_mm": True},
}
PACKAGES = dict.fromkeys(COMPILE_OPTIONS, "torch") | {"xla": "jax", "litert-gpu": "ai_edge_litert"}
# What a peer computes in, beside each of litefuse's precisions, and the error allowed in all its outputs together.
PRECISIONS = {"f32": ("float32", 1e-3), "f32_f16": ("float16", 1e-1)}

Run = Callable[[], Any]


def import_torch() -> Any:
    import torch

    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    return torch


def torch_peer(peer: str, model: Model, x: np.ndarray, dtype: str, gpu: Any) -> tuple[Run, str]:
    torch, lib = import_torch(), Torch(dtype, "cuda")
    f, weights = translate(model, lib)
    base: Any = torch.nn.Module

    class Net(base):  # type: ignore[misc]  # Freezing folds parameters only.
        def __init__(self) -> None:
            super().__init__()
            self.weights = torch.nn.ParameterList(weights.values())

        def forward(self, x: Any) -> Any:
            return f(dict(zip(weights, self.weights)), x)  # noqa: B905 (the form that torch.compile traces)

    return replay(peer, Net().eval(), lib.constant(x), dtype, gpu)


def original_peer(peer: str, case: Case, dtype: str, gpu: Any) -> tuple[Run, float, str]:
    """The network as PyTorch's users run it, with its fused attention. It is held against itself in float32."""
    torch = import_torch()
    net, x = modern_suite.original(case.model.stem).cuda(), torch.from_numpy(case.input()).cuda()
    with gpu:
        expected = net(x[:1]).cpu().numpy()
    net = net.to(getattr(torch, dtype)).to(memory_format=torch.channels_last)
    x = x.to(getattr(torch, dtype)) if x.is_floating_point() else x
    run, device = replay(peer, net, x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x, dtype, gpu)
    return run, distance(run()[-1:].float().cpu().numpy(), expected), device


def replay(peer: str, net: Any, on_gpu: Any, dtype: str, gpu: Any) -> tuple[Run, str]:
    torch = import_torch()
    with gpu:  # cuDNN picks its kernels by timing them.
        net(on_gpu)
        torch.cuda.synchronize()
    if options := COMPILE_OPTIONS[peer]:
        net = torch.compile(net, options=options)
    for _ in range(3):
        net(on_gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = net(on_gpu)
    stream = torch.cuda.current_stream()

    def run(_alive: Any = (net, on_gpu)) -> Any:
        graph.replay()
        stream.synchronize()
        return outputs

    return run, f"{torch.cuda.get_device_name()} (PyTorch {torch.__version__}, {dtype})"


def xla_peer(model: Model, x: np.ndarray, dtype: str) -> tuple[Run, str]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_FLAGS"] = "--xla_gpu_enable_command_buffer=+CUDNN --xla_gpu_graph_min_graph_size=1"
    lib = Jax(dtype)
    lib.jax.config.update("jax_default_matmul_precision", "float32" if dtype == "float32" else "default")
    f, weights = translate(model, lib)
    on_gpu = lib.constant(x)
    compiled = lib.jax.jit(lambda x: f(weights, x)).lower(on_gpu).compile()
    device = f"{lib.jax.devices()[0].device_kind} (JAX {lib.jax.__version__}, {dtype})"
    return lambda: lib.jax.block_until_ready(compiled(on_gpu)), device


def load(peer: str, case: Case, dtype: str, gpu: Any) -> tuple[Run, float, str]:
    """Gives a run, its error, and the device."""
    if isinstance(case, modern_suite.SampledCase):
        return original_peer(peer, case, dtype, gpu)
    if peer == "litert-gpu":
        run, actual, device = litert_gpu.load(case, dtype)
    else:
        model, x = Model(case.model.read_bytes()), case.input()
        run, device = xla_peer(model, x, dtype) if peer == "xla" else torch_peer(peer, model, x, dtype, gpu)
        actual = [np.asarray(y if peer == "xla" else y.cpu().numpy(), np.float32) for y in run()]
    return run, case.error(actual, list(range(len(actual)))), device


def worker(peer: str, precision: str, gpu: Any, parent: Connection) -> None:
    """Sends a result after each step: importing, compiling and checking the case that it receives, and timing it."""
    dtype, tolerance = PRECISIONS[precision]
    try:
        importlib.import_module("torch._inductor.compile_fx" if COMPILE_OPTIONS.get(peer) else PACKAGES[peer])
        parent.send(Result())
        case: Case = parent.recv()
        start = time.perf_counter()
        run, error, device = load(peer, case, dtype, gpu)
    except Exception as failure:
        parent.send(Result(problem=f"{type(failure).__name__}: {failure}"))
        return
    result = Result(device=device, error=error, first_result_ms=(time.perf_counter() - start) * 1e3)
    result.problem = f"the outputs are off by {result.error:.2g}" if result.error > tolerance else ""
    parent.send(result)
    parent.recv()
    result.latency_us = median_us(run)
    parent.send(result)
    parent.recv()  # Its exit would disturb the next one's timing.


class Job:
    """One peer on one case, in a process of its own."""

    def __init__(self, peer: str, precision: str, case: str, gpu: Any) -> None:
        self.peer, self.precision, self.case, self.result = peer, precision, case, Result()
        context: Any = mp.get_context("forkserver" if PACKAGES[peer] == "torch" else "spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=worker, args=(peer, precision, gpu, theirs))
        self.process.start()
        theirs.close()

    def send(self, message: object) -> None:
        try:
            if not self.result.problem:
                self._pipe.send(message)
        except OSError:
            self.result = Result(problem="its process died")

    def wait(self, deadline: float) -> None:
        try:
            if not self.result.problem:
                ready = self._pipe.poll(max(deadline - time.monotonic(), 0))
                self.result = self._pipe.recv() if ready else Result(problem="not ready in time")
        except (EOFError, OSError):
            self.result = Result(problem="its process died")
        if self.result.problem:
            self.process.kill()


class Peers:
    """Between the calls of its methods after `start`, all its processes are idle."""

    def __init__(self, patience: float) -> None:
        self._patience, self._gpu = patience, mp.get_context("spawn").Lock()
        self._jobs: list[Job] = []

    def start(self, peers: list[str], precisions: list[str], cases: list[str]) -> None:
        """Returns when all have imported their packages."""
        os.environ.update(OMP_NUM_THREADS="2", TORCHINDUCTOR_COMPILE_THREADS="2")
        mp.set_forkserver_preload(["torch"])  # So that it is imported once for all.
        for peer in peers:
            own = [c for c in cases if peer in COMPILE_OPTIONS or c.partition(":")[0] not in modern_suite.INPUT_SHAPES]
            for precision in precisions:
                self._jobs += [Job(peer, precision, case, self._gpu) for case in own]
        self._wait()

    def _wait(self) -> None:
        deadline = time.monotonic() + self._patience
        for job in self._jobs:
            job.wait(deadline)

    def measure(self, cases: dict[str, Case]) -> Iterator[Job]:
        for job in self._jobs:
            job.send(cases[job.case])
        self._wait()
        for job in self._jobs:
            job.send("time")
            job.wait(time.monotonic() + self._patience)
            yield job

    def close(self) -> None:
        for job in self._jobs:
            job.process.kill()
