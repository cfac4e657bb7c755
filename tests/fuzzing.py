"""Seeded mutations of valid input. `python tests/fuzzing.py SECONDS` runs them for longer than the tests do."""

import json
import math
import random
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgpack
from helpers import DATA
from piping import piped

from streamseg import InputError, ModelError, Segmenter, split
from streamseg.inputs.framing import Framer
from streamseg.options import Options
from streamseg.output import make_writer

EXAMPLES = {path.name: path.read_bytes() for path in sorted((DATA / "asr").iterdir())}
EXAMPLES["native.jsonl"] = (
    b'{"text": "so i", "final": false, "seq": 1, "speaker": "A"}\n'
    b'{"words": ["so", {"word": "i", "start": 1, "end": 2, "pos": "PRP"}], "stream": "s"}\n{"end_of_turn": true}\n'
)
EXAMPLES["speech.txt"] = (DATA / "speech.txt").read_bytes()[:500]
EXAMPLES["native.msgpack"] = b"".join(msgpack.packb(json.loads(line)) for line in EXAMPLES["native.jsonl"].splitlines())
MESSAGES = [
    [frame.content for part in (data, b"") for frame in framer.read(part) if isinstance(frame.content, dict)]
    for data, framer in ((data, Framer(None)) for name, data in EXAMPLES.items() if b"{" in data)
]
VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1,
    2,
    7,
    2**63,
    2**70,
    1e308,
    math.nan,
    math.inf,
    "",
    " ",
    ".",
    "a b",
    "x" * 5000,
    "\0",
]
VALUES += [b"\xff", [], [[]], [None], [0, 2], {}, {"": {}}, {"word": ""}]
SPLINTERS = [
    b"{",
    b"}",
    b'"',
    b"'",
    b"\\",
    b"\n",
    b"\r",
    b" ",
    b"[",
    b"\xff",
    b"\xc3",
    b"\x81",
    b"-",
    b"1e999",
    b"nan",
    b"*",
]


def mutate_value(value, rng):
    """Changes one thing, somewhere inside."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(VALUES)
    changed = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del changed[key]
    else:
        changed[key] = mutate_value(value[key], rng)
    return changed


def mutate_within_its_type(value, rng):
    """Changes one thing so that it still fits the schema, and so reaches the checks of shapes and the kernels."""
    if isinstance(value, dict) and value.keys() == {"dtype", "shape", "data"} and rng.random() < 0.5:
        shape = list(value["shape"])
        axis = rng.randrange(len(shape))
        shape[axis] = max(1, shape[axis] + rng.choice([-2, -1, 1, 2]))
        return value | {"shape": shape, "data": (3 * value["data"])[: math.prod(shape) * int(value["dtype"][1])]}
    if isinstance(value, dict):
        key = rng.choice([key for key in value if key not in ("dtype", "shape")])
        return value | {key: mutate_within_its_type(value[key], rng)}
    if isinstance(value, list | bytes) and value:
        at = rng.randrange(len(value))
        if isinstance(value, bytes):
            return value[:at] + bytes([rng.randrange(256)]) + value[at + 1 :]
        middle = rng.choice([[], 2 * [value[at]], *2 * [[mutate_within_its_type(value[at], rng)]]])
        return value[:at] + middle + value[at + 1 :]
    choices = {bool: [not value], int: [2, 4, 8], float: [0.0, 1.0], str: ["", "and", "sentence", "NN"]}
    return rng.choice(choices.get(type(value), [value]))


def check_messages(seed):
    """Any message is read or refused with InputError, and what comes out can be written."""
    rng = random.Random(seed)
    options = {name: rng.random() < 0.3 for name in ("finals_only", "eager", "punctuate", "details")}
    segmenter, events, now = Segmenter(max_words=rng.choice([1, 3, 60]), **options), [], 0
    messages = rng.choice(MESSAGES) + rng.choice(MESSAGES)
    for message in rng.choices(messages, k=len(messages)) if rng.random() < 0.5 else messages:
        now += rng.choice([0, 0, 0.1, 1, 10])
        events += segmenter.tick(now)
        with suppress(InputError):
            events += segmenter.feed(mutate_value(message, rng) if rng.random() < 0.4 else message, now=now)
        for source in segmenter._engine.sources.values():
            segmenter._engine.save(source)
    events += segmenter.end_turn()
    assert all(len(event.text.split()) == event.last - event.first + 1 for event in events if event.type == "segment")
    for name in ("text", "jsonl", "msgpack", "srt", "vtt"):
        with suppress(InputError):
            make_writer(name, Options())(events)


def check_bytes(seed):
    """The same for a byte stream, whose words must not depend on how it is chunked."""
    rng = random.Random(seed)
    name, data = rng.choice(list(EXAMPLES.items()))
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(1, len(data) + 1)
        data = data[:at] + rng.choice([b"", *SPLINTERS]) + data[at + rng.choice([0, 1, 1, 20]) :]
    options = {"format": next((form for form in ("ctm", "whisper-streaming") if name.startswith(form)), None)}
    with suppress(InputError):
        (whole, _), (pieces, _) = piped(data, **options), piped(data, lambda: rng.randint(1, 40), **options)
        assert whole == pieces
        make_writer("text", Options())(whole)


def check_model(seed):
    """A model file with a right checksum and a wrong body either runs or (True) or is refused with ModelError."""
    rng = random.Random(seed)
    fields = msgpack.unpackb((DATA / rng.choice(["paper-v1.ssm", "recurrent-v1.ssm"])).read_bytes())
    with suppress(OverflowError, ModelError), tempfile.TemporaryDirectory() as folder:
        mutate = mutate_value if rng.random() < 0.3 else mutate_within_its_type
        body = msgpack.packb(mutate(msgpack.unpackb(fields["body"]), rng))
        fields |= {"body": body, "crc32": zlib.crc32(body)}
        Path(folder, "m").write_bytes(msgpack.packb(mutate_value(fields, rng) if rng.random() < 0.1 else fields))
        words = "i can't say and you know that she was out"
        assert " ".join(split(words, Path(folder, "m"))) == words
        return True
    return False


if __name__ == "__main__":
    deadline, seed = time.monotonic() + float(sys.argv[1]), int(time.time())
    while time.monotonic() < deadline:
        seed += 1
        for check in (check_messages, check_bytes, check_model):
            try:
                check(seed)
            except Exception as error:
                print(f"{check.__name__}({seed}): {error!r:.200}")
