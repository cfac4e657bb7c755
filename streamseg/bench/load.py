"""The words that a benchmark sends, their schedule, and the row of figures that it makes of the answers."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from time import perf_counter

from streamseg.bench.table import Row, percentiles
from streamseg.core.settings import Settings
from streamseg.demo import conversation
from streamseg.options import DEFAULTS, FLAGS

SPEAKING_RATE = 2.5  # words a second, to put the lookahead in seconds


@dataclass(frozen=True)
class Load:
    words: int
    rate: int
    seconds: float

    def paced_words(self) -> list[str]:
        return sample_words(max(20, round(self.rate * self.seconds)))

    def schedule(self, count: int, spin: bool = False) -> Iterator[float]:
        """Yields each word's due time, when it has come."""
        start = perf_counter() + 0.01
        for index in range(count):
            due = start + index / self.rate
            while (early := due - perf_counter()) > 0:
                if not spin and early > 0.0003:
                    time.sleep(early - 0.0002)
                elif not spin:
                    time.sleep(0)
            yield due


def sample_words(count: int) -> list[str]:
    return list(islice(cycle([word for _, words in conversation() for word in words]), count))


def command(settings: Settings, *arguments: str) -> list[str]:
    """The command line that runs with these settings."""
    flags = []
    for name in FLAGS:
        if (value := getattr(settings.options, name)) != getattr(DEFAULTS, name):
            flags += ["--" + name.replace("_", "-")] + [str(value)] * (value is not True)
    return [sys.executable, "-m", "streamseg", *arguments, *flags]


def path_row(
    path: str, settings: Settings, due: list[float], decided: dict[int, float], speed: float, memory: int
) -> Row:
    """`decided` is when each word's decision came."""
    lookahead = settings.lookahead
    delays = [max(0, at - due[word + lookahead]) for word, at in decided.items() if word + lookahead < len(due)]
    return {
        "path": path,
        **percentiles("compute_{}_ms", delays, 1000),
        "wait_words": lookahead,
        "wait_at_speaking_pace_ms": round(1000 * lookahead / SPEAKING_RATE),
        "words_per_second": round(speed),
        "memory_mb": round(memory / 1e6),
    }
