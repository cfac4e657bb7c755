"""Lines that start with a speaker or a time: typed transcripts, and what Whisper and whisper.cpp print."""

import re
from collections import Counter
from typing import ClassVar

from streamseg.events import Update, Word
from streamseg.inputs.base import Decoder, Layout
from streamseg.inputs.labels import Line, plainly_speaker, read_label, read_stamp
from streamseg.inputs.phrases import WORD_SECONDS, continues
from streamseg.inputs.words import check_length, spread, words_in
from streamseg.writing.joining import length_of

MAX_HELD_WORDS = 2000
SAMPLE_LINES = 60
# What the two programs print beside their results.
_LOG = re.compile(
    r"(?:whisper|ggml)_\w+ ?: |system_info: |output_\w+: saving|main: processing"
    r"|Detect(?:ing language using|ed language: \S+$)"
)
_DETECTED = re.compile(r"[Dd]etected language: (\w{2,35})")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # whisper.cpp can colour words by their confidence
_SPEAKER_TURN = "[SPEAKER_TURN]"


def _cleaned(row: str) -> str:
    return _COLOUR.sub("", row).replace("\xa0", " ").strip()


def is_transcript(text: str) -> bool:
    rows = [row for row in map(_cleaned, text.split("\n", 4 * SAMPLE_LINES)) if row][:SAMPLE_LINES]
    lines = [read_label(read_stamp(row)) for row in rows]
    marked = [line for line in lines if line.marked]
    if rows and _LOG.match(rows[0]):
        return True
    if not marked or not any(line.text.strip() for line in lines):
        return False
    if lines[0].certain or sum(line.certain for line in marked) > 1:
        return True
    names = Counter(line.name for line in marked if line.name)
    takes_turns = len(names) > 1 and sum(count > 1 for count in names.values()) > (3 * len(marked) < len(lines))
    share = 1 if any(name.islower() for name in names) else 2
    return takes_turns or (len(marked) > 1 and share * len(marked) >= len(lines))


class Transcript(Decoder):
    """The first marked line sets the style, so that "10:30 suits me" or "well: no" further on stays speech."""

    name: ClassVar[str] = "transcript"
    layout: ClassVar[Layout] = "lines"
    styled: bool = False
    bare_stamps: bool = False
    small_names: bool = False
    labelled: bool = False  # a speaker has been named
    spaced: bool = False  # as whisper.cpp prints: a segment that starts a word has a space of its own
    speaker: str | None = None
    last_word: str = ""
    # The words since the last stamp wait for the next one, which says when they had ended.
    held: list[Word] = []
    start: float | None = None
    end: float | None = None

    def decode_text(self, text: str) -> list[Update]:
        rows = text.splitlines()
        for row in rows:
            check_length(row)  # refuses a long word before anything changes
        return [update for row in rows for update in self._row(_cleaned(row))]

    def _row(self, row: str) -> list[Update]:
        if not row:  # as in plain text; between stamps it is only layout
            return [Update(end_of_turn=True)] if self.start is None else []
        if _LOG.match(row) and not self.labelled:
            return [Update(language=found[1])] if (found := _DETECTED.search(row)) else []
        line, updates = self._read(row), []
        if line.start is not None:
            updates = self._close(line.start)
            self.start, self.end = line.start, line.end
        self.speaker = line.name or self.speaker
        text, turn_ends = line.text.removesuffix(_SPEAKER_TURN), line.text.endswith(_SPEAKER_TURN)
        if line.end is not None and not line.name:
            self.spaced |= text.startswith("   ")
            if self.spaced and self.last_word and text.startswith("  ") and continues(self.last_word, text[2:]):
                rest, *others = text.split(None, 1)
                updates.append(Update(attach=rest))
                text, self.last_word = "".join(others), rest
        words = spread(words_in("\n" + text), None, None, self.speaker)
        self.last_word = words[-1].text if words else self.last_word
        self.held += words
        if self.start is None or (words and line.end is not None) or turn_ends or len(self.held) > MAX_HELD_WORDS:
            updates += self._close()
        return [*updates, Update(end_of_turn=True)] if turn_ends else updates

    def _read(self, row: str) -> Line:
        stamped = read_stamp(row)
        line = read_label(stamped)
        if line.name and not plainly_speaker(line.name):
            in_speech = stamped.end is not None and self.styled and not self.labelled
            if in_speech or (line.name.islower() and self.styled and not self.small_names):
                line = stamped
        if line.bare and self.styled and not self.bare_stamps and line.text.strip():
            return Line(row)
        if line.marked and not self.styled:
            self.styled, self.bare_stamps, self.small_names = True, line.bare, (line.name or "").islower()
        self.labelled |= line.name is not None
        return line

    def _close(self, following: float | None = None) -> list[Update]:
        words, self.held = self.held, []
        if not words:
            return []
        if self.start is not None:
            end = self.end
            if end is None:
                end = self.start + WORD_SECONDS * length_of(words)
                end = following if following is not None and self.start < following < end else end
            words = spread(words, self.start, end)
            self.start, self.end = end, None
        return [Update(words)]

    @property
    def holding(self) -> bool:
        return bool(self.held)

    def flush(self) -> list[Update]:
        return self._close()
