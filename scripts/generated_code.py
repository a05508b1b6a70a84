#!/usr/bin/env python3
"""Writes the code that litefuse generates for the test models, and compares it between two commits or builds.

    scripts/generated_code.py write build FOLDER [MODEL...]
    scripts/generated_code.py compare main build [MODEL...]

A side is a build folder, a commit, or for `compare` a folder that `write` has filled. The op cases and the models of
bench/hollow are always taken. A MODEL is a .tflite or .tflite.xz file, or a folder of them. `compare` ignores the names
of kernels, of helper functions and macros and their parameters, and of cases; it exits with 1 if anything else differs.
"""

import argparse
import difflib
import hashlib
import itertools
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build" / "generated-code"
WRITER = "litefuse_write_code"
MARKER = "written-by-generated_code"  # Only a folder with this file is ever emptied.
SHOWN_FILES, SHOWN_LINES = 20, 40

# A line at the left margin and the indented lines and closing brace after it.
TOP_LEVEL_BLOCK = re.compile(r"^.+\n(?:[ }].*\n)*", re.MULTILINE)
HELPER = re.compile(r"#define (\w+)(?:\((.*?)\))?|(?!#)[^=\n]*?\b(?!__)(\w+)\(([^()]*)\) \{")


def rename(text: str, names: dict[str, str]) -> str:
    """Leaves members and string literals, which hold PTX, as they are."""
    if not names:
        return text
    return re.sub(rf'"[^"\n]*"|(?<![.\w])(?:{"|".join(names)})\b', lambda word: names.get(word[0], word[0]), text)


def kernel_without_names(code: str) -> str:
    """Numbers the helpers in the order of their first use. Printers sort them by name, so their order is dropped."""
    helpers: list[tuple[str, str]] = []
    rest = ""
    for block in TOP_LEVEL_BLOCK.findall(code):
        helper = HELPER.match(block)
        if not helper or "entry_point(" in block:
            rest += block
            continue
        parameters = re.findall(r"(\w+)(?:\[\w*\])?(?:,|$)", helper[2] or helper[4] or "")
        numbered = {name: f"${i}" for i, name in enumerate(parameters)}
        helpers.append((helper[1] or helper[3], rename(block, numbered)))
    if not helpers:
        return code
    any_helper = re.compile(rf"\b(?:{'|'.join(name for name, _ in helpers)})\b")
    used = list(dict.fromkeys(any_helper.findall(rest)))
    for name in used:  # It grows by those that only helpers use.
        called = any_helper.findall("".join(text for each, text in helpers if each == name))
        used.extend(each for each in dict.fromkeys(called) if each not in used)
    names = {name: f"$helper{i}" for i, name in enumerate(used)}
    return rename(rest, names) + "".join(sorted(rename(text, names) for _, text in helpers))


def without_names(text: str) -> str:
    return "".join(map(kernel_without_names, re.split(r"^(?==== )", text, flags=re.MULTILINE)))


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"generated_code: {Path(command[0]).name} failed")


def configure_commit(revision: str) -> Path:
    """Gives a build folder for the commit, which is kept for the next time."""
    line = ["git", "-C", str(ROOT), "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"]
    commit = subprocess.run(line, capture_output=True, text=True, check=False).stdout.strip()
    if not commit:
        sys.exit(f"generated_code: {revision} is no build folder, no commit, and no folder of generated code")
    source = WORK / commit[:12]
    if not (source / "build" / "build.ninja").exists():
        source.mkdir(parents=True, exist_ok=True)
        run("git", "-C", ROOT, "archive", "--output", source / "source.tar", commit)
        run("tar", "-xf", source / "source.tar", "-C", source)
        if not (source / "tests" / "tools").is_dir():
            sys.exit(f"generated_code: {revision} is older than this command")
        options = ["-DLITEFUSE_CLI=OFF", "-DLITEFUSE_LIBRARIES=OFF", "--log-level=WARNING"]
        if shutil.which("ccache") and "CMAKE_CXX_COMPILER_LAUNCHER" not in os.environ:
            options.append("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
        run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options)
    return source / "build"


def gather_models(paths: list[Path], scratch: Path) -> list[Path]:
    """Hollow models stay hollow: float weights do not change the code, and the op cases test how they are packed."""
    models: dict[str, Path] = {}
    for path in [ROOT / "bench" / "hollow", *paths]:
        files = sorted([*path.glob("*.tflite"), *path.glob("*.tflite.xz")]) if path.is_dir() else [path]
        if not files or not path.exists():
            sys.exit(f"generated_code: there is no model at {path}")
        for file in files:
            name = file.name.removesuffix(".xz")
            if name in models:
                sys.exit(f"generated_code: two models are named {name}; the second is {file}")
            models[name] = file if name == file.name else scratch / name
            if name != file.name:
                models[name].write_bytes(lzma.decompress(file.read_bytes()))
    return list(models.values())


def write(side: str, folder: Path, arguments: argparse.Namespace) -> None:
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        sys.exit(f"generated_code: {folder} holds other files; name an empty or a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        models = gather_models(arguments.models, Path(scratch))
        build = Path(side) if Path(side, "CMakeCache.txt").exists() else configure_commit(side)
        run("cmake", "--build", build, "--parallel", str(os.cpu_count() or 1), "--target", WRITER)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / MARKER).touch()
        run(build.resolve() / WRITER, folder, arguments.targets, arguments.precisions, *models)
    print(f"Wrote the code of {side} to {folder}")


def differences(old: Path, new: Path) -> tuple[list[str], list[str], int]:
    """The files that differ, those that only one side has under any name, and the number of files on the new side."""
    old_names, new_names = ({str(file.relative_to(side)) for file in side.glob("*/*.txt")} for side in (old, new))
    changed = []
    for name in sorted(old_names & new_names):
        before, after = (old / name).read_text(), (new / name).read_text()
        if before != after and without_names(before) != without_names(after):
            changed.append(name)

    def digests(side: Path, names: set[str]) -> dict[str, tuple[Path, bytes]]:
        texts = ((name, without_names((side / name).read_text())) for name in sorted(names))
        return {name: (Path(name).parent, hashlib.sha256(text.encode()).digest()) for name, text in texts}

    removed, added = digests(old, old_names - new_names), digests(new, new_names - old_names)
    renamed = set(removed.values()) & set(added.values())
    unmatched = [f"only in {old}: {name}" for name, digest in removed.items() if digest not in renamed]
    unmatched += [f"only in {new}: {name}" for name, digest in added.items() if digest not in renamed]
    return changed, unmatched, len(new_names)


def compare(old: Path, new: Path) -> bool:
    changed, unmatched, total = differences(old, new)
    if changed:
        paths = [side / changed[0] for side in (old, new)]
        before, after = (without_names(path.read_text()).splitlines() for path in paths)
        lines = difflib.unified_diff(before, after, str(paths[0]), str(paths[1]), lineterm="", n=1)
        print(*itertools.islice(lines, SHOWN_LINES), sep="\n")
    for line in [*(f"differs: {name}" for name in changed[:SHOWN_FILES]), *unmatched[:SHOWN_FILES]]:
        print(line)
    print(f"Of {total} programs, {len(changed)} differ in more than names, and {len(unmatched)} have no counterpart.")
    return total > 0 and not changed and not unmatched


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "compare"])
    parser.add_argument("first", metavar="SIDE")
    parser.add_argument("second", metavar="FOLDER|SIDE")
    parser.add_argument("models", metavar="MODEL", nargs="*", type=Path, default=[])
    parser.add_argument("--targets", default="h100,t4,h100-vulkan,adreno,apple", help="default: %(default)s")
    parser.add_argument("--precisions", default="f32,f16", help="default: %(default)s")
    arguments = parser.parse_intermixed_args()
    if arguments.action == "write":
        write(arguments.first, Path(arguments.second), arguments)
        return 0
    folders = []
    for side, name in (arguments.first, "old"), (arguments.second, "new"):
        is_written = Path(side, MARKER).exists()
        folders.append(Path(side) if is_written else WORK / name)
        if not is_written:
            write(side, folders[-1], arguments)
    return 0 if compare(*folders) else 1


if __name__ == "__main__":
    sys.exit(main())
