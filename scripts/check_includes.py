"""Checks that each folder of src/ includes only the folders below it, and the public headers none."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

FOUNDATION = {"base", "target", "tensor"}
# What each folder may include besides itself and the foundation.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "target": set(),
    "tensor": set(),
    "graph": set(),
    "reference": {"graph"},
    "lower": {"graph", "reference"},
    "host": {"graph", "lower"},
    "tflite": {"graph", "lower"},
    "passes": {"graph", "reference"},
    "ir": set(),
    "kernels": {"ir"},
    "print": {"ir"},
    "compiler": {"graph", "passes", "kernels", "ir"},
    "device": {"ir"},
    "backends": {"device", "ir"},
}
MAY_INCLUDE["runtime"] = (set(MAY_INCLUDE) - {"backends"}) | {"litefuse"}
MAY_INCLUDE["api"] = MAY_INCLUDE["runtime"] | {"runtime"}
BACKEND_REGISTRY = Path("runtime/devices.cpp")


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if match := re.match(r'\s*#\s*include "(.+)"', line):
            yield number, Path(match[1])


def is_allowed(source: Path, header: Path) -> bool:
    """Both paths are relative to src/."""
    folder, other = source.parts[0], header.parts[0]
    if ".." in header.parts:
        return False
    if other == "backends":
        return source == BACKEND_REGISTRY or source.parts[:2] == header.parts[:2]
    if folder == "base":
        return other == "base"
    return other == folder or other in FOUNDATION | MAY_INCLUDE.get(folder, set())


def faults() -> Iterator[str]:
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cpp"):
            source = path.relative_to(ROOT / "src")
            for number, header in includes(path):
                if not is_allowed(source, header):
                    yield f"src/{source}:{number}: {source.parts[0]} may not include {header}"
    for path in sorted((ROOT / "include").rglob("*.h")):
        for number, header in includes(path):
            if header.parts[0] != "litefuse":
                yield f"{path.relative_to(ROOT)}:{number}: a public header may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
