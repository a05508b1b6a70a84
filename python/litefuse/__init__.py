"""Runs .tflite models on a GPU."""

import os
import sys

from . import _native
from ._delegates import delegate_path
from .interpreter import Interpreter, OpResolverType, SignatureRunner, load_delegate

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "delegate_path", "load_delegate"]
__version__ = _native.version

# NVIDIA's wheels put NVRTC there. The working folder is left out, as libraries would be loaded from it.
_folders = [folder for folder in sys.path if str(folder).endswith("-packages")]
_package_folders = [os.fsencode(f) for f in [*_folders, os.path.dirname(os.path.dirname(_native.__file__))]]
_native.set_package_folders(_package_folders)
