"""Learns which words take capitals from text that people wrote."""

from bisect import bisect
from collections import Counter, defaultdict

import numpy as np

from streamseg.training.recurrent.data import Table
from streamseg.training.recurrent.text import CAPITAL
from streamseg.writing.capitals import ALWAYS, HABIT_EDGES, Spellings, listed_key
from streamseg.writing.marks import split_word

MOST_SPELLINGS = 70_000
LEAST_ROOM = 20_000  # for new ones, however many a model has already
LEAST_COUNT = 2  # words met once stay off the list, and so teach the network what unlisted words are like
LONGEST_SPELLING = 30
_TYPICAL_SHARES = (np.nan, 0.0, 0.15, 0.6, 1.0)  # of capitals, for each habit


def teaches_capitals(table: Table) -> bool:
    return table.cased and table.use.writer == "people"


def list_spellings(tables: list[Table], known: list[str] | None = None, most: int = MOST_SPELLINGS) -> list[str]:
    """The commonest words, in a line for each habit, as `Spellings` reads them. `known` ones stay as they are."""
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for table in filter(teaches_capitals, tables):
        counts = np.bincount(table.spelling[~table.opens_sentence()], minlength=len(table.spellings))
        for text, count in zip(table.spellings, counts.tolist(), strict=True):
            key = listed_key(text)
            form = _letters(text)[: len(key)]
            if count and form.lower() == key and key != key.upper() and len(key) <= LONGEST_SPELLING:
                forms[key][form] += count
    lines = [line.split() for line in known or [""] * ALWAYS]
    taken = {word.lower() for line in lines for word in line}
    new = [key for key in forms if key not in taken and forms[key].total() >= LEAST_COUNT]
    for key in sorted(new, key=lambda key: -forms[key].total())[: max(LEAST_ROOM, most - len(taken))]:
        habit = bisect(HABIT_EDGES, 1 - forms[key][key] / forms[key].total())
        usual = max(forms[key], key=lambda form: (form != key, forms[key][form]))
        lines[habit].append(usual if habit and _is_irregular(usual) else key)
    return [" ".join(sorted(line)) for line in lines]


def label_capitals(table: Table, spellings: Spellings) -> None:
    """Whether each word has a capital of its own. At the start of a sentence the text seldom shows it, so the
    target there is the word's habit."""
    if not teaches_capitals(table):
        return
    inside, opening = np.array([_capital_targets(text, spellings) for text in table.spellings]).T[:, table.spelling]
    table.labels[:, CAPITAL] = np.where(table.opens_sentence(), opening, inside)


def _capital_targets(text: str, spellings: Spellings) -> tuple[float, float]:
    letters = _letters(text)
    has_capital, irregular = letters != letters.lower(), _is_irregular(letters)
    if irregular or not has_capital or spellings.irregular(text):
        return has_capital, irregular
    return True, _TYPICAL_SHARES[spellings.habit(text)]


def _letters(text: str) -> str:
    return split_word(text)[1].replace(".", "").replace("’", "'")


def _is_irregular(form: str) -> bool:
    return form[1:] != form[1:].lower()
