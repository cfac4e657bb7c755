"""Follows one stream's language from word to word.

The present language has a *lead* over each of the others, in the costs of evidence.py. Each word adds to the leads or
takes from them, and a language that catches up takes over. A lead can grow only so far, and least at a turn's start.
"""

from collections import deque
from functools import lru_cache

from msgspec import Struct

from streamseg.events import Word
from streamseg.languages.codes import ENGLISH, LANGUAGES, OTHER
from streamseg.languages.evidence import Witness


def _leads(usual: int, over_other: int) -> tuple[int, ...]:
    return tuple(over_other if language == OTHER else usual for language in LANGUAGES)


FIRST_LEADS = _leads(28, 40)  # English has these before the first word
MOST_AT_TURN_START = _leads(60, 72)
MOST = _leads(110, 130)


class Belief(Struct, frozen=True, gc=False, array_like=True):
    place: int  # of the language, in LANGUAGES
    leads: tuple[int, ...]


class TrackerState(Struct, array_like=True):
    belief: Belief
    reported: str | None
    words: list[Word]
    earlier: list[Belief]


@lru_cache(maxsize=8192)  # turns start from the same few beliefs, and with the same few words
def _updated(before: Belief, costs: bytes) -> Belief:
    own = costs[place := before.place]
    leads = [lead + cost - own for lead, cost in zip(before.leads, costs, strict=True)]
    if (least := min(leads)) < 0:
        leads[place] = 0
        place, leads = leads.index(least), [lead - least for lead in leads]
    leads[place] = MOST[place]  # it is no rival to itself
    return Belief(place, tuple([lead if lead < most else most for lead, most in zip(leads, MOST, strict=True)]))


@lru_cache(maxsize=1024)
def _at_turn_start(before: Belief) -> Belief:
    return Belief(before.place, tuple(map(min, before.leads, MOST_AT_TURN_START, strict=True)))


class Tracker:
    __slots__ = ("_belief", "_earlier", "_evidence", "_sure_of", "reported", "words")

    def __init__(self, witness: Witness, reach: int) -> None:
        """It keeps the turn's last `reach` words, and can take them back."""
        self._evidence = witness.evidence
        self.reported: str | None = None  # what the recogniser says, which outranks the words
        self.words: deque[Word] = deque(maxlen=reach)
        self._earlier: deque[Belief] = deque(maxlen=reach)  # the belief before each
        self._believe(Belief(LANGUAGES.index(ENGLISH), FIRST_LEADS))

    @property
    def language(self) -> str:
        return self.reported or LANGUAGES[self._belief.place]

    def hear(self, word: Word) -> bool:
        """Returns whether the word has changed the language."""
        before = self._belief
        self.words.append(word)
        self._earlier.append(before)
        at_home, costs, key = self._evidence[word.text]
        if at_home & self._sure_of:  # as most words are
            return False
        words, evidence = self.words, self._evidence
        if (len(words) > 1 and key == evidence[words[-2].text].key) or (
            len(words) > 2 and key == evidence[words[-3].text].key
        ):
            return False  # "ha ha ha" is no more Spanish than "ha"
        self._believe(belief := _updated(before, costs))
        return belief.place != before.place

    def take_back(self, words: int) -> None:
        for _ in range(min(words, len(self.words))):
            self.words.pop()
            self._believe(self._earlier.pop())

    def start_turn(self) -> None:
        self.words.clear()
        self._earlier.clear()
        self._believe(_at_turn_start(self._belief))

    def _believe(self, belief: Belief) -> None:
        self._belief, self._sure_of = belief, (belief.leads == MOST) << belief.place

    def save(self, words: int, revisable: int) -> TrackerState:
        """With so many of the latest words, of which `revisable` can still be taken back."""
        earlier = list(self._earlier)[-revisable:] if revisable else []
        return TrackerState(self._belief, self.reported, list(self.words)[-words:], earlier)

    def restore(self, saved: TrackerState) -> None:
        self.reported = saved.reported
        self.words.extend(saved.words)
        self._earlier.extend([saved.belief] * (len(saved.words) - len(saved.earlier)) + saved.earlier)
        self._believe(saved.belief)
