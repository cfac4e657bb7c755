"""What the benchmark scripts share."""

import platform
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from streamseg.bench.table import Row, as_table
from streamseg.training.corpus import Turn, read_corpus


def corpus(name: str) -> list[Turn]:
    """From the folder named on the command line."""
    if len(sys.argv) < 2:
        sys.exit(f"usage: python {sys.argv[0]} DATA_FOLDER (see docs/benchmarks.md)")
    return read_corpus(Path(sys.argv[1]) / "corpora" / f"{name}.jsonl.xz")


def words_of(turns: list[Turn]) -> list[str]:
    return [word for turn in turns for word in turn.words]


def microseconds(jobs: Mapping[str, tuple[Callable[[], object], int]], rounds: int = 7) -> dict[str, float]:
    """The median time per item of each job, given with its item count. The jobs take turns, after a warm-up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, (job, items) in jobs.items():
            began = perf_counter()
            job()
            times[name].append((perf_counter() - began) / items * 1e6)
    return {name: round(sorted(taken[1:])[rounds // 2], 2) for name, taken in times.items()}


def each(step: Callable[[str], object], words: list[str]) -> tuple[Callable[[], None], int]:
    def job() -> None:
        for word in words:
            step(word)

    return job, len(words)


def show(title: str, rows: list[Row]) -> None:
    print(f"\n{title}\n{as_table(rows, across=False)}", flush=True)


def machine() -> str:
    name = platform.processor()
    with suppress(OSError, StopIteration):
        name = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line).split(
            ": "
        )[1]
    return f"{name}, Python {platform.python_version()}"
