"""Renders chat templates in a process of its own, which has little memory and which its parent can end.

The first line of its input is sys.path. Each further one is a request, and gets a line in reply. All are JSON.
"""

import datetime
import faulthandler
import functools
import json
import signal
import sys
from typing import Any, NoReturn

MAX_MEMORY_BYTES = 1 << 30


def limit_resources() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = MAX_MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(hard, MAX_MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def raise_exception(message: object) -> NoReturn:
    raise ValueError(str(message))


def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@functools.lru_cache(maxsize=8)
def compile_template(source: str) -> Any:
    """With the settings and helpers that `transformers` gives a template."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
    return environment.from_string(source)


def render(source: str, context: dict[str, Any], max_characters: int) -> dict[str, str]:
    parts, length = [], 0
    try:
        for part in compile_template(source).generate(context):
            parts.append(part)
            if (length := length + len(part)) > max_characters:
                return {"error": f"it writes more than the limit of {max_characters} characters"}
    except MemoryError:
        return {"error": "it needs more memory than the limit of 1 GiB"}
    except Exception as error:
        return {"error": str(error)[:1000] or type(error).__name__}
    return {"text": "".join(parts)}


def main() -> None:
    limit_resources()
    sys.path[:] = json.loads(sys.stdin.readline())
    compile_template("")
    print("ready", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        # The parent's own deadline comes first. This one is for a parent that has died.
        faulthandler.dump_traceback_later(request["seconds"] + 5, exit=True)
        reply = render(request["source"], request["context"], request["max_characters"])
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
