"""Lines an old guess up with a new text, so that a place in one can be found in the other.

Indices mean nothing here: a revision may add, drop, join or split words anywhere. Runs of equal words are the
*anchors*. A place between two anchors is found by times, by letters or, failing those, by counting words.
"""

from bisect import bisect_left
from difflib import SequenceMatcher
from typing import NamedTuple

from streamseg.events import Word
from streamseg.writing.spelling import letters, spellings

REACH = 160  # words that are compared at once, which keeps the time linear; a revision may move words this far
ALLOWED_DRIFT = {1: 2, 2: 4, 3: 8}  # a run this short that is further out of step is chance, and no anchor
LONGEST_RESPELLING = 8  # words
SAME_LETTERS = 0.75  # the share of letters from which two stretches count as one thing respelt
COMPARED_LETTERS = 48


class Anchor(NamedTuple):
    old: int
    new: int
    size: int


class Alignment:
    def __init__(self, old: list[Word], new: list[Word], anchors: list[Anchor] | None = None) -> None:
        self.old, self.new = old, new
        self.anchors = _find_anchors(spellings(old), spellings(new)) if anchors is None else anchors

    def reversed(self) -> Alignment:
        return Alignment(self.new, self.old, [Anchor(new, old, size) for old, new, size in self.anchors])

    def shared_words(self) -> int:
        """How many different words the anchors hold."""
        return len({key for first, _, size in self.anchors for key in spellings(self.old[first : first + size])})

    def shares(self, share: float) -> bool:
        """Whether this share of the shorter text is in the other. A word that is repeated counts once."""
        if self.shared_words() >= share * min(len(set(spellings(words))) for words in (self.old, self.new)):
            return True
        mine, theirs = (letters(words[:COMPARED_LETTERS])[:COMPARED_LETTERS] for words in (self.old, self.new))
        return _likeness(mine[: len(theirs)], theirs[: len(mine)]) >= SAME_LETTERS

    def place(self, count: int) -> int:
        """How many of the new words stand for the first `count` old ones."""
        following = bisect_left(self.anchors, (count,))
        old_first, new_first, size = self.anchors[following - 1] if following else (0, 0, 0)
        if count <= old_first + size:
            return new_first + count - old_first
        new_stop = len(self.new)
        if following < len(self.anchors):
            old_stop, new_stop, _ = self.anchors[following]
            if count == old_stop:
                return new_stop
        return (
            new_first + size + _standing_for(self.old[old_first + size : count], self.new[new_first + size : new_stop])
        )


def _find_anchors(old: list[str], new: list[str]) -> list[Anchor]:
    anchors: list[Anchor] = []
    old_first = new_first = 0
    while old_first < len(old) and new_first < len(new):
        mine, theirs = old[old_first : old_first + REACH], new[new_first : new_first + REACH]
        if equal := _equal_opening(mine, theirs):
            anchors.append(Anchor(old_first, new_first, equal))
            old_first, new_first = old_first + equal, new_first + equal
            continue
        found = _trusted_runs(mine, theirs)
        reaches_both_ends = old_first + REACH >= len(old) and new_first + REACH >= len(new)
        if not reaches_both_ends:  # runs near the far edge are judged again, with what follows them in view
            found = [run for run in found if run.old < REACH // 2] or found[:1]
        anchors += [Anchor(old_first + run.old, new_first + run.new, run.size) for run in found]
        if reaches_both_ends:
            break
        last = found[-1] if found else Anchor(0, 0, REACH // 2)
        old_first, new_first = old_first + last.old + last.size, new_first + last.new + last.size
    return anchors


def _equal_opening(old: list[str], new: list[str]) -> int:
    if old == new:
        return len(old)
    return next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _trusted_runs(old: list[str], new: list[str]) -> list[Anchor]:
    runs, offset = [], 0
    for old_first, new_first, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()[:-1]:
        if abs(new_first - old_first - offset) <= ALLOWED_DRIFT.get(size, REACH):
            runs.append(Anchor(old_first, new_first, size))
            offset = new_first - old_first
    return runs


def _standing_for(old: list[Word], new: list[Word]) -> int:
    """How many of `new` take the place of `old`, when both begin together but no word is the same."""
    if (by_time := _spoken_by(old[-1], new)) is not None:
        return by_time
    if new and len(old) <= LONGEST_RESPELLING:  # "up stairs" for "upstairs", "25" for "twenty five"
        wanted = letters(old)[:COMPARED_LETTERS]
        likeness, fewest = max(
            (_likeness(wanted, letters(new[:size])[:COMPARED_LETTERS]), -size)
            for size in range(1, min(len(new), LONGEST_RESPELLING) + 1)
        )
        if likeness >= SAME_LETTERS:
            return -fewest
    return min(len(old), len(new))


def _spoken_by(last: Word, words: list[Word]) -> int | None:
    """How many of `words` were mostly spoken by the end of `last`, if the times can tell."""
    if last.end is None or last.rough:
        return None
    for count, word in enumerate(words):
        if word.start is None or word.end is None or word.rough:
            return None
        if (word.start + word.end) / 2 > last.end:
            return count
    return len(words) if last.end != last.start else None  # words of no length are made-up times


def _likeness(mine: str, theirs: str) -> float:
    return SequenceMatcher(None, mine, theirs, autojunk=False).ratio() if mine and theirs else 0.0
