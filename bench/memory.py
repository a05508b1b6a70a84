"""Measures the memory that weights take while a model loads, and under more shapes and signatures.

Each case runs in a process of its own, on Linux. On a CPU driver such as lavapipe the process also holds the device's
copy, so the figures count both. They are in multiples of the file's size, above a process that ran a tiny model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import flatbuffers
import litefuse
import numpy as np
from ai_edge_litert import schema_py_generated as schema

WIDTH = 2048
# What each figure may be at most.
LIMITS = {
    "float32: peak": 2.5,
    "int8: peak": 2.5,
    "float16: peak": 3.5,
    "float32: seven more shapes": 1.0,
    "float32: a second signature": 1.0,
}


def table(kind: str, **fields: Any) -> Any:
    record = getattr(schema, kind + "T")()
    vars(record).update(fields)
    return record


def chain(kind: str, layers: int, width: int) -> bytes:
    """Fully connected layers, under two signatures of 1 and 4 rows. "int8" quantizes the activations too."""
    random = np.random.default_rng(0)
    operators = [schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.DEQUANTIZE]
    codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in operators]
    model = table("Model", version=3, subgraphs=[], buffers=[table("Buffer")], operatorCodes=codes, signatureDefs=[])
    for _ in range(layers):
        integers = random.integers(-127, 128, (width, width), np.int8)
        weights = integers if kind == "int8" else (integers / np.float32(74 * width**0.5)).astype(kind)
        model.buffers.append(table("Buffer", data=weights.reshape(-1).view(np.uint8)))

    def add_signature(rows: int) -> None:
        graph = table("SubGraph", tensors=[], operators=[], inputs=[0])

        def tensor(shape: list[int], dtype: str, scale: float = 0.05, buffer: int = 0) -> int:
            scaling = table("QuantizationParameters", scale=[scale], zeroPoint=[0]) if dtype == "int8" else None
            code = getattr(schema.TensorType, dtype.upper())
            name = f"t{len(graph.tensors)}"
            graph.tensors.append(
                table("Tensor", shape=shape, type=code, name=name, buffer=buffer, quantization=scaling)
            )
            return len(graph.tensors) - 1

        activations = "int8" if kind == "int8" else "float32"
        x = tensor([rows, width], activations)
        for layer in range(layers):
            matrix = tensor([width, width], kind, 1 / (74 * width**0.5), layer + 1)
            if kind == "float16":
                widened = tensor([width, width], "float32")
                graph.operators.append(table("Operator", opcodeIndex=1, inputs=[matrix], outputs=[widened]))
                matrix = widened
            y = tensor([rows, width], activations)
            graph.operators.append(table("Operator", opcodeIndex=0, inputs=[x, matrix, -1], outputs=[y]))
            x = y
        graph.outputs = [x]
        ends = [[table("TensorMap", name=name, tensorIndex=index)] for name, index in [("x", 0), ("y", x)]]
        key, index = f"rows{rows}", len(model.subgraphs)
        model.signatureDefs.append(
            table("SignatureDef", signatureKey=key, subgraphIndex=index, inputs=ends[0], outputs=ends[1])
        )
        model.subgraphs.append(graph)

    add_signature(1)
    add_signature(4)
    builder = flatbuffers.Builder(layers * width * width * np.dtype(kind).itemsize + 2**16)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def status(field: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def measure(tiny: Path, path: Path, backend: str, more: bool) -> dict[str, float]:
    def run(interpreter: litefuse.Interpreter, rows: int) -> None:
        [detail] = interpreter.get_input_details()
        interpreter.resize_tensor_input(detail["index"], [rows, detail["shape"][1]])
        interpreter.allocate_tensors()
        interpreter.invoke()

    warm = litefuse.Interpreter(str(tiny), backend=backend, precision="f32")
    run(warm, 1)
    size, before = path.stat().st_size, status("VmRSS")
    interpreter = litefuse.Interpreter(str(path), backend=backend, precision="f32")
    run(interpreter, 1)
    figures = {"peak": (status("VmHWM") - before) / size}
    if more:
        before = status("VmRSS")
        runner = interpreter.get_signature_runner("rows4")
        runner(x=np.zeros((4, WIDTH), np.float32))
        figures["a second signature"] = (status("VmRSS") - before) / size
        before = status("VmRSS")
        for rows in (2, 3, 5, 8, 9, 12, 16):
            run(interpreter, rows)
        figures["seven more shapes"] = (status("VmRSS") - before) / size
    return figures


def measure_kind(kind: str, megabytes: int, backend: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        tiny, path = Path(folder, "tiny.tflite"), Path(folder, "model.tflite")
        tiny.write_bytes(chain(kind, 2, 256))
        path.write_bytes(chain(kind, max(megabytes * 2**20 // (WIDTH**2 * np.dtype(kind).itemsize), 1), WIDTH))
        command = [sys.executable, __file__, f"--backend={backend}", f"--kinds={kind}", "--child", str(tiny), str(path)]
        figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {f"{kind}: {name}": figure for name, figure in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="vulkan")
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--kinds", default="float32,int8,float16")
    parser.add_argument("--child", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.child[0], options.child[1], options.backend, options.kinds == "float32")))
        return
    print("| Case | Times the file | Limit |\n| --- | --- | --- |")
    within = True
    for kind in options.kinds.split(","):
        for name, figure in measure_kind(kind, options.megabytes, options.backend).items():
            print(f"| {name} | {figure:.2f} | {LIMITS[name]} |", flush=True)
            within &= figure <= LIMITS[name]
    sys.exit(0 if within else "a figure is above its limit")


if __name__ == "__main__":
    main()
