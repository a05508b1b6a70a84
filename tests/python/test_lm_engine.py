"""The generation engine over token ids, held against LiteRT, and the .litertlm file."""

import ctypes
import json
import struct

import litefuse
import numpy as np
import pytest
from decoder_models import (
    METADATA,
    MODEL,
    STOP,
    VOCABULARY,
    WEIGHTS,
    Decoder,
    LiteRtDecoder,
    chain,
    container,
    field,
    package,
)
from interface_support import command, every_backend, needs_build
from litefuse import _native
from test_c_api import INVALID_ARGUMENT, Api

GREEDY = _native.Sampler(0, 0, 1, 0)


def engine_of(content, backend="cpu", precision="f32"):
    model = _native.Model.from_bytes(np.frombuffer(content, np.uint8))
    return _native.LmEngine(model, [("backend", backend), ("precision", precision)])


def sequence_of(engine, tokens):
    sequence = _native.LmSequence(engine)
    sequence.set_tokens(tokens)
    return sequence


def prompt(length, seed=0):
    return np.random.RandomState(seed).randint(0, 256, length).tolist()


def logits_of(sequence):
    return np.frombuffer(sequence.logits(), np.float32)


def assert_follows_litert(content, sequence, count, tolerance=1e-4):
    """Generates greedily. Each token must be LiteRT's best, to within the tolerance."""
    length, first = len(sequence.tokens()), logits_of(sequence)
    tokens = [sequence.next(GREEDY, True) for _ in range(count)]
    assert sequence.tokens()[length:] == tokens
    expected = LiteRtDecoder(content).logits(sequence.tokens())[length - 1 :]
    for actual, row in ((first, expected[0]), (logits_of(sequence), expected[-1])):
        assert np.linalg.norm(actual - row) <= tolerance * np.linalg.norm(row)
    np.testing.assert_allclose(expected[range(count), tokens], expected[:-1].max(axis=1), atol=10 * tolerance)


@every_backend
def test_sequences_share_an_engine_and_follow_litert(backend):
    """The prompts are no chunk, a padded one, and several; the last chunk of the longest would pass the cache's end."""
    content = Decoder(cache=46, chunks=(8,)).content()
    engine = engine_of(content, backend)
    sequences = [sequence_of(engine, prompt(length, length)) for length in (1, 6, 19, 43)]
    for sequence in sequences:
        sequence.next(GREEDY, True)
    for sequence in sequences:
        assert_follows_litert(content, sequence, min(12, 46 - len(sequence.tokens())))


@every_backend
def test_fp16_storage_stays_near_litert(backend):
    content = Decoder(chunks=(8,), layers=1).content()
    assert_follows_litert(content, sequence_of(engine_of(content, backend, "f32_f16"), prompt(13)), 8, 1e-2)


@pytest.mark.parametrize("options", [{}, {"window": 5}, {"bool_mask": True, "window": 5}, {"chunks": ()}], ids=str)
def test_each_kind_of_export_follows_litert(options):
    content = Decoder(**options).content()
    assert_follows_litert(content, sequence_of(engine_of(package(content)), prompt(20)), 10)


def test_only_what_follows_the_common_prefix_is_computed():
    content = Decoder().content()
    sequence = sequence_of(engine_of(content), prompt(20))
    assert sequence.prefill() == 19
    for _ in range(5):
        sequence.next(GREEDY, True)
    sequence.set_tokens(sequence.tokens() + prompt(6, 1))
    assert sequence.prefill() == 5
    assert_follows_litert(content, sequence, 3)
    sequence.set_tokens(sequence.tokens()[:9] + prompt(4, 2))
    assert sequence.prefill() == 3
    assert_follows_litert(content, sequence, 3)


def test_bad_tokens_and_a_full_cache_change_nothing():
    content = Decoder(cache=16).content()
    sequence = _native.LmSequence(engine_of(content))
    with pytest.raises(ValueError, match="empty"):
        sequence.next(GREEDY, True)
    sequence.set_tokens(prompt(14))
    for tokens, words in ((prompt(17), "17 tokens do not fit.*16"), ([VOCABULARY], "no token 264"), ([-1], "no token")):
        with pytest.raises(ValueError, match=words):
            sequence.set_tokens(tokens)
    for sampler in ((-1, 0, 1), (np.nan, 0, 1), (1, -1, 1), (1, 0, 1.5)):
        with pytest.raises(ValueError, match="must be"):
            sequence.next(_native.Sampler(*sampler, 0), True)
    assert_follows_litert(content, sequence, 2)
    with pytest.raises(ValueError, match="no room for another token"):
        sequence.next(GREEDY, True)
    assert len(sequence.tokens()) == 16


@every_backend
def test_the_sampler_draws_from_the_cut_distribution(backend):
    logits = np.zeros((VOCABULARY, VOCABULARY))
    logits[:, :8] = 14
    sequence = sequence_of(engine_of(Decoder(chunks=(), layers=1, script=logits).content(), backend), [3])
    row = logits_of(sequence).astype(np.float64)
    order = np.argsort(-row)
    samplers = [(2, 6, 0.9), (6, 70, 0.8), (1.5, 0, 1), (4, 3, 1), (9, 70, 1), (3, 0, 0.5)]
    # Each kind is a program of its own, and drivers for the CPU compile slowly.
    for temperature, top_k, top_p in samplers[: {"opencl": 1, "vulkan": 2}.get(backend)]:
        weights = np.exp(row[order[: top_k or None]] / temperature)
        weights = weights[np.cumsum(weights) - weights < top_p * weights.sum()]
        expected, draws = np.zeros(VOCABULARY), []
        expected[order[: len(weights)]] = weights / weights.sum()
        for seed in [*range(400), 0, 1, 2]:
            draws.append(sequence.next(_native.Sampler(temperature, top_k, top_p, seed), False))
            sequence.set_tokens([3])
        assert draws[400:] == draws[:3]
        seen = np.bincount(draws[:400], minlength=VOCABULARY) / 400
        assert not seen[expected == 0].any() and seen[expected > 0.03].all()
        np.testing.assert_array_less(abs(seen - expected), 4 * np.sqrt(expected / 400) + 0.006)


def test_draws_do_not_depend_on_launching_ahead_and_differ_by_position():
    engine, sampler = engine_of(Decoder(layers=1).content()), _native.Sampler(1000, 0, 1, 7)
    runs = []
    for more_follow in (True, False):
        sequence = sequence_of(engine, [1])
        runs.append([sequence.next(sampler, more_follow) for _ in range(20)])
    assert runs[0] == runs[1]
    assert len(set(runs[0])) > 15


@pytest.mark.parametrize("sampler", [GREEDY, _native.Sampler(1, 5, 0.9, 0), _native.Sampler(1, 99, 0.9, 0)])
def test_logits_that_are_not_finite_are_an_error(sampler):
    script = chain(1, 2)
    script[2, 9] = np.nan
    sequence = sequence_of(engine_of(Decoder(layers=1, script=script).content()), [1])
    assert sequence.next(sampler, True) == 2
    with pytest.raises(RuntimeError, match="not finite"):
        sequence.next(sampler, True)
    sequence.set_tokens([5, 6])
    assert sequence.next(sampler, True) == 1


def test_suppressed_tokens_are_never_chosen():
    content = package(Decoder(layers=1, script=chain(1, 2)).content(), more=field(9, field(1, bytes([2, 77]))))
    assert sequence_of(engine_of(content), [1]).next(GREEDY, False) == 1


@pytest.mark.parametrize(
    ("name", "words"),
    [("embeddings", "separate model"), ("local_mask", "ring buffer"), ("kv_cache_c_0", "other than a KV cache")],
)
def test_an_input_that_the_engine_lacks_is_named(name, words):
    decoder = Decoder(layers=1)
    decoder.extra_inputs = [name]
    with pytest.raises(ValueError, match=f'signature "decode": it takes the input "{name}": .*{words}'):
        engine_of(package(decoder.content()))


def test_a_damaged_file_is_refused():
    model = Decoder(layers=1, chunks=()).content()
    good = package(model)
    for content, words in [
        (good[:20], "cut short within its header"),
        (good[:-1], "section 2 is bytes"),
        (good[:8] + b"\2" + good[9:], "version 2"),
        (good[:24] + struct.pack("<Q", 2**63) + good[32:], "its header ends"),
        (good[:32] + b"\xff" * 4 + good[36:], "points outside"),
        (container([(MODEL, "tf_lite_vision_encoder", model)]), "no text model.*\n  model tf_lite_vision_encoder"),
        (package(model, (WEIGHTS, "tf_lite_prefill_decode", b"x")), "weights in a section of their own"),
        (container([(METADATA, None, b"\x3a\x7f"), (MODEL, None, model)]), "metadata is damaged"),
    ]:
        with pytest.raises(ValueError, match=words):
            engine_of(content)


def test_every_interface_opens_the_text_model(tmp_path):
    path = tmp_path / "model.litertlm"
    path.write_bytes(package(Decoder().content(), (MODEL, "TF_LITE_AUDIO\x1b", b"not looked at")))
    assert list(litefuse.Interpreter(path, backend="cpu").get_signature_list()) == ["decode", "prefill_4", "prefill_8"]
    listing = command("inspect", path, "--backend", "cpu", "--signature", "prefill_8").stdout
    assert "model tf_lite_audio\\x1b: 13 bytes" in listing
    assert "tokens: int32 [1, 8]" in listing
    options = ["--backend", "cpu", "--json", "--runs", 1, "--warmup_runs", 0]
    result = json.loads(command("bench", path, *options).stdout)
    assert (result["prompt_tokens"], result["decode_tokens"]) == (32, 16)
    assert min(result["prefill_tokens_per_s"], result["decode_tokens_per_s"]) > 0
    assert json.loads(command("bench", path, *options, "--signature", "decode").stdout).keys() < result.keys()


@needs_build
def test_the_c_api_generates():
    api, content = Api(), package(Decoder(layers=1, script=chain(5, 6, STOP)).content())
    model, options = api.make("model_from_bytes", content, len(content)), api.make("options_create")
    api.options_set(options, b"backend", b"cpu")
    engine = api.make("lm_engine_create", model, options)
    assert [api.lm_max_tokens(engine), api.lm_stop_token(engine, 0), api.lm_stop_token(engine, 1)] == [48, STOP, -1]
    sequence = api.make("lm_sequence_create", engine)
    api.model_destroy(model)
    api.lm_engine_destroy(engine)
    tokens, token, count = (ctypes.c_int32 * 8)(9, 8), ctypes.c_int32(), ctypes.c_size_t()
    assert api.lm_next(sequence, ctypes.byref(token)) == INVALID_ARGUMENT
    assert api.lm_append(sequence, tokens, 2) == 0
    while token.value != STOP:
        assert api.lm_next(sequence, ctypes.byref(token)) == 0
    assert api.lm_get_tokens(sequence, tokens, 8, ctypes.byref(count)) == 0
    assert tokens[: count.value] == [9, 8, 5, 6, STOP]
    api.lm_sequence_destroy(sequence)
