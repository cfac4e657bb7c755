"""The cost of a word through each interface, decoder and writer; partials; start-up; and memory."""

import asyncio
import gc
import json
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
from common import corpus, each, machine, microseconds, show, words_of
from renderings import RENDERINGS, TimedWord

import streamseg
from streamseg import Segmenter
from streamseg.options import Options
from streamseg.output import make_writer

COMMAND = [sys.executable, "-m", "streamseg"]
ONE_KERNEL = "import numba\n@numba.njit(cache=True)\ndef f(x): return x + 1\nf(1)\n"
Job = tuple[Callable[[], object], int]


def process(*arguments: Any, stdin: bytes = b"") -> Callable[[], object]:
    return lambda: subprocess.run(arguments, input=stdin, stdout=subprocess.DEVNULL, check=True)


def table(title: str, jobs: dict[str, Job], base: float) -> None:
    show(
        title, [{"path": k, "us_per_word": v, "times_push": round(v / base, 2)} for k, v in microseconds(jobs).items()]
    )


async def spoken(words: list[str]) -> AsyncIterator[str]:
    for word in words:
        yield word


async def drain(words: Any) -> None:
    async for _ in streamseg.segment_stream(words):
        pass


def interfaces(words: list[str], turns: list[str], folder: Path) -> float:
    large, text = folder / "large.txt", " ".join(words)
    large.write_text("\n\n".join(turns * 70))
    jobs = {
        "push": each(Segmenter().push, words),
        "split, one long turn": (lambda: streamseg.split(text), len(words)),
        "split, many turns": (lambda: streamseg.split("\n\n".join(turns)), len(words)),
        "split, once per turn": (lambda: list(map(streamseg.split, turns)), len(words)),
        "segment_stream, a list": (lambda: asyncio.run(drain(words)), len(words)),
        "segment_stream, an async generator": (lambda: asyncio.run(drain(spoken(words))), len(words)),
        "segment_stream, a plain iterator": (lambda: asyncio.run(drain(iter(words))), len(words)),
        "pipe, large file, start-up included": (process(*COMMAND, large), 70 * len(words)),
    }
    costs = microseconds(jobs, 5)
    show(
        "Interfaces",
        [{"path": k, "us_per_word": v, "times_push": round(v / costs["push"], 2)} for k, v in costs.items()],
    )
    return costs["push"]


def feeding(messages: list[Any], words: int, output: str = "text", **options: Any) -> Job:
    def job() -> None:
        segmenter, write = Segmenter(details=output in ("srt", "vtt"), **options), make_writer(output, Options())
        for message in messages:
            write(segmenter.feed(message))

    return job, words


def formats(timed: list[TimedWord], base: float) -> None:
    phrases = [timed[first : first + 10] for first in range(0, len(timed), 10)]
    payloads = {name: [render(phrase, n) for n, phrase in enumerate(phrases)] for name, render in RENDERINGS.items()}
    payloads = {name: [m if isinstance(m, str | bytes) else json.dumps(m) for m in ms] for name, ms in payloads.items()}
    forced = {name: name if name in ("ctm", "whisper-streaming") else None for name in payloads}
    table(
        "Decoders: finals of ten words",
        {n: feeding(p, len(timed), format=forced[n]) for n, p in payloads.items()},
        base,
    )
    native = payloads["native"], len(timed)
    jobs = {name: feeding(*native, name) for name in ("text", "jsonl", "msgpack", "srt", "vtt")}
    jobs |= {"--" + name: feeding(*native, "jsonl", **{name: True}) for name in ("punctuate", "decisions", "eager")}
    jobs["--decisions as msgpack"] = feeding(*native, "msgpack", decisions=True)
    table("Writers and options, on native messages", jobs, base)


def partials(words: list[str]) -> None:
    rows = []
    for length in (10, 100, 1000):
        payloads = [
            json.dumps({"text": " ".join([*words[:length], last]), "final": False}) for last in ("so", "we")
        ] * 500
        segmenter = Segmenter()
        costs = microseconds(
            {"all": each(segmenter.feed, payloads), "parse": each(lambda p: json.loads(p)["text"].split(), payloads)}
        )
        rows.append(
            {"words_in_partial": length, "us_per_message": costs["all"], "json_and_split_alone": costs["parse"]}
        )
    show("Partials whose last word changes", rows)


def start_up(folder: Path) -> None:
    (folder / "one_kernel.py").write_text(ONE_KERNEL)
    jobs = {
        "import numba, call one cached kernel": process(sys.executable, folder / "one_kernel.py"),
        "segment one line": process(*COMMAND, stdin=b"i called her but she was out"),
        "--help": process(*COMMAND, "--help"),
    }
    costs = microseconds({name: (job, 1_000_000) for name, job in jobs.items()})
    show("Whole process, warm", [{"job": name, "seconds": seconds} for name, seconds in costs.items()])


def memory(words: list[str]) -> None:
    def resident() -> int:
        gc.collect()
        return psutil.Process().memory_info().rss

    rows = []
    for model in ("en", "paper"):
        with subprocess.Popen([*COMMAND, "--model", model], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as pipe:
            assert pipe.stdin
            row: dict[str, Any] = {"pipe": model}
            for million in range(1, 11):  # every 20th word is a new one, so that caches fill
                stream = islice(cycle(words), 1_000_000)
                pipe.stdin.write(
                    " ".join(w if i % 20 else f"x{million}y{i}" for i, w in enumerate(stream)).encode() + b" "
                )
                if million in (1, 5, 10):
                    row[f"mb_at_{million}M_words"] = round(psutil.Process(pipe.pid).memory_info().rss / 1e6)
        rows.append(row)
    show("Memory", rows)
    before, segmenters = resident(), [Segmenter() for _ in range(20_000)]
    for number, segmenter in enumerate(segmenters):
        segmenter.feed({"text": " ".join(words[number : number + 20])})
        segmenter.feed({"text": " ".join(words[number + 20 : number + 32]), "final": False})
    print(f"each further stream, with a partial open: {(resident() - before) / len(segmenters) / 1000:.1f} kB")


def main() -> None:
    print(machine())
    turns = corpus("swda.test")
    timed = [entry for t in corpus("swbd-timed.dev") for entry in zip(t.words, t.start or (), t.end or (), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        formats(timed, interfaces(words_of(turns), [" ".join(turn.words) for turn in turns], Path(folder)))  # type: ignore[arg-type]
        partials(words_of(turns))
        start_up(Path(folder))
    memory(words_of(turns))


if __name__ == "__main__":
    main()
