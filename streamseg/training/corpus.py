"""Reads labelled speech: corpus JSON Lines, one segment per line, punctuated text, or a punctuated document."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Literal

import msgspec

from streamseg.errors import InputError
from streamseg.events import Word
from streamseg.inputs.words import tidy
from streamseg.normalise import fold
from streamseg.training.documents import is_document, read_text, spoken_turns
from streamseg.writing.punctuation import ends_sentence, trailing_mark
from streamseg.writing.spacing import has_unspaced, split_run, split_words

Form = Literal["auto", "jsonl", "lines", "punctuated"]

_LINE_END = re.compile(r"\r\n?|\n")


class Turn(msgspec.Struct, gc=False):
    """One speaker turn. A unit ends after each word in `ends`; the other lists have one entry per word."""

    words: list[str]
    ends: list[int]
    dialogue: str | int | None = None
    speaker: str | int | None = None
    start: list[float | None] | None = None
    end: list[float | None] | None = None
    punct: list[str] | None = None
    pos: list[str] | None = None
    finals: list[int] | None = None
    written: dict[int, str] | None = None  # a word's spelling, wherever that is not the word and its `punct`

    def __post_init__(self) -> None:
        size = len(self.words)
        if any(values is not None and len(values) != size for values in (self.start, self.end, self.punct, self.pos)):
            raise ValueError("`start`, `end`, `punct` and `pos` need one entry per word")
        if self.ends and not 0 <= min(self.ends) <= max(self.ends) < size:
            raise ValueError("`ends` points outside `words`")
        if self.written and not 0 <= min(self.written) <= max(self.written) < size:
            raise ValueError("`written` points outside `words`")
        if " ".join(self.words).split() != self.words:
            self.words = ["_".join(word.split()) or "-" for word in self.words]  # each entry must stay one word

    def as_written(self) -> list[str]:
        """The words with their capitals and marks."""
        texts = list(map(str.__add__, self.words, self.punct, strict=True)) if self.punct else list(self.words)
        for index, text in (self.written or {}).items():
            texts[index] = "".join(text.split()) or texts[index]
        return texts

    def as_words(self, times: bool = True, tags: bool = True) -> list[Word]:
        absent = [None] * len(self.words)
        starts, ends = (self.start or absent, self.end or absent) if times else (absent, absent)
        return list(map(Word, self.words, starts, ends, (tags and self.pos) or absent, strict=True))


def read_corpus(path: Path, form: Form = "auto") -> list[Turn]:
    """Every turn that has words."""
    text = read_text(path)
    if form != "jsonl" and is_document(path, text, trusted=form != "auto"):
        turns = _document_turns(path, spoken_turns(path, text))
    else:
        lines = [line.lstrip("\ufeff").strip() for line in _LINE_END.split(text)]
        form = _guess_form(lines) if form == "auto" else form
        turns = list(_json_turns(path, lines) if form == "jsonl" else _text_turns(lines, form == "punctuated"))
    if not turns:
        raise InputError(f"{path}: holds no words; give JSON Lines, one segment per line, or punctuated text")
    return turns


def _guess_form(lines: list[str]) -> Form:
    sample = [line for line in lines[:5000] if line]
    if any('"words":' in line or line.startswith(('{"', "[{", '["')) or line == "{" for line in sample):
        return "jsonl"
    # One segment per line has few sentence marks inside its lines.
    inside = sum(ends_sentence(word) for line in sample for word in split_words(line)[:-1])
    return "punctuated" if inside > 0.1 * len(sample) else "lines"


def _json_turns(path: Path, lines: list[str]) -> Iterator[Turn]:
    decode = msgspec.json.Decoder(Turn).decode
    for number, line in enumerate(lines, 1):
        try:
            if line and (turn := decode(line)).words:
                yield _by_character(turn) if has_unspaced("".join(turn.words)) else turn
        except (msgspec.DecodeError, RecursionError, InputError) as error:
            raise InputError(f"{path}, line {number}: {error}; each line needs `words` and `ends`") from None


def _by_character(turn: Turn) -> Turn:
    """The same turn in the words that the models read. An entry's mark and its unit's end go to its last word."""
    entries = [tidy([word]) for word in turn.as_words()]
    words, stops = [word for entry in entries for word in entry], list(accumulate(map(len, entries)))
    punct = [""] * len(words)
    for stop, mark in zip(stops, turn.punct or (), strict=False):
        punct[stop - 1] = mark
    written: dict[int, str] = {}
    for index, text in (turn.written or {}).items():
        if len(parts := split_run("".join(text.split()))) == len(entries[index]):
            written.update(enumerate(parts, stops[index] - len(parts)))
    return msgspec.structs.replace(
        turn,
        words=[word.text for word in words],
        ends=[stops[index] - 1 for index in turn.ends],
        start=turn.start and [word.start for word in words],
        end=turn.end and [word.end for word in words],
        punct=turn.punct and punct,
        pos=turn.pos and [word.pos or "" for word in words],
        finals=turn.finals and [stops[index] - 1 for index in turn.finals if 0 <= index < len(stops)],
        written=written or None,
    )


def _document_turns(path: Path, spoken: list[list[Word]]) -> list[Turn]:
    """A document's lines and cues are not units, so its marks are the labels."""
    turns = []
    for words in spoken:
        for turn in _text_turns([" ".join([word.text for word in words])], punctuated=True):
            kept = [word for word in words if fold(word.text)]
            turn.speaker = kept[0].speaker
            if any(word.start is not None for word in kept):
                turn.start, turn.end = [word.start for word in kept], [word.end for word in kept]
            turns.append(turn)
    if turns and not any(mark in (".", "?") for turn in turns for mark in turn.punct or ()):
        raise InputError(f"{path}: has no . ? or ! to show where its units end, and no `ends` as a corpus has")
    return turns


def _text_turns(lines: list[str], punctuated: bool) -> Iterator[Turn]:
    for _, paragraph in groupby(lines, key=bool):
        words: list[str] = []
        marks: list[str] = []
        spellings: list[str] = []
        ends: set[int] = set()
        for line in paragraph:
            for token in split_words(line):
                if key := fold(token):
                    # The marks are the labels, so the words must not give them away.
                    words.append(token if token.startswith("%") else key)
                    marks.append("")
                    spellings.append("")
                if words:
                    spellings[-1] += token
                    marks[-1] = trailing_mark(token) or marks[-1]
            if words and not punctuated:
                ends.add(len(words) - 1)
        if words:
            if punctuated:
                ends = {i for i, mark in enumerate(marks) if mark in (".", "?")} | {len(words) - 1}
            punct = marks if punctuated else [""] * len(words)
            written = {i: text for i, text in enumerate(spellings) if text != words[i] + punct[i]}
            yield Turn(words, sorted(ends), punct=marks if punctuated else None, written=written or None)
