"""Reads punctuated text, one sentence to a line, and learns its clauses from its marks."""

from pathlib import Path

import numpy as np

from streamseg.events import Unit
from streamseg.inputs.packed import read_bytes
from streamseg.training.corpus import Turn
from streamseg.training.recurrent.data import LABELS, UNIT_COLUMNS, Table, Use
from streamseg.training.recurrent.text import CLAUSE, COMMA, QUESTION, SENTENCE
from streamseg.writing.marks import COMMA_ENDINGS, LONE, Ending, read_form, split_word
from streamseg.writing.spacing import has_unspaced, split_words

SHORTEST_CLAUSE, SHORTEST_UNSPACED_CLAUSE = 4, 6  # words, and about as much in characters


def read_table(path: Path, use: Use) -> Table:
    """A blank line ends a turn."""
    numbers: dict[str, int] = {}
    spelling: list[int] = []
    sentence_stops, turn_stops = [], []
    for line in [*read_bytes(path).decode().split("\n"), ""]:
        if words := words_with_marks(line):
            spelling += [numbers.setdefault(word, len(numbers)) for word in words]
            sentence_stops.append(len(spelling))
        else:
            turn_stops.append(len(spelling))
    endings = np.array([read_form(text).ending for text in numbers], np.int8)[spelling]
    ends_sentence = np.zeros(len(endings), bool)
    ends_sentence[np.array(sentence_stops) - 1] = True
    labels = np.full((len(endings), LABELS), np.nan, np.float16)
    labels[:, SENTENCE], labels[:, QUESTION] = ends_sentence, ends_sentence & (endings == Ending.QUESTION)
    labels[:, COMMA] = np.isin(endings, COMMA_ENDINGS) & ~ends_sentence
    sizes = np.diff(np.unique([0, *turn_stops]))
    untimed = np.broadcast_to(np.float32("nan"), len(spelling))
    sides = np.zeros(len(sizes), np.int64)
    table = Table(
        use, list(numbers), np.array(spelling, np.int32), True, sizes, sides, untimed, untimed, labels, labels
    )
    label_clauses(table)
    return table


def label_clauses(table: Table) -> None:
    """A clause ends with its sentence, or at a comma, colon or semicolon that has no other mark close by."""
    labels = table.labels
    is_unspaced = np.mean(np.array(list(map(has_unspaced, table.spellings)))[table.spelling]) > 0.5
    marks = np.flatnonzero((labels[:, COMMA] == 1) | (labels[:, SENTENCE] == 1))
    stretches = np.diff(marks, prepend=-1)  # the words up to each mark
    is_long = stretches >= (SHORTEST_UNSPACED_CLAUSE if is_unspaced else SHORTEST_CLAUSE)
    labels[:, CLAUSE] = labels[:, SENTENCE]
    labels[marks[is_long & np.roll(is_long, -1)], CLAUSE] = 1


def read_turns(path: Path, unit: Unit) -> list[Turn]:
    """The same text as a corpus to score on: bare words in lower case, with their spellings beside them."""
    table, turns = read_table(path, Use(path.name, 0)), []
    stops = np.cumsum(table.turn_sizes)[:-1]
    for spelling, labels in zip(np.split(table.spelling, stops), np.split(table.labels, stops), strict=True):
        texts = [table.spellings[number] for number in spelling]
        words = [split_word(text)[1].lower() or text for text in texts]
        marks = np.select([labels[:, column] == 1 for column in (QUESTION, SENTENCE, COMMA)], ["?", ".", ","], "")
        ends = np.flatnonzero(labels[:, UNIT_COLUMNS[unit]]).tolist()
        turns.append(Turn(words, ends, punct=marks.tolist(), written=dict(enumerate(texts))))
    return turns


def words_with_marks(line: str) -> list[str]:
    """A mark that stands apart, as in French, joins the word before it."""
    words: list[str] = []
    for token in split_words(line):
        if token[0].isalnum() or read_form(token).enclosure != LONE:
            words.append(token)
        elif words and token not in "«(":
            words[-1] += token
    return words
