"""A tiny decoder with the signatures that LiteRT's converter writes, and the .litertlm file around it."""

import json
import struct
import zlib

import flatbuffers
import numpy as np
from model_builder import litert_interpreter
from structure_models import Builder

HEADS, HEAD_SIZE = 2, 8  # They share one head of keys and values.
WIDTH = HEADS * HEAD_SIZE
START, STOP = 256, 257  # After the 256 bytes.
VOCABULARY = 264
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)
MODEL, SENTENCEPIECE, METADATA, HUGGING_FACE, WEIGHTS = 3, 4, 5, 6, 7


class Decoder(Builder):
    """With `window`, the last layer attends only to so many positions. With `script`, each token's successor is
    fixed, by a table that is added to the logits. With `bool_mask`, it takes `param_tensor` too, as exports with GPU
    composites do, and writes the cache where that says."""

    def __init__(
        self, cache=48, chunks=(4, 8), layers=2, window=None, script=None, bool_mask=False, vocabulary=VOCABULARY
    ):
        super().__init__()
        self.cache, self.layers, self.window, self.script = cache, layers, window, script
        self.bool_mask, self.vocabulary = bool_mask, vocabulary
        self.values, self.extra_inputs = {}, []
        self.chunks = chunks

    def content(self):
        self.step("decode", 1)
        for length in self.chunks:
            with self.subgraph():
                self.step(f"prefill_{length}", length)
        return self.finish()

    def shared(self, name, *shape, scale=0.4):
        """The signatures have the same weights, in one buffer."""
        if name not in self.values:
            self.values[name] = len(self.model.buffers)
            return self.constant(self.random.normal(0, scale, shape), "float32")
        return self.tensor(shape, buffer=self.values[name])

    def reshape(self, x, *shape, dtype="float32"):
        return self.op("RESHAPE", [x, self.ints(shape)], shape=shape, dtype=dtype)

    def dense(self, x, name, outputs, inputs=WIDTH):
        return self.op("FULLY_CONNECTED", [x, self.shared(name, outputs, inputs), -1], "FullyConnected")

    def norm(self, x):
        mean = self.op("MEAN", [self.op("MUL", [x, x]), self.ints([1])], "Reducer", keepDims=True)
        return self.op("MUL", [x, self.op("RSQRT", [self.op("ADD", [mean, self.number(1e-5)])])])

    def update(self, cache, part, axis, start):
        before, after = self.ints([0] * axis), [self.ints([0] * (3 - axis))] if axis < 3 else []
        corner = self.op("CONCATENATION", [before, start, *after], "Concatenation", dtype="int32", shape=(4,))
        return self.op("DYNAMIC_UPDATE_SLICE", [cache, part, corner], shape=self.graph.tensors[cache].shape)

    def masked(self, scores, mask, positions, length, is_local):
        if is_local:
            oldest = self.op(
                "SUB", [self.reshape(positions, length, 1, dtype="int32"), self.ints(self.window)], dtype="int32"
            )
            is_near = self.op("GREATER", [self.ints(np.arange(self.cache)), oldest], dtype="bool")
            scores = self.op("SELECT_V2", [is_near, scores, self.number(-1e4)])
        if self.bool_mask:
            return self.op("SELECT_V2", [mask, scores, self.number(-1e4)])
        return self.op("ADD", [scores, mask])

    def step(self, key, length):
        inputs = {"tokens": self.input(1, length, dtype="int32"), "input_pos": self.input(length, dtype="int32")}
        inputs["mask"] = self.input(1, 1, length, self.cache, dtype="bool" if self.bool_mask else "float32")
        inputs |= {name: self.input(1) for name in self.extra_inputs}
        starts = inputs["input_pos"]
        if self.bool_mask:
            inputs["param_tensor"] = self.input(1, 1, 1, 7, dtype="int32")
            starts = self.reshape(inputs["param_tensor"], 7, dtype="int32")
        start = self.op("SLICE", [starts, self.ints([0]), self.ints([1])], dtype="int32", shape=(1,))
        tokens = self.reshape(inputs["tokens"], length, dtype="int32")
        x = self.op("EMBEDDING_LOOKUP", [tokens, self.shared("embedding", self.vocabulary, WIDTH, scale=1)])
        angles = self.reshape(self.op("CAST", [inputs["input_pos"]]), length, 1)
        x = self.op("ADD", [x, self.op("SIN", [self.op("MUL", [angles, self.shared("rates", WIDTH)])])])
        outputs = {}
        for layer in range(self.layers):
            k, v = f"kv_cache_k_{layer}", f"kv_cache_v_{layer}"
            inputs[k], inputs[v] = self.input(1, 1, self.cache, HEAD_SIZE), self.input(1, 1, HEAD_SIZE, self.cache)
            y = self.norm(x)
            keys, values = (self.reshape(self.dense(y, name, HEAD_SIZE), 1, 1, length, HEAD_SIZE) for name in (k, v))
            outputs[k] = self.update(inputs[k], keys, 2, start)
            outputs[v] = self.update(inputs[v], self.op("TRANSPOSE", [values, self.ints([0, 1, 3, 2])]), 3, start)
            queries = self.reshape(self.dense(y, f"q{layer}", WIDTH), 1, length, HEADS, HEAD_SIZE)
            queries = self.op("TRANSPOSE", [queries, self.ints([0, 2, 1, 3])])
            scores = self.op(
                "BATCH_MATMUL", [self.op("MUL", [queries, self.number(0.2)]), outputs[k]], "BatchMatMul", adjY=True
            )
            is_local = self.window is not None and layer == self.layers - 1
            scores = self.masked(scores, inputs["mask"], inputs["input_pos"], length, is_local)
            mixed = self.op(
                "BATCH_MATMUL", [self.op("SOFTMAX", [scores], "Softmax", beta=1), outputs[v]], "BatchMatMul", adjY=True
            )
            mixed = self.reshape(self.op("TRANSPOSE", [mixed, self.ints([0, 2, 1, 3])]), length, WIDTH)
            x = self.op("ADD", [x, self.dense(mixed, f"o{layer}", WIDTH)])
        if key == "decode":
            logits = self.dense(self.norm(x), "head", self.vocabulary)
            if self.script is not None:
                logits = self.op(
                    "ADD", [logits, self.op("EMBEDDING_LOOKUP", [tokens, self.constant(self.script, "float32")])]
                )
            outputs["logits"] = self.reshape(logits, 1, 1, self.vocabulary)
        self.signature(key, inputs, outputs)


def chain(*tokens):
    """A script by which each of these tokens is followed by the next, and any other by the first."""
    table = np.zeros((VOCABULARY, VOCABULARY))
    table[:, tokens[0]] = 100
    table[tokens[:-1], tokens[1:]] = 200
    return table


class LiteRtDecoder:
    """Feeds LiteRT's `decode` one token after another, as a program without an engine would."""

    def __init__(self, content):
        self.runner = litert_interpreter(content).get_signature_runner("decode")
        self.details = self.runner.get_input_details()

    def logits(self, tokens):
        """After each token."""
        state = {name: np.zeros(d["shape"], d["dtype"]) for name, d in self.details.items()}
        rows = []
        for position, token in enumerate(tokens):
            is_visible = np.arange(state["mask"].size).reshape(state["mask"].shape) <= position
            state["mask"] = (
                is_visible if state["mask"].dtype == bool else np.where(is_visible, 0, -1e30).astype("float32")
            )
            state["tokens"][:], state["input_pos"][:] = token, position
            if "param_tensor" in state:
                state["param_tensor"].flat[:3] = position, position + 1, position + 1
            state |= self.runner(**state)
            rows.append(state.pop("logits").ravel())
        return np.array(rows)


def field(number, value):
    """Of a protobuf message."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def metadata(template=TEMPLATE, stops=(), more=b""):
    stop_fields = [field(1, field(1, STOP)), *(field(2, text) for text in stops)]
    return field(1, field(2, "<s>")) + b"".join(field(2, stop) for stop in stop_fields) + field(7, template) + more


def byte_tokenizer():
    """A tokenizer.json in which each byte is a token, so that characters span tokens. It asks to cut long text."""
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"<s>": START, "</s>": STOP}
    return json.dumps(
        {
            "version": "1.0",
            "truncation": {"max_length": 5, "strategy": "LongestFirst", "stride": 0},
            "added_tokens": [{"id": START, "content": "<s>", **flags}, {"id": STOP, "content": "</s>", **flags}],
            "decoder": {"type": "ByteFallback"},
            "model": {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True},
        }
    ).encode()


def container(sections):
    """A .litertlm file of (type, model type or None, bytes)."""
    builder, body, tables = flatbuffers.Builder(), b"", []
    first = 1024

    def table(*slots):
        builder.StartObject(len(slots))
        for index, (kind, value) in enumerate(slots):
            getattr(builder, f"Prepend{kind}Slot")(index, value, 0)
        return builder.EndObject()

    def vector(items):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return "UOffsetTRelative", builder.EndVector()

    def text(string):
        return "UOffsetTRelative", builder.CreateString(string)

    for kind, model_type, content in sections:
        items = []
        if model_type is not None:
            items.append(table(text("model_type"), ("Uint8", 9), ("UOffsetTRelative", table(text(model_type)))))
        body += bytes(-len(body) % 64)
        begin = first + len(body)
        tables.append(table(vector(items), ("Uint64", begin), ("Uint64", begin + len(content)), ("Uint8", kind)))
        body += content
    builder.Finish(table(("UOffsetTRelative", 0), ("UOffsetTRelative", table(vector(tables)))))
    header = bytes(builder.Output())
    return (b"LITERTLM" + struct.pack("<IIIIQ", 1, 7, 0, 0, 32 + len(header)) + header).ljust(first, b"\0") + body


def package(model, *others, **options):
    """The model with the byte tokenizer and `metadata(**options)`."""
    tokenizer = struct.pack("<Q", len(byte_tokenizer())) + zlib.compress(byte_tokenizer())
    first = [(METADATA, None, metadata(**options)), (HUGGING_FACE, None, tokenizer)]
    return container([*first, *others, (MODEL, "tf_lite_prefill_decode", model)])
