"""Makes a program's own imports of LiteRT give litefuse.

    python -m litefuse.redirect script.py [arguments]
    python -m litefuse.redirect -m package.module [arguments]

Or call `litefuse.redirect.install()` before those imports.
"""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from . import interpreter

_LITERT_MODULES = (
    "compiled_model",
    "cpu_kernel_mode",
    "cpu_options",
    "environment",
    "gpu_options",
    "hardware_accelerator",
    "interpreter",
    "options",
    "tensor_buffer",
)
# The modules that litefuse replaces, by package. The packages' other modules stay theirs.
_REPLACED = {"ai_edge_litert": _LITERT_MODULES, "tflite_runtime": ("interpreter",)}


def _replace_modules(name: str, modules: Sequence[str]) -> None:
    """The package need not be installed."""
    if name in sys.modules or importlib.util.find_spec(name) is not None:
        package = importlib.import_module(name)
    else:
        package = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, is_package=True))
        sys.modules[name] = package
    for module in modules:
        sys.modules[f"{name}.{module}"] = importlib.import_module(f"litefuse.{module}")
        setattr(package, module, sys.modules[f"{name}.{module}"])


def _patch_tensorflow(tensorflow: ModuleType) -> None:
    """After its import, so that its converter keeps the interpreter that it has bound."""
    lite = getattr(tensorflow, "lite", None)
    compatible = getattr(getattr(getattr(tensorflow, "compat", None), "v1", None), "lite", None)
    holders = [lite, compatible, sys.modules.get("tensorflow.lite.python.interpreter")]
    for holder in [*holders, *(getattr(each, "experimental", None) for each in holders)]:
        for name in ("Interpreter", "OpResolverType", "load_delegate"):
            if hasattr(holder, name):
                setattr(holder, name, getattr(interpreter, name))


class _TensorFlowHook(importlib.abc.MetaPathFinder):
    """Importing TensorFlow takes seconds, so it is patched only if the program imports it."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != "tensorflow":
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _TensorFlowHook))
        spec = next(filter(None, (finder.find_spec(fullname, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _PatchingLoader(spec.loader)
        return spec


class _PatchingLoader(importlib.abc.Loader):
    def __init__(self, loader: importlib.abc.Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _patch_tensorflow(sys.modules[module.__name__])


def install() -> None:
    """From now on `ai_edge_litert`, `tflite_runtime` and `tf.lite` give litefuse's classes, in this process.

    Names that a module has already imported from them stay as they are.
    """
    for package, modules in _REPLACED.items():
        _replace_modules(package, modules)
    if "tensorflow" in sys.modules:
        _patch_tensorflow(sys.modules["tensorflow"])
    elif not any(isinstance(finder, _TensorFlowHook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _TensorFlowHook())


def main() -> None:
    """Runs a script or a module as `python` would."""
    is_module = sys.argv[1:2] == ["-m"]
    arguments = sys.argv[2 if is_module else 1 :]
    if not arguments or arguments[0].startswith("-"):
        print(__doc__, file=sys.stderr)
        sys.exit(0 if arguments[:1] in (["-h"], ["--help"]) else 2)
    if not is_module and not os.path.exists(arguments[0]):
        sys.exit(f"litefuse.redirect: there is no script {arguments[0]}")
    sys.argv = arguments
    if not is_module and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
    install()
    if is_module:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main()
