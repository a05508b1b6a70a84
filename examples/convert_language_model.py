"""Converts a language model from Hugging Face to a .litertlm file, with int8 weights. It needs litert-torch 0.10."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path


def convert(model: str, output: Path, cache_length: int) -> None:
    # litert-torch's patches of transformers do not work with its optional package `kernels`.
    os.environ["USE_HUB_KERNELS"] = "0"
    sys.modules["kernels"] = None  # type: ignore[assignment]
    # Its exporter of image models imports TensorFlow, which text does not need.
    sys.modules["tensorflow.lite.python"] = importlib.import_module("ai_edge_litert")
    exporter = importlib.import_module("litert_torch.generative.export_hf.export")

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        exporter.export(model, folder, prefill_lengths=[128], cache_length=cache_length)
        Path(folder, "model.litertlm").replace(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("output", type=Path, help="the .litertlm file")
    parser.add_argument("--cache-length", type=int, default=4096, help="the most tokens (default: %(default)s)")
    arguments = parser.parse_args()
    convert(arguments.model, arguments.output, arguments.cache_length)


if __name__ == "__main__":
    main()
