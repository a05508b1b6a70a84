"""Compiles litefuse's kernels with real compilers for GPUs that need not be present, and reports registers and spills.

scripts/registers sets up the compilers and then calls this. It exits with 1 if any kernel spills or is refused.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import suite

ROOT = Path(__file__).resolve().parents[1]
CROSS = ROOT / "build-cross"


@dataclass
class Usage:
    registers: int | None = None  # Of 32 bits, in one thread.
    spills: int = 0  # In the compiler's own unit.
    is_refused: bool = False


def output_of(*command: str | Path, **variables: str | Path) -> str:
    environment = os.environ | {"MESA_SHADER_CACHE_DISABLE": "true"} | {k: str(v) for k, v in variables.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def statistics(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^.+\t(.+)\t(\d+)$", output, re.MULTILINE)}


def on_radv(chip: str, kernel: Path) -> Usage:
    libraries = CROSS / "mesa-amd64/usr/lib/x86_64-linux-gnu"
    found = statistics(
        output_of(
            *(CROSS / "x86_64/pipeline_statistics", "32", kernel),
            LD_LIBRARY_PATH=libraries,
            LD_PRELOAD=libraries / "libamdgpu_noop_drm_shim.so",
            AMDGPU_GPU_ID=chip,
            VK_ICD_FILENAMES=CROSS / "mesa-amd64/usr/share/vulkan/icd.d/radeon_icd.json",
        )
    )
    if found["Refused"]:
        return Usage(is_refused=True)
    # Scalar registers spill into vector ones, which costs no memory access.
    return Usage(found["VGPRs"], max(found["Spilled VGPRs"], found["Scratch size"]))


def under_qemu(driver: str, subgroup_size: int, kernel: Path, **variables: str) -> str:
    mesa = CROSS / "mesa-arm64"
    return output_of(
        *("qemu-aarch64", "-L", mesa, "-E", f"LD_PRELOAD=lib{driver}_noop_drm_shim.so"),
        *(CROSS / "aarch64/pipeline_statistics", str(subgroup_size), kernel),
        VK_ICD_FILENAMES=mesa / f"usr/share/vulkan/icd.d/{driver}_icd.json",
        **variables,
    )


def on_turnip(kernel: Path) -> Usage:
    found = statistics(under_qemu("freedreno", 64, kernel, FD_GPU_ID="740"))
    if found["Refused"]:
        return Usage(is_refused=True)
    return Usage(4 * found["Registers used"], found["STP Count"])  # Its registers are vectors of four.


def on_panvk(kernel: Path) -> Usage:
    output = under_qemu("panfrost", 16, kernel, PAN_GPU_ID="a867", BIFROST_MESA_DEBUG="shaderdb")
    if statistics(output)["Refused"]:
        return Usage(is_refused=True)
    # A kernel has either all 64 registers, or half of them and twice the threads.
    threads, spills = re.findall(r"(\d+) threads, .* (\d+):\d+ spills:fills", output)[-1]
    return Usage(64 // int(threads), int(spills))


def on_ocloc(chip: str, kernel: Path) -> Usage:
    output = output_of("ocloc", "compile", "-file", kernel, "-device", chip, "-out_dir", kernel.parent / chip)
    return Usage(spills=sum(map(int, re.findall(r"spilled around (\d+)", output))))


# For each GPU, litefuse's target and the compiler.
GPUS: dict[str, tuple[str, Callable[[Path], Usage]]] = {
    "navi21": ("navi21", partial(on_radv, "navi21")),
    "navi31": ("navi31", partial(on_radv, "navi31")),
    "adreno740": ("adreno740", on_turnip),
    "mali-g610": ("mali-g610", on_panvk),
    "dg2": ("intel", partial(on_ocloc, "dg2")),
    "tgllp": ("intel", partial(on_ocloc, "tgllp")),
}


def measure(gpu: str, kernel: Path) -> Usage:
    """Results are kept by the kernel's code, since the compilers under qemu are slow."""
    stored = CROSS / "registers" / gpu / f"{hashlib.sha256(kernel.read_bytes()).hexdigest()}.json"
    if not stored.exists():
        suite.store(stored, json.dumps(asdict(GPUS[gpu][1](kernel))).encode())
    return Usage(**json.loads(stored.read_text()))


def measure_model(args: argparse.Namespace, gpu: str, precision: str, model: Path) -> list[Usage]:
    """Names each kernel that spills, with its schedule."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        options = ["--target", GPUS[gpu][0], "--precision", precision, "--emit", folder]
        listing = output_of(args.litefuse, "inspect", model, *options)
        kernels = sorted(Path(folder).iterdir())
        usages = list(pool.map(partial(measure, gpu), kernels))
    for number, usage in enumerate(usages):
        if usage.spills or usage.is_refused:
            launch = re.findall(rf"^ +\d+ +{number} +\d+ +(\d+) +\d+ +[\d.]+ +(.*)$", listing, re.MULTILINE)[:1]
            problem = "is refused" if usage.is_refused else f"spills {usage.spills}"
            schedule = "".join(f"; {threads} threads, {text}" for threads, text in launch)
            print(f"{gpu}, {precision}, {model.stem}: kernel {number} {problem}{schedule}", file=sys.stderr)
    return usages


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", default=["single"], help="models or groups of the benchmark, or paths (default: single)")
    add("--gpus", default=",".join(GPUS), help="default: %(default)s")
    add("--precisions", default="f32,f32_f16", help="default: %(default)s")
    add("--models", type=Path, default=ROOT / "build/bench", help="keeps downloaded and generated models")
    add("--litefuse", type=Path, default=ROOT / "build/litefuse")
    args = parser.parse_args()
    if unknown := set(args.gpus.split(",")) - set(GPUS):
        parser.error(f"there is no GPU {min(unknown)}; the GPUs are {', '.join(GPUS)}")
    names = [name for word in args.cases for name in suite.CASE_GROUPS.get(word, [word])]
    models = [suite.get_model(name, args.models, args.models) for name in names]

    rows = ["| GPU | Precision | Kernels | Median registers | Most | Spill or are refused |", "| --- " * 6 + "|"]
    failures = 0
    for gpu in args.gpus.split(","):
        for precision in args.precisions.split(","):
            usages = [usage for model in models for usage in measure_model(args, gpu, precision, model)]
            counts = sorted(usage.registers for usage in usages if usage.registers is not None)
            registers = f"{counts[len(counts) // 2]} | {counts[-1]}" if counts else " | "
            failed = sum(usage.spills > 0 or usage.is_refused for usage in usages)
            rows.append(f"| {gpu} | {precision} | {len(usages)} | {registers} | {failed} |")
            failures += failed
    print("\n".join(rows))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
