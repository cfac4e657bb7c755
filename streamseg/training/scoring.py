"""Scores a model on a corpus, through the same streaming core that users run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from streamseg.core.feeder import Tally
from streamseg.core.settings import Settings
from streamseg.core.stream import Stream
from streamseg.events import Decision, Event, Origin, Segment
from streamseg.training.corpus import Turn

Flags = NDArray[np.bool_]
SWEEP = np.arange(2, 99) / 100


@dataclass(frozen=True)
class Counts:
    hits: int
    false_cuts: int
    misses: int

    @classmethod
    def of(cls, cuts: Flags, ends: Flags) -> Counts:
        return cls(int((cuts & ends).sum()), int((cuts & ~ends).sum()), int((~cuts & ends).sum()))

    @property
    def precision(self) -> float:
        return self.hits / max(1, self.hits + self.false_cuts)

    @property
    def recall(self) -> float:
        return self.hits / max(1, self.hits + self.misses)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(1, 2 * self.hits + self.false_cuts + self.misses)

    @property
    def su_error(self) -> float:
        """NIST's sentence-unit error: wrong and missed boundaries per true one."""
        return (self.false_cuts + self.misses) / max(1, self.hits + self.misses)


@dataclass(frozen=True)
class Outcome:
    """One entry per word of a corpus, about the gap after it."""

    ends: Flags  # the truth, turn ends included
    inner: Flags  # not the last word of a turn
    cuts: Flags
    scores: NDArray[np.float64]
    waits: NDArray[np.int64]  # for a cut, how many more words were in when it came out
    delays: NDArray[np.float64]  # the same in seconds since its word ended, if the timers ran
    settings: Settings | None = None  # those of the language that the corpus ended in

    @property
    def mean_wait(self) -> float:
        inner_cuts = self.cuts & self.inner
        return float(self.waits[inner_cuts].sum() / max(1, int(inner_cuts.sum())))

    def delay(self, percentile: float) -> float:
        return float(np.percentile(self.delays[self.cuts & self.inner], percentile))

    def counts(self, turn_ends: bool = False, threshold: float | None = None) -> Counts:
        cuts = self.cuts if threshold is None else (self.scores > threshold) | ~self.inner
        return Counts.of(cuts, self.ends) if turn_ends else Counts.of(cuts[self.inner], self.ends[self.inner])

    def segment_error_rate(self) -> float:
        """The share of true segments that did not come out exactly."""
        ends = np.flatnonzero(self.ends)
        wrong = np.r_[0, np.cumsum(self.cuts != self.ends)]
        # A segment is right if no gap is wrong from the end before it to its own.
        return float(np.mean(wrong[ends + 1] != wrong[np.r_[0, ends[:-1]]]))


def truth(turns: list[Turn]) -> tuple[Flags, Flags]:
    """Which words end a unit, and which are inner."""
    stops = np.cumsum([len(turn.words) for turn in turns])
    ends, inner = np.zeros(stops[-1], bool), np.ones(stops[-1], bool)
    ends[[stop - len(turn.words) + end for stop, turn in zip(stops, turns, strict=True) for end in turn.ends]] = True
    ends[stops - 1], inner[stops - 1] = True, False
    return ends, inner


def score(
    turns: list[Turn], settings: Settings, times: bool = True, tags: bool = False, timers: bool = False
) -> Outcome:
    """Pushes the words one by one. With `timers`, each timed word arrives as it ends."""
    ends, inner = truth(turns)
    cuts, waits, (scores, delays) = np.zeros(len(ends), bool), np.zeros(len(ends), np.int64), np.zeros((2, len(ends)))
    events: list[Event] = []
    stream = Stream(settings.changed(decisions=True), Origin(""), events, Tally())
    arrivals: list[float] = []

    def record(now: float) -> None:
        for event in events:
            if isinstance(event, Decision):
                scores[event.word] = event.score
            elif isinstance(event, Segment):
                cuts[event.last] = True
                waits[event.last], delays[event.last] = len(arrivals) - 1 - event.last, now - arrivals[event.last]
        events.clear()

    for turn in turns:
        for word, spoken in zip(turn.as_words(times, tags), turn.as_words(timers), strict=True):
            while spoken.end is not None and (deadline := stream.deadline) <= spoken.end:
                stream.tick(deadline)
                record(deadline)
            arrivals.append(spoken.end or 0.0)
            stream.push(word, arrivals[-1])
            record(arrivals[-1])
        stream.end_turn()
        record(arrivals[-1])
    return Outcome(ends, inner, cuts, scores, waits, delays, stream.cutter.settings)


def as_written(turns: list[Turn]) -> list[Turn]:
    """The same turns, with their marks and capitals on show."""
    return [structs.replace(turn, words=turn.as_written(), punct=None, written=None) for turn in turns]


def best_threshold(outcomes: list[Outcome]) -> float:
    """The threshold with the best mean inner F1, smoothed so that one lucky point does not win."""
    curve = np.mean([[outcome.counts(threshold=level).f1 for level in SWEEP] for outcome in outcomes], axis=0)
    return float(SWEEP[np.convolve(curve, np.ones(7), "same").argmax()])


def bootstrap_f1(outcome: Outcome, groups: NDArray[Any], rounds: int = 2000, seed: int = 0) -> tuple[float, float]:
    """A 95% interval for inner F1, resampling whole groups. `groups` numbers each word's dialogue."""
    hits, errors = (
        np.bincount(groups, flags & outcome.inner)
        for flags in (outcome.cuts & outcome.ends, outcome.cuts != outcome.ends)
    )
    random, samples = np.random.default_rng(seed), []
    for _ in range(rounds):
        drawn = random.integers(len(hits), size=len(hits))
        samples.append(2 * hits[drawn].sum() / max(1, 2 * hits[drawn].sum() + errors[drawn].sum()))
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)
