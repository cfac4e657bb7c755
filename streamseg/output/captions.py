"""SubRip and WebVTT cues, written as each segment closes."""

import html
import re
from collections.abc import Iterator
from itertools import accumulate

from streamseg.errors import InputError
from streamseg.events import Event, Segment, Word
from streamseg.output import printable

LINE_CHARS = 42
MAX_GAP_SECONDS = 2.0
SHORTEST_CUE_MS = 100
SHORTEST_PART_CHARS = 12  # a division leaves no scrap shorter than this, if it can help it

# SubRip has no escapes. A word joiner keeps players from reading a tag, an override or a timing line.
_SRT_MARKUP = re.compile(r"<(?=[/A-Za-z])|\{(?=\\|\w:)|--(?=>)")


class CaptionWriter:
    def __init__(self, vtt: bool) -> None:
        self._vtt = vtt
        self._header = "WEBVTT\n\n" if vtt else ""
        self._cues = 0
        self._clock: float | None = None  # the end of the latest timed word

    def __call__(self, events: list[Event]) -> bytes:
        cues = [self._cue(words) for event in events if isinstance(event, Segment) for words in self._divide(event)]
        header, self._header = self._header, ""
        return (header + "".join(cues)).encode()

    def _divide(self, segment: Segment) -> Iterator[list[Word]]:
        words, scores = [], []
        for word, score in zip(self._timed(segment.words or []), segment.scores or [], strict=True):
            text = printable(word.text)
            for first in range(0, len(text), LINE_CHARS):  # a word longer than a line is broken
                words.append(Word(text[first : first + LINE_CHARS], word.start, word.end))
                scores.append(score)
        first = 0
        for stop in range(1, len(words) + 1):
            if stop == len(words) or (words[stop].start or 0) - (words[stop - 1].end or 0) > MAX_GAP_SECONDS:
                yield from _fit(words[first:stop], scores[first:stop])
                first = stop

    def _timed(self, words: list[Word]) -> list[Word]:
        """A word without times, as WhisperX leaves numbers, takes them from its neighbours."""
        clock = next((word.start for word in words if word.start is not None), self._clock)
        if clock is None:
            raise InputError("captions need word times, and this input has none; turn them on in the recogniser")
        timed = []
        for word in words:
            start = clock if word.start is None else word.start
            clock = start if word.end is None else word.end
            timed.append(Word(word.text, start, clock))
        self._clock = clock
        return timed

    def _cue(self, words: list[Word]) -> str:
        self._cues += 1
        start = max(0, round(1000 * (words[0].start or 0)))
        end = round(1000 * (words[-1].end or 0))
        end = end if end > start else start + SHORTEST_CUE_MS
        text = "\n".join(_wrap(words) or ())
        if self._vtt:
            return f"{_stamp(start, '.')} --> {_stamp(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        text = _SRT_MARKUP.sub(lambda found: found[0] + "\u2060", text)
        return f"{self._cues}\n{_stamp(start, ',')} --> {_stamp(end, ',')}\n{text}\n\n"


def _fit(words: list[Word], scores: list[float]) -> Iterator[list[Word]]:
    """Divides at the best-scoring gaps until each part fits one cue."""
    spans = [(0, len(words))]
    chars = [0, *accumulate(len(word.text) + 1 for word in words)]
    while spans:
        first, stop = spans.pop()
        if chars[stop] - chars[first] <= 2 * (LINE_CHARS + 1) and _wrap(words[first:stop]):
            yield words[first:stop]
            continue
        gaps = range(first + 1, min(stop, first + 4 * LINE_CHARS))
        _, _, best = max(
            (min(chars[g] - chars[first], chars[stop] - chars[g], SHORTEST_PART_CHARS), scores[g - 1], g) for g in gaps
        )
        spans += [(best, stop), (first, best)]


def _wrap(words: list[Word]) -> list[str] | None:
    """One line, or the two most even ones, or None if two will not do."""
    text = " ".join([word.text for word in words])
    if len(text) <= LINE_CHARS:
        return [text]
    middle = len(text) // 2
    space = min(text.rfind(" ", 0, middle + 1), text.find(" ", middle), key=lambda at: max(at, len(text) - at - 1))
    return [text[:space], text[space + 1 :]] if max(space, len(text) - space - 1) <= LINE_CHARS else None


def _stamp(milliseconds: int, separator: str) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{milliseconds % 1000:03}"
