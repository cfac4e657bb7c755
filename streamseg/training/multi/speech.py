"""Makes edited records and old books more like a transcript of speech.

Speakers start many sentences with "and", "but" or "so", and editors strike those out. A model that has read only
records never ends a sentence before such a word.
"""

from dataclasses import replace

import numpy as np

from streamseg.normalise import fold
from streamseg.training.recurrent.data import LABELS, Array, Table
from streamseg.training.recurrent.text import CAPITAL, CLAUSE, COMMA, SENTENCE, SMALL_CLAUSE
from streamseg.writing.marks import Ending, read_form

# The percentage of sentences that get each word put before them.
OPENERS: dict[str, dict[str, float]] = {
    "de": {"Und": 4, "Aber": 1.5, "Also,": 0.7},
    "es": {"Y": 4, "Pero": 1.5, "Entonces,": 0.7, "Bueno,": 0.5},
    "fr": {"Et": 6, "Mais": 3, "Donc": 1.5, "Alors": 1},
    "it": {"E": 9, "Ma": 2.5, "Quindi": 1.5, "Allora,": 0.5},
    "nl": {"En": 12, "Maar": 4, "Dus": 3, "Nou,": 0.5},
    "pl": {"I": 4, "Ale": 1.5, "Więc": 1.5, "A": 1.5, "No": 1.5},
    "pt": {"E": 4, "Mas": 1.5, "Então,": 1},
    "ru": {"И": 3, "Но": 1, "А": 1, "Ну,": 0.5},
}
CASUAL_FORMS = {"fr": {"cela": "ça"}, "nl": {"u": "je", "uw": "je", "wij": "we", "zij": "ze", "mij": "me"}}
CASUAL_SHARE = 0.5
# The share of a full stop that stands for a colon or semicolon, and for a comma at a clause's end.
STOP_AT_COLON, STOP_AT_CLAUSE = 0.6, 0.07


def with_soft_stops(table: Table) -> Table:
    """Records and old novels run on where a transcript of speech would stop."""
    labels = table.labels.copy()
    endings = np.array([read_form(text).ending for text in table.spellings], np.int8)[table.spelling]
    shares = np.where(endings == Ending.COMMA, STOP_AT_CLAUSE * labels[:, CLAUSE], STOP_AT_COLON) * labels[:, COMMA]
    labels[:, SENTENCE] += shares
    labels[:, COMMA] -= shares
    return replace(table, use=replace(table.use, trust=0), teacher=labels)


def with_casual_forms(table: Table, language: str) -> Table:
    forms, random = CASUAL_FORMS.get(language, {}), np.random.default_rng(0)
    forms = forms | {formal.title(): casual.title() for formal, casual in forms.items()}
    casual = [forms.get(text, text) for text in table.spellings]
    changes = np.array([text in forms for text in table.spellings])[table.spelling]
    return _respelt(table, changes & (random.random(len(changes)) < CASUAL_SHARE), casual)


def with_openers(table: Table, language: str) -> Table:
    """The table's capitals must have been labelled, since a word that no longer opens its sentence may lose its own."""
    if not (openers := OPENERS.get(language)):
        return table
    random = np.random.default_rng(0)
    keys, shares = set(map(fold, openers)), np.array([*openers.values()]) / 100
    may_follow = np.array([text[0].isalpha() and fold(text) not in keys for text in table.spellings])[table.spelling]
    opens = np.roll(table.labels[:, SENTENCE] == 1, 1) & may_follow
    chosen = opens & (random.random(len(opens)) < shares.sum())
    table = _respelt(table, chosen & (table.labels[:, CAPITAL] < 0.5), [text.lower() for text in table.spellings])

    places = np.flatnonzero(chosen)
    which = random.choice(len(openers), len(places), p=shares / shares.sum())
    own_labels = np.zeros((len(openers), LABELS), table.labels.dtype)
    own_labels[:, COMMA], own_labels[:, SMALL_CLAUSE] = [text.endswith(",") for text in openers], np.nan
    labels = np.insert(table.labels, places, own_labels[which], axis=0)
    turns = np.searchsorted(np.cumsum(table.turn_sizes), places, side="right")
    untimed = np.broadcast_to(np.float32("nan"), len(labels))
    return replace(
        table,
        spellings=[*table.spellings, *openers],
        spelling=np.insert(table.spelling, places, len(table.spellings) + which),
        turn_sizes=table.turn_sizes + np.bincount(turns, minlength=len(table.turn_sizes)),
        start=untimed,
        end=untimed,
        labels=labels,
        teacher=labels,
    )


def _respelt(table: Table, where: Array, others: list[str]) -> Table:
    """`others` has another spelling for each of the table's."""
    changed, numbers = np.unique(table.spelling[where], return_inverse=True)
    spelling = table.spelling.copy()
    spelling[where] = len(table.spellings) + numbers
    return replace(table, spellings=[*table.spellings, *(others[number] for number in changed)], spelling=spelling)
