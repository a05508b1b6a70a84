"""litefuse.lm, and the commands `generate` and `chat`."""

import io
import os
import signal
import struct
import subprocess
import sys
import threading
import zlib

import numpy as np
import pytest
from decoder_models import (
    HUGGING_FACE,
    METADATA,
    MODEL,
    SENTENCEPIECE,
    START,
    STOP,
    VOCABULARY,
    Decoder,
    LiteRtDecoder,
    byte_tokenizer,
    chain,
    container,
    field,
    metadata,
    package,
)
from interface_support import PACKAGE_FOLDER, command
from litefuse import lm
from litefuse.lm import _template


def saying(text, *end, cache=64):
    """A model that answers anything with this text, whose bytes must all differ."""
    return Decoder(cache, layers=1, script=chain(*text.encode(), *end)).content()


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "model.litertlm").write_bytes(content)
        return tmp_path / "model.litertlm"

    return save


@pytest.fixture
def load(save):
    return lambda content, **options: lm.Engine(save(content), "cpu", **options)


def test_a_program_for_litert_lm(save, monkeypatch):
    monkeypatch.setenv("LITEFUSE_BACKEND", "cpu")
    lm.set_min_log_severity(lm.LogSeverity.ERROR)
    path = str(save(package(saying("Hé€😀!", STOP))))
    with (
        lm.Engine(path, backend=lm.Backend.GPU(), cache_dir="/none") as engine,
        engine.create_conversation(messages=[lm.Message.system("Be")]) as conversation,
    ):
        assert (engine.bos_token_id, engine.eos_token_ids, engine.tokenize("a</s>")) == (START, [[STOP]], [97, STOP])
        assert conversation.render_message_to_string("Hi") == "<s>s:Be</s>u:Hi</s>a:"
        reply = conversation.send_message("Hi")
        assert reply == {"role": "assistant", "content": [{"type": "text", "text": "Hé€😀!"}]}
        assert (str(reply), reply.role, conversation.token_count) == ("Hé€😀!", lm.Role.MODEL, 25)
        stream = conversation.send_message_async({"role": "user", "content": [{"type": "text", "text": "Go"}]})
        assert [chunk["content"][0]["text"] for chunk in stream] == list("Hé€😀!")
        info = conversation.get_benchmark_info()
        assert (info.last_prefill_token_count, info.last_decode_token_count) == (7, 12)
        assert str(conversation.clone().send_message("", max_output_tokens=2)) == "H\ufffd"
    with pytest.raises(RuntimeError, match="closed"):
        conversation.send_message("Hi")
    info = lm.Benchmark(path, lm.Backend.GPU(), prefill_tokens=20, decode_tokens=5, max_num_tokens=1024).run()
    assert info.last_decode_token_count == 5 and info.last_prefill_tokens_per_second > 0


@pytest.mark.parametrize("config", [None, lm.SamplerConfig(top_k=40, temperature=0.8, seed=3)])
def test_a_second_turn_equals_the_conversation_run_afresh(load, config):
    letters = np.zeros((VOCABULARY, VOCABULARY))
    letters[:, 97:123] = 30
    engine = load(package(Decoder(64, script=letters).content()))
    first, other = (engine.create_conversation(sampler_config=config, max_output_tokens=9) for _ in range(2))
    reply = first.send_message("One")
    other.send_message("Something else")
    afresh = engine.create_conversation(messages=["One", reply], sampler_config=config, max_output_tokens=9)
    assert first.send_message("Two") == afresh.send_message("Two") != reply


def test_too_many_tokens_are_an_error_that_leaves_the_conversation_intact(load):
    conversation = load(package(saying("Help!", STOP)), max_num_tokens=30).create_conversation()
    conversation.send_message("a")
    count = conversation.token_count
    with pytest.raises(lm.ContextLengthError, match=r"has 38 tokens.*holds 30"):
        conversation.send_message_async("x" * 20)
    with pytest.raises(lm.ContextLengthError, match="not finished after 3 tokens"):
        conversation.send_message("x" * 9)
    assert conversation.token_count == count
    assert str(conversation.send_message("b")) == "Help!"
    assert conversation.token_count == 25


def test_a_cancelled_turn_is_forgotten_and_an_abandoned_one_is_kept(load):
    conversation = load(package(saying("wxyz", STOP))).create_conversation()
    stream = conversation.send_message_async("a")
    next(stream)
    canceller = threading.Thread(target=conversation.cancel_process)
    canceller.start()
    canceller.join()
    assert (list(stream), conversation.token_count) == ([], 0)
    stream = conversation.send_message_async("b")
    next(stream), next(stream)
    conversation.send_message("c")
    assert list(stream) == []
    assert conversation.token_count == len("Su:bEa:wxEu:cEa:wxyzE")


def test_a_stop_text_ends_the_reply_and_keeps_what_comes_before(load):
    for text, expected in (("b.#$cd", "b."), ("b#c", "b#c"), ("b#", "b#")):
        engine = load(package(saying(text, STOP), stops=["#$", ".#$"]))
        assert str(engine.create_conversation().send_message("x")) == expected


def test_a_session_takes_affixes_and_scores_text(load):
    model = saying("ok", STOP)
    affixes = field(3, field(1, field(1, "[") + field(2, "]")) + field(2, field(1, "=")))
    session = load(package(model, template="", more=affixes)).create_session()
    session.run_prefill(["a", "b"])
    session.run_prefill(["c"])
    scored = session.run_text_scoring(["xy"], store_token_lengths=True)
    rows = LiteRtDecoder(model).logits([START, *b"[abc]=x"])[-2:].astype(np.float64)
    expected = rows[[0, 1], list(b"xy")] - np.logaddexp.reduce(rows, axis=1)
    np.testing.assert_allclose([*scored.token_scores[0], *scored.scores], [*expected, sum(expected)], atol=1e-3)
    assert [piece.texts for piece in session.clone().run_decode_async()] == [["o"], ["k"]]
    assert session.run_decode().texts == ["ok"]


def test_sentencepiece_finds_control_tokens_and_keeps_spaces(load):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["one two three"] * 9),
        model_writer=(pieces := io.BytesIO()),
        model_type="word",
        vocab_size=6,
        minloglevel=2,
    )
    one, two, three = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue()).encode("one two three")
    model = Decoder(layers=1, script=chain(two, 200, three, 2)).content()
    sections = [
        (METADATA, None, metadata(stops=["</s>"])),
        (SENTENCEPIECE, None, pieces.getvalue()),
        (MODEL, None, model),
    ]
    engine = load(container(sections))
    assert engine.tokenize("<s>one two</s>") == [1, one, two, 2]
    session = engine.create_session()
    session.run_prefill(["one"])
    assert session.run_decode().texts == [" two three"]


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}", "did not finish"),
        ("{% for i in range(99999) %}{{ 'x' * 99999 }}{% endfor %}", "more than the limit"),
        ("{{ 'x' * (messages | length * 10**10) }}", "more memory"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% if %}", "the chat template failed"),
    ],
)
def test_a_template_is_bounded(load, monkeypatch, template, words):
    engine = load(package(saying("ok", STOP), template=template))
    with monkeypatch.context() as patch, pytest.raises(ValueError, match=words):
        patch.setattr(_template, "SECONDS", 0.5 if words == "did not finish" else 30)
        engine.create_conversation().send_message("Hi")
    assert str(engine.create_conversation(chat_template="{{ messages[0].content }}").send_message("Hi")) == "ok"


def test_a_bad_tokenizer_is_refused(load):
    model = saying("ok", STOP)
    for section, words in [
        ((HUGGING_FACE, None, struct.pack("<Q", 2**40)), "above the limit"),
        ((HUGGING_FACE, None, struct.pack("<Q", 9) + zlib.compress(bytes(10**6))), "does not unpack to the 9 bytes"),
        ((HUGGING_FACE, None, struct.pack("<Q", 2) + zlib.compress(b"{}")), "damaged"),
        ((SENTENCEPIECE, None, b"junk"), "damaged"),
        ((METADATA, None, b""), "has no tokenizer"),
    ]:
        with pytest.raises(ValueError, match=words):
            load(container([section, (MODEL, None, model)])).tokenize("x")


def test_what_is_lacking_says_so(load):
    engine = load(package(saying("ok", STOP)))
    for attempt in (
        lambda: engine.create_conversation(tools=[print]),
        lambda: engine.create_conversation().send_message(
            {"role": "user", "content": [{"type": "image", "path": "x"}]}
        ),
        lambda: engine.create_conversation().send_message("Hi", response_format=object()),
        lambda: lm.Engine(engine.model_path, vision_backend=lm.Backend.GPU()),
        lambda: lm.Content.ImageFile("x"),
    ):
        with pytest.raises(NotImplementedError, match=r"litefuse\.lm"):
            attempt()
    with pytest.raises(AttributeError, match="no EmbeddingEngine: it generates text"):
        lm.EmbeddingEngine()


def test_generate_escapes_controls_and_reports_a_full_cache(save, tmp_path):
    model = saying("\x1b[2J\r\x9bé\n!", STOP)
    line = ["generate", save(package(model)), "--backend", "cpu", "--prompt"]
    result = command(*line, "Hi")
    assert (result.returncode, result.stdout) == (0, "\\x1b[2J\\r\\x9bé\n!\n")
    result = command(*line, "x" * 70)
    assert (result.returncode, result.stdout) == (1, "") and "the context holds 64" in result.stderr
    save(model)
    (tmp_path / "tokenizer.json").write_bytes(byte_tokenizer())
    assert command(*line, "[", "--raw", "--max-tokens", 2, "--tokenizer", tmp_path / "tokenizer.json").stdout == "2J\n"


def start(*arguments):
    line = [sys.executable, "-m", "litefuse", *map(str, arguments), "--backend", "cpu"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(line, **pipes, env=os.environ | {"PYTHONPATH": str(PACKAGE_FOLDER)})


def test_chat_goes_on_after_a_bad_message(save):
    chat = start("chat", save(package(saying("ok", STOP))))
    output, errors = chat.communicate(b"\xef\xbb\xbfHi\r\n\n" + b"x" * 70 + b"\n\xff\nBye", timeout=60)
    assert (chat.returncode, output) == (1, b"ok\nok\n")
    assert b"has 86 tokens" in errors and b"UTF-8" in errors


def test_ctrl_c_stops_generate(save):
    with start("generate", save(package(saying("wx", cache=50_000))), "--prompt", "Hi") as generating:
        assert generating.stdout.read(2) == b"wx"
        generating.send_signal(signal.SIGINT)
        assert generating.communicate(timeout=10)[1] == b""
    assert generating.returncode == 130
