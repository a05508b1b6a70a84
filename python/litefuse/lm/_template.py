"""Chat templates. One is code from the model's file, so it runs in Jinja's sandbox, in a process that can be ended."""

import json
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._tokenizer import import_extra

SECONDS = 5.0
_SPARE_CHARACTERS = 1 << 20  # What a template may write beyond four times its input.


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # The child of a fork leaves its parent's worker alone.
        process.kill()
        process.communicate()


class _Worker:
    def __init__(self) -> None:
        line = [sys.executable, "-I", "-S", "-B", str(Path(__file__).with_name("_template_worker.py"))]
        self.process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.owner = os.getpid()
        self.end = weakref.finalize(self, _end, self.process, self.owner)
        jinja_folder = Path(import_extra("jinja2").__path__[0]).parent
        if not self.exchange(json.dumps([*filter(os.path.isabs, map(str, sys.path)), str(jinja_folder)])):
            raise RuntimeError(f"cannot start {sys.executable} to run the chat template")

    def exchange(self, request: str) -> bytes:
        """Gives nothing if the process has ended."""
        assert self.process.stdin is not None and self.process.stdout is not None
        try:
            self.process.stdin.write(request.encode() + b"\n")
            self.process.stdin.flush()
        except BrokenPipeError:
            return b""
        reply = self.process.stdout.readline()
        return reply if reply.endswith(b"\n") else b""


class TemplateRenderer:
    """Starts its process at the first use, and again after a template that had to be ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: _Worker | None = None

    def render(self, source: str, context: Mapping[str, Any]) -> str:
        max_characters = 4 * len(json.dumps(context)) + _SPARE_CHARACTERS
        request = {"source": source, "context": context, "max_characters": max_characters, "seconds": SECONDS}
        with self._lock:
            worker, self._worker = self._worker, None
            if worker is None or worker.owner != os.getpid() or worker.process.poll() is not None:
                worker = _Worker()
            deadline = threading.Timer(SECONDS, worker.process.kill)
            deadline.daemon = True
            deadline.start()
            line = b""
            try:
                line = worker.exchange(json.dumps(request))
            finally:
                deadline.cancel()
                if not line:
                    worker.end()
            if not line:
                raise ValueError(f"the chat template did not finish within {SECONDS:g} seconds and 1 GiB")
            self._worker = worker
        reply = json.loads(line)
        if "error" in reply:
            raise ValueError(f"the chat template failed: {reply['error']}")
        return str(reply["text"])

    def close(self) -> None:
        with self._lock:
            if self._worker is not None:
                self._worker.end()
            self._worker = None
