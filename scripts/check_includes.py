"""Checks that each folder of src/ includes only the folders below it, that no two files include each other, that
the front ends stay on the API, and that the public headers include only each other."""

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
    "graph/build": {"graph", "reference"},
    "graph/pad": {"graph", "graph/build"},
    "reference": {"graph"},
    "litert": {"graph", "graph/build", "reference"},
    "passes": {"graph", "reference"},
    "ir": set(),
    "kernels": {"ir"},
    "print": {"ir"},
    "compiler": {"graph", "passes", "kernels", "ir"},
    "device": {"ir"},
    "backends": {"device", "ir"},
}
ABOVE_THE_COMPILER = (set(MAY_INCLUDE) - {"backends"}) | {"litefuse", "runtime", "tuning"}
MAY_INCLUDE |= {
    "runtime": ABOVE_THE_COMPILER,
    "tuning": ABOVE_THE_COMPILER,
    "diagnostics": ABOVE_THE_COMPILER,
    "lm": ABOVE_THE_COMPILER,
    "selftest": ABOVE_THE_COMPILER,
    "api": ABOVE_THE_COMPILER | {"diagnostics", "lm", "selftest"},
}
FRONT_ENDS = ("cli", "python", "delegate")
BEHIND_THE_API = {"runtime", "diagnostics", "lm", "selftest", "compiler", "device", "backends", "ir", "print"}
BACKEND_REGISTRY = Path("runtime/devices.cpp")


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if match := re.match(r'\s*#\s*include "(.+)"', line):
            yield number, Path(match[1])


def folder_of(path: Path) -> str:
    """The innermost folder that the table names."""
    inner = "/".join(path.parts[:2])
    return inner if inner in MAY_INCLUDE else path.parts[0]


def is_allowed(source: Path, header: Path) -> bool:
    """Both paths are relative to src/."""
    folder, other = folder_of(source), folder_of(header)
    if ".." in header.parts:
        return False
    if other == "backends":
        return source == BACKEND_REGISTRY or source.parts[:2] == header.parts[:2]
    if folder == "base":
        return other == "base"
    return other == folder or other in FOUNDATION | MAY_INCLUDE.get(folder, set())


def faults() -> Iterator[str]:
    uses = set()  # A header and its source file count as one.
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cpp"):
            source = path.relative_to(ROOT / "src")
            for number, header in includes(path):
                uses.add((source.with_suffix(""), header.with_suffix("")))
                if not is_allowed(source, header):
                    yield f"src/{source}:{number}: {folder_of(source)} may not include {header}"
    for first, second in sorted(uses):
        if first < second and (second, first) in uses:
            yield f"src/{first} and src/{second} include each other"
    for folder in FRONT_ENDS:
        for path in sorted([*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]):
            for number, header in includes(path):
                if header.parts[0] in BEHIND_THE_API or header == Path("api/access.h"):
                    yield f"{path.relative_to(ROOT)}:{number}: a front end may not include {header}"
    for path in sorted((ROOT / "include").rglob("*.h")):
        for number, header in includes(path):
            if header.parts[0] != "litefuse":
                yield f"{path.relative_to(ROOT)}:{number}: a public header may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
