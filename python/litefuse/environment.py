"""Takes the place of ai_edge_litert.environment."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass

from .tensor_buffer import Context


@dataclass(frozen=True)
class EnvironmentOptions:
    """Where LiteRT finds its libraries. They have no effect here."""

    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


class Environment:
    """The models of one environment share their device, so buffers pass between them with no copy."""

    def __init__(self, options: EnvironmentOptions) -> None:
        self.options = options
        self._contexts: dict[tuple[tuple[str, str], ...], Context] = {}
        self._lock = threading.Lock()

    @classmethod
    def create(cls, options: EnvironmentOptions | str | None = None, **paths: str) -> "Environment":
        """Takes options, or their fields as keywords."""
        if not isinstance(options, EnvironmentOptions):
            return cls(EnvironmentOptions(**paths) if options is None else EnvironmentOptions(options, **paths))
        if paths:
            raise ValueError("give either options or paths")
        return cls(options)

    def context_for(self, settings: Mapping[str, str]) -> Context:
        """The device that these settings name, opened once."""
        choice = tuple((key, settings[key]) for key in ("backend", "device") if key in settings)
        with self._lock:
            if choice not in self._contexts:
                self._contexts[choice] = Context(list(choice))
            return self._contexts[choice]

    def close(self) -> None:
        """Its devices close when their last model and buffer have gone."""
        with self._lock:
            self._contexts.clear()

    def __enter__(self) -> "Environment":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
