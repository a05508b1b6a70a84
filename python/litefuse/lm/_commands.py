"""`litefuse generate` and `litefuse chat`."""

import argparse
import io
import os
import re
import secrets
import sys
from collections.abc import Iterable, Sequence

from ._conversation import Conversation
from ._engine import Engine
from ._options import NO_TOP_K, SamplerConfig

INTERRUPTED = 130
# All controls but tab and newline, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _parser(command: str) -> argparse.ArgumentParser:
    purpose = "Answer a prompt" if command == "generate" else "Talk, a line at a time,"
    parser = argparse.ArgumentParser(f"litefuse {command}", description=f"{purpose} with a language model.")
    parser.add_argument("model", help="a .litertlm file, or a .tflite file with its signatures")
    if command == "generate":
        parser.add_argument("--prompt", required=True, metavar="TEXT")
        parser.add_argument("--raw", action="store_true", help="continue the prompt itself, with no chat template")
    parser.add_argument("--system", metavar="TEXT", help="a system message")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="of a reply (default: up to a stop token)")
    parser.add_argument("--temperature", type=float, help="default: greedy, or 1 with --top-k or --top-p")
    parser.add_argument("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens")
    parser.add_argument("--top-p", type=float, metavar="P", help="sample from the likeliest that add up to P")
    parser.add_argument("--seed", type=int, help="default: another each time")
    parser.add_argument(
        "--tokenizer", metavar="FILE", help="a tokenizer.json or a SentencePiece model, for a .tflite file"
    )
    parser.add_argument(
        "--backend", help="cuda, metal, vulkan, opencl, webgpu, or cpu for the reference (default: the fastest)"
    )
    parser.add_argument("--device", help="an index from `litefuse devices`, or part of a name")
    parser.add_argument("--precision", help="f32 (the default), f32_f16 or f16")
    return parser


def _sampler(request: argparse.Namespace) -> SamplerConfig:
    if request.temperature is None and request.top_k is None and request.top_p is None:
        return SamplerConfig(top_k=1)
    return SamplerConfig(
        NO_TOP_K if request.top_k is None else request.top_k,
        1.0 if request.top_p is None else request.top_p,
        request.temperature,
        secrets.randbits(64) if request.seed is None else request.seed,
    )


def _show(pieces: Iterable[object]) -> None:
    try:
        for piece in pieces:
            print(printable(str(piece)), end="", flush=True)
    finally:
        print(flush=True)


def _report(error: Exception) -> int:
    print(f"litefuse: {printable(str(error)) or 'out of memory'}", file=sys.stderr)
    return 1


def _chat(conversation: Conversation) -> int:
    """A message that fails is reported and forgotten, and the conversation goes on."""
    is_live, status = sys.stdin.isatty(), 0
    if is_live:
        print("Ctrl-C stops a reply, and Ctrl-D ends the chat.", file=sys.stderr)
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
    while True:
        if is_live:
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return status
        if not line.strip():
            continue
        try:
            _show(conversation.send_message_async(line.rstrip("\r\n")))
        except (ValueError, RuntimeError) as error:
            status = _report(error)
        except KeyboardInterrupt:
            conversation.cancel_process()
            if not is_live:
                raise


def _run(command: str, request: argparse.Namespace, sampler: SamplerConfig) -> int:
    devices = {"device": request.device, "precision": request.precision}
    with Engine(request.model, request.backend, tokenizer=request.tokenizer, **devices) as engine:
        options = {"sampler_config": sampler, "max_output_tokens": request.max_tokens}
        if command == "generate" and request.raw:
            session = engine.create_session(apply_prompt_template=False, **options)
            session.run_prefill([request.prompt])
            _show(piece.texts[0] for piece in session.run_decode_async())
            return 0
        conversation = engine.create_conversation(system_message=request.system, **options)
        if command == "chat":
            engine.tokenize("")  # A model that has no tokenizer fails here, before anything is typed.
            return _chat(conversation)
        _show(conversation.send_message_async(request.prompt))
        return 0


def main(command: str, arguments: Sequence[str]) -> int:
    parser = _parser(command)
    request = parser.parse_args(arguments)
    if request.max_tokens is not None and request.max_tokens < 1:
        parser.error("--max-tokens must be positive")
    if request.system and getattr(request, "raw", False):
        parser.error("--raw takes no --system")
    try:
        sampler = _sampler(request)
    except ValueError as error:
        parser.error(str(error))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(command, request, sampler)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has all that it wants. Python would try to flush once more at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, RuntimeError, OSError, ImportError, MemoryError) as error:
        return _report(error)
