"""Captions' cues as words, with the ways in which captions show who speaks."""

import re
from collections import Counter

from msgspec import Struct, structs

from streamseg.events import Update, Word
from streamseg.inputs.labels import Line, plainly_speaker, read_label
from streamseg.inputs.phrases import with_times
from streamseg.inputs.words import tidy, words_in
from streamseg.writing.joining import join_words
from streamseg.writing.spacing import rest_of_word, split_words

_DIALOGUE_DASH = re.compile(r"[-–](?![-–\d])")
_ARROWS = re.compile(r">>+")


class Run(Struct, gc=False):
    """Text, perhaps part of a word or several lines, and when it starts if the cue says so."""

    text: str
    start: float | None = None
    voice: str | None = None


class Cue(Struct):
    start: float
    end: float | None
    runs: list[Run]


class Stretch(Struct):
    """The words of one line, or of the part of it after a sign that the speaker changes."""

    words: list[Word]
    new_speaker: bool = False
    label: Line | None = None


def cue_updates(cues: list[Cue]) -> list[Update]:
    stretches = [[stretch for line in _lines(cue) for stretch in _stretches(line)] for cue in cues]
    names = _names([s.label.name for cue in stretches for s in cue if s.label and s.label.name], len(cues))
    turns: list[list[Word]] = [[]]
    speaker = None
    for cue, parts in zip(cues, stretches, strict=True):
        words, changes = list[Word](), set[int]()
        for part in parts:
            said = part.words
            if part.label and part.label.name in names:
                speaker, said = part.label.name, said[len(said) - len(split_words(part.label.text)) :]
            if part.new_speaker:
                changes.add(len(words))
            for word in said:
                speaker = word.speaker or speaker
                words.append(word if word.speaker == speaker else structs.replace(word, speaker=speaker))
        for index, word in enumerate(with_times(words, cue.start, cue.end)):
            if index in changes:
                turns.append([])
            turns[-1].append(word)
    return [Update(turn, end_of_turn=turn is not turns[-1]) for turn in turns if turn]


def _names(labels: list[str], cue_count: int) -> set[str]:
    """The labels that are speakers. In a film, one "Believe Me:" is speech."""
    counts = Counter(labels)
    likely = {name: count for name, count in counts.items() if count > 1 or not name.islower()}
    if (total := sum(likely.values())) > 1 and 3 * total >= cue_count:  # most speech is labelled
        return {*likely, *filter(plainly_speaker, counts)}
    recurring = {
        name for name, count in likely.items() if not name.islower() and (count > 2 or (" " in name and cue_count == 1))
    }
    return recurring | {name for name in counts if plainly_speaker(name) or name.isupper()}


def _lines(cue: Cue) -> list[list[Word]]:
    lines: list[list[Word]] = [[]]
    blank = ""  # at the end of the text so far
    for run in cue.runs:
        start = run.start
        for number, text in enumerate(run.text.split("\n")):
            if number:
                lines.append([])
            line, said = lines[-1], blank + text
            blank = said[len(said.rstrip()) :][-1:]
            if line and (rest := rest_of_word(line[-1].text, said)):
                line[-1:] = tidy([structs.replace(line[-1], text=line[-1].text + rest)])
                said, start = said[len(rest) :], None
            for word in words_in(said if line else "\n" + said, touches=True):
                line.append(Word(word.text, start, None, None, run.voice, False, word.space, word.bound))
                start = None
    return [line for line in lines if line]


def _stretches(line: list[Word]) -> list[Stretch]:
    stretches = [Stretch([])]
    for index, word in enumerate(line):
        if sign := _ARROWS.match(word.text) or (not index and _DIALOGUE_DASH.match(word.text)):
            stretches.append(Stretch(tidy([structs.replace(word, text=word.text[sign.end() :])]), new_speaker=True))
        else:
            stretches[-1].words.append(word)
    for stretch in stretches:
        text = join_words(stretch.words)
        if ":" in text or "：" in text or text.startswith("("):
            label = read_label(Line(text))
            stretch.label = label if label.start is None and _starts_a_word(label.text, stretch.words) else None
    return stretches


def _starts_a_word(ending: str, words: list[Word]) -> bool:
    texts = split_words(ending)
    return texts == [word.text for word in words[len(words) - len(texts) :]]
