"""Times litefuse beside its peers, checks the outputs of everything that it times, and prints Markdown tables.

The status is 1 if litefuse failed a case or gave wrong outputs.
"""

import argparse
import importlib.util
import itertools
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import modern_suite
import peers
import report
import suite
from case import Case, Result
from command import TOLERANCE, Litefuse, Setup
from model import Model, export_schema

ROOT = Path(__file__).resolve().parent.parent
DISTINCT_IMAGES = 3


def list_of(choices: Collection[str] = ()) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        items = [] if text == "none" else text.split(",")
        if unknown := [item for item in items if choices and item not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(choices)}")
        return items

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="MODEL[:BATCH]",
        help="models, files, or the groups single, modern, batched and outside (default: all)",
    )
    add("--backends", type=list_of(), default="default", help="as in cuda,opencl (default: litefuse's choice)")
    add("--precisions", type=list_of(TOLERANCE), default="f32_f16", help="of f32_f16 (the default) and f32")
    add(
        "--peers",
        type=list_of(peers.PACKAGES),
        default="cudnn,inductor",
        help=f"none, or of {', '.join(peers.PACKAGES)}",
    )
    add("--tune", type=list_of(("none", "fast", "full")), default="none", help="of none (the default), fast and full")
    add("--tune-seconds", type=float, help="a budget for tuning each case")
    add("--cache", type=Path, help="litefuse's cache, to keep what it tunes (default: an empty one for each case)")
    add("--warm", action="store_true", help="also time the first result of a second process, with a warm cache")
    add("--python", action="store_true", help="also time set_tensor, invoke and get_tensor")
    add("--litefuse", help="the litefuse command (default: build/litefuse, else the installed one)")
    add("--options", type=shlex.split, default="", help="more options for litefuse, as in --options='--device 1'")
    add("--models", type=Path, default=ROOT / "build/bench", help="the folder for downloads and right outputs")
    add("--photo", type=Path, help="a picture, or a .npy of height by width by 3 bytes, to cut inputs from")
    add("--fetch", action="store_true", help="only fill that folder, for another machine")
    add("--patience", type=float, default=240, help="seconds that the peers may compile for")
    add("--json", type=Path, help="write every result to this file as it comes, for report.py")
    args = parser.parse_args()
    if args.python and (args.options or not importlib.util.find_spec("litefuse")):
        parser.error("--python needs the litefuse package, and takes no --options")
    for peer in [] if args.fetch else args.peers:
        if not importlib.util.find_spec(peers.PACKAGES[peer]):
            parser.error(f"the peer {peer} needs the package {peers.PACKAGES[peer]}; install it, or give --peers none")
    return args


def find_litefuse(given: str | None) -> list[str]:
    if found := shutil.which(given) if given else shutil.which(ROOT / "build/litefuse") or shutil.which("litefuse"):
        return [str(found)]
    sys.exit("Cannot find the litefuse command. Build or install it, or give its path with --litefuse.")


def parse_cases(words: list[str]) -> dict[str, tuple[str, int]]:
    """The model and the batch, by the name of the case."""
    cases = {}
    for text in [text for word in words or suite.CASE_GROUPS for text in suite.CASE_GROUPS.get(word, [word])]:
        model, _, size = text.partition(":")
        if size and not (size.isdecimal() and int(size) > 0):
            sys.exit(f"The batch in {text} is not a positive number.")
        batch = int(size or 1)
        cases[model if batch == 1 else f"{model}:{batch}"] = model, batch
    return cases


def prepare_cases(wanted: dict[str, tuple[str, int]], args: argparse.Namespace, litefuse: Litefuse) -> dict[str, Case]:
    def get_model(model: str) -> Path:
        return suite.get_model(model, args.models, litefuse.scratch)

    def prepare(name: str) -> Case:
        model, batch = wanted[name]
        if model in suite.MODERN_MODELS:
            return modern_suite.make_case(name, paths[model], batch)
        file = Model(paths[model].read_bytes())
        shape = file.tensors[file.inputs[0]].shape
        if len(file.inputs) != 1 or len(shape) != 4 or shape[0] != 1:
            sys.exit(f"{model} does not take one image, which is all that this benchmark can supply.")
        images = suite.crops(photo, (min(batch, DISTINCT_IMAGES), *shape[1:]))
        try:
            expected = litefuse.reference(paths[model], images, args.models / "expected")
        except RuntimeError as error:
            sys.exit(f"{model}: {error}")
        return Case(name, paths[model], batch, images, expected)

    photo, models = suite.get_photo(args.photo, args.models), {model for model, _ in wanted.values()}
    for model in models.intersection(suite.MEDIAPIPE_MODELS):  # They come in one download.
        get_model(model)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        paths = dict(zip(models, pool.map(get_model, models), strict=True))
        return dict(zip(wanted, pool.map(prepare, wanted), strict=True))


def main(scratch: Path) -> int:
    args = parse_arguments()
    litefuse, wanted = Litefuse(find_litefuse(args.litefuse), scratch), parse_cases(args.cases)
    print("Getting the models and their right outputs", file=sys.stderr)
    if args.fetch:
        prepare_cases(wanted, args, litefuse)
        export_schema(args.models / "python")
        return 0

    runs: report.Runs = {}
    failed = False

    def keep(engine: str, precision: str, case: str, result: Result) -> None:
        outcome = result.problem or f"{result.latency_us:.1f} us  {result.tuning}"
        print(f"{engine:22} {precision:8} {case:28} {outcome}", file=sys.stderr, flush=True)
        runs.setdefault((engine, precision), {})[case] = result
        if args.json:
            suite.store(args.json, report.to_json(runs).encode())

    with closing(peers.Peers(args.patience)) as rivals:
        with ThreadPoolExecutor(1) as background:
            preparing = background.submit(prepare_cases, wanted, args, litefuse)
            rivals.start(args.peers, args.precisions, list(wanted))
            cases = preparing.result()
        for tune, backend, precision in itertools.product(args.tune or ["none"], args.backends, args.precisions):
            setup = Setup(precision, backend, tune, args.tune_seconds, args.options, args.cache, args.warm, args.python)
            for case in cases.values():
                result = litefuse.measure(case, setup)
                keep(setup.engine, precision, case.name, result)
                failed |= bool(result.problem)
        for job in rivals.measure(cases):
            keep(job.peer, job.precision, job.case, job.result)
    print(report.tables(runs))
    return int(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
