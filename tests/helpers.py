"""Words to test with, and ways to run the product."""

import json
import lzma
import os
import queue
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from streamseg import Segmenter

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SHARED = Path(os.environ.get("STREAMSEG_TEST_SHARED", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "streamseg"]

# Written and model-labelled for these tests: each turn is a list of clauses.
TURNS = [line.split(" | ") for line in (DATA / "speech.txt").read_text().splitlines()]
CLAUSES = [clause for turn in TURNS for clause in turn]


def speech(count, seed=0):
    """That many words, in whole clauses of random order."""
    rng, words = random.Random(seed), []
    while len(words) < count:
        words += rng.choice(CLAUSES).split()
    return words[:count]


def shared(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"needs {name}, which is not part of the repository")
    return path


def real_words(count):
    with lzma.open(shared("corpora/swda.dev.jsonl.xz")) as file:
        return [word for line in file for word in json.loads(line)["words"]][:count]


def fed(messages, **options):
    """Every event for some messages, the end of the turn included."""
    segmenter = Segmenter(**options)
    return [event for message in messages for event in segmenter.feed(message)] + segmenter.end_turn()


def pushed(words, **options):
    segmenter = Segmenter(**options)
    return [event for word in words for event in segmenter.push(word)] + segmenter.end_turn()


def texts(events):
    return [event.text for event in events if event.type == "segment"]


def words_of(events):
    return " ".join(texts(events)).split()


def corrected(events):
    """The words that stand once the corrections are applied."""
    latest = {event.index: event.text for event in events if event.type in ("segment", "correction")}
    return " ".join(latest.values()).split()


def partial(text):
    return {"text": text, "final": False}


def run(*arguments, stdin=b"", **details):
    """Runs the command line. No run may end in a traceback."""
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    result = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=240, **details)
    result.stderr = result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    result.lines = result.stdout.decode(errors="replace").splitlines()
    return result


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


class LivePipe:
    """The command line with its input held open."""

    def __init__(self, *arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([*COMMAND, *arguments], bufsize=0, **pipes)
        self._lines = queue.Queue()
        threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout], daemon=True).start()

    def write(self, text):
        self.process.stdin.write(text.encode())

    def line(self):
        return self._lines.get(timeout=60).decode().rstrip("\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
