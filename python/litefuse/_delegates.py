"""litefuse as LiteRT's delegate, and delegates as arguments of litefuse's Interpreter."""

import ctypes
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _native

_LIBRARY = "litefuse_delegate.dll" if sys.platform == "win32" else "liblitefuse_delegate.so"


def delegate_path() -> str:
    """The library to give to LiteRT's own `load_delegate`."""
    return str(Path(_native.__file__).absolute().with_name(_LIBRARY))


@dataclass(frozen=True)
class Delegate:
    """A delegate that a program asks for. litefuse's Interpreter runs the whole model itself."""

    library: str
    options: Mapping[str, Any] | None = None


def load_delegate(library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> Delegate:
    """For programs that pass `experimental_delegates`. As LiteRT's, it raises OSError if the library does not load."""
    ctypes.CDLL(os.fspath(library))
    return Delegate(os.fspath(library), options)


def options_of(delegates: Iterable[object]) -> dict[str, str]:
    """Those of litefuse's own delegate. Any other is passed over with a warning."""
    options: dict[str, str] = {}
    for delegate in delegates:
        if isinstance(delegate, Delegate) and Path(delegate.library).name == _LIBRARY:
            options |= {str(key): str(value) for key, value in (delegate.options or {}).items()}
        else:
            warnings.warn(f"litefuse runs the whole model itself, and does not use {delegate}", stacklevel=3)
    return options
