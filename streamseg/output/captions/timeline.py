"""Puts the words of every speaker on one clock that never goes back, whatever the input's times do."""

import math
import unicodedata
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from streamseg.errors import InputError
from streamseg.events import Segment, Word
from streamseg.output import printable
from streamseg.writing.joining import inside_word, spaces_between
from streamseg.writing.marks import FORMS, SENTENCE_ENDINGS
from streamseg.writing.spacing import graphemes, has_unspaced, size_of

# How good a place to break each of the model's boundaries is: sentence, clause and small clause.
BOUNDARY_WORTH = (1.0, 0.8, 0.6)
HURRIED_SPEED = 25.0  # characters a second, for words whose own times are of no use
TURN_SLACK = 2.0  # seconds; a turn that starts further before the one listed ahead of it has wrong times
STRAY_SECONDS = 5.0  # a word this far ahead of both the next two has a wrong time
LONGEST_TAG = 6  # words; twice as many characters
_UNSPOKEN = frozenset({"<unk>", "[unk]", "[blank_audio]", "<sil>", "<noise>"})

Voice = tuple[str, str | None]  # the stream, and its speaker


class Placed(Struct, gc=False):
    """A word, a piece of one that is longer than a line, or a tag such as [Music]."""

    text: str
    start: float
    end: float
    boundary: float  # from 0 to 1: how good a place to break the gap after it is
    voice: Voice
    is_tag: bool = False
    continues: bool = False  # the next piece belongs to the same word
    space: str = " "  # before it, unless it starts a line
    bound: bool = False  # a break after it would divide a word of a script without spaces
    name: str | None = None  # who speaks, where that is worth showing
    takes_over: bool = False  # someone else spoke the word before it


def width_of(text: str) -> int:
    """In columns: Chinese characters and the like take two, and combining marks none."""
    if text.isascii():
        return len(text)
    shown = [character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf")]
    return len(shown) + sum(unicodedata.east_asian_width(character) in "WF" for character in shown)


def text_of(words: list[Placed]) -> str:
    return words[0].text + "".join([word.space + word.text for word in words[1:]])


class Timeline:
    def __init__(self, widest: int) -> None:
        self._widest = widest
        self._voice_ends: dict[Voice, float] = {}
        self._turns: dict[str, tuple[Voice, float, float]] = {}  # by stream: who began when, and its latest time
        self._last_words: dict[Voice, list[Word]] = {}
        self._last_voice: Voice | None = None

    def place(self, segments: list[Segment]) -> list[Placed]:
        """The words to show, in order of their start."""
        if segments and not self._turns and all(word.start is None for each in segments for word in each.words or ()):
            raise InputError("captions need word times, and this input has none; turn them on in the recogniser")
        words = [piece for segment in segments for word in self._place(segment) for piece in self._pieces(word)]
        words.sort(key=attrgetter("start"))
        if words and self._last_voice is None:  # the first of several speakers is shown like the rest
            self._last_voice = next((word.voice for word in words if word.voice != words[0].voice), words[0].voice)
        for word in words:
            stream, speaker = word.voice
            word.name = speaker or (stream if len(self._turns) > 1 else None)
            word.takes_over, self._last_voice = word.voice != self._last_voice, word.voice
        return words

    def _place(self, segment: Segment) -> list[Placed]:
        voice, words = (segment.stream, segment.speaker), segment.words or []
        starts = _plausible_starts(words)
        opening = next((start for start in starts if start is not None), None)
        speaking, turn_start, stream_end = self._turns.get(segment.stream, (None, 0.0, 0.0))
        clock = self._voice_ends.get(voice, 0.0)
        if speaking != voice:
            if opening is None or opening < turn_start - TURN_SLACK:
                clock = stream_end
            turn_start = max(clock, opening or 0)
        clock = max(clock, opening or 0)

        placed = []
        gaps = zip(starts, _boundaries(segment), self._spacing(voice, segment), strict=True)
        for word, (start, boundary, (space, bound)) in zip(words, gaps, strict=True):
            if word.text.lower().strip(",.?!") not in _UNSPOKEN:
                end = word.end if start is not None and word.end is not None else -math.inf
                start = clock if start is None else max(start, clock)
                clock = end if end > start else start + (len(word.text) + 1) / HURRIED_SPEED
                placed.append(Placed(printable(word.text), start, clock, boundary, voice, space=space, bound=bound))
        self._voice_ends[voice], self._turns[segment.stream] = clock, (voice, turn_start, max(stream_end, clock))
        return _with_tags(placed) if "[" in segment.text else placed

    def _spacing(self, voice: Voice, segment: Segment) -> list[tuple[str, bool]]:
        """Each word's `space` and `bound`."""
        before, words = self._last_words.get(voice, []), segment.words or []
        self._last_words[voice] = words[-1:]
        if not has_unspaced(segment.text + "".join([word.text for word in before])):
            return [(" ", False)] * len(words)
        spaces = [" ", *spaces_between(before + words)][len(before) :]
        return list(zip(spaces, map(inside_word, words, [*words[1:], None], strict=False), strict=False))

    def _pieces(self, word: Placed) -> Iterator[Placed]:
        """A word that is wider than a line is broken."""
        if 2 * len(word.text) <= self._widest or width_of(word.text) <= self._widest:
            yield word
            return
        texts, width = [""], 0
        for character in graphemes(word.text):
            if (width := width + width_of(character)) > self._widest and texts[-1]:
                texts.append("")
                width = width_of(character)
            texts[-1] += character
        step = (word.end - word.start) / len(texts)
        for number, text in enumerate(texts, 1):
            start, continues = word.start + (number - 1) * step, number < len(texts)
            yield Placed(text, start, start + step, word.boundary, word.voice, word.is_tag, continues, word.space)


def _plausible_starts(words: list[Word]) -> list[float | None]:
    """One stray time far ahead would otherwise drag every later word after it."""
    starts = [word.start for word in words]
    for index, (start, second, third) in enumerate(zip(starts, starts[1:], starts[2:], strict=False)):
        before = starts[index - 1] if index else None
        if start is None or second is None or third is None or before is None:
            continue
        if before <= second and start > max(second, third) + STRAY_SECONDS:
            starts[index] = None
    return starts


def _boundaries(segment: Segment) -> list[float]:
    sentence, clause, small_clause = BOUNDARY_WORTH
    worths = [max(sentence * a, clause * b, small_clause * c) for a, b, c in segment.breaks or ()]
    if segment.words and segment.reason != "max_words":
        has_full_stop = FORMS[segment.words[-1].text].ending in SENTENCE_ENDINGS
        worths[-1] = max(worths[-1], sentence if has_full_stop else small_clause)
    return worths


def _with_tags(words: list[Placed]) -> list[Placed]:
    """Makes one word of "[door slams]", and marks it."""
    joined, index = [], 0
    while index < len(words):
        word, size = words[index], 1
        if word.text.startswith("["):
            tag = words[index : index + round(LONGEST_TAG / size_of(word.text))]
            if size := next((size for size, last in enumerate(tag, 1) if last.text.rstrip(",.").endswith("]")), 0):
                word = Placed(text_of(tag[:size]), word.start, tag[size - 1].end, 1.0, word.voice, is_tag=True)
        joined.append(word)
        index += size or 1
    return joined
