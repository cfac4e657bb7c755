"""Finds where already emitted words end in a revised hypothesis.

Words are matched by spelling, with times to settle doubts. Indices mean nothing here: a revision may
add, drop, join or split words anywhere.
"""

import re
from itertools import groupby

from streamseg.cache import WordCache
from streamseg.events import Word
from streamseg.normalise import fold

_REACH = 24  # emitted words that are aligned, and how far a revision may move their end
_AHEAD = 4  # pending words that help to place the end
_CLEARLY_LATER = 0.5  # seconds: further than a revision moves a word
_NUMBER = "#"
_NUMERIC = re.compile(
    r"\d|(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand|[mb]illion"
    r"|(?:twen|thir|four?|for|fif|six|seven|eigh|nine)(?:teen|ty)|percent|dollars|cents)(?:-|$)"
)

_folded = WordCache(fold)


def spelling(words: list[Word]) -> list[str]:
    return [_folded[word.text] for word in words]


def emitted_end(emitted: list[Word], pending: list[Word], words: list[Word]) -> int:
    """How many of `words` stand for `emitted`, which `pending` followed in the old hypothesis."""
    count, last = len(emitted), emitted[-1]
    if words and words[0].start is not None and last.end is not None and words[0].start > last.end + _CLEARLY_LATER:
        return 0
    first = max(0, count - _REACH)
    old = spelling(emitted[first:])
    if old == spelling(words[first:count]):
        return count
    first_new = max(0, first - _REACH)
    new = spelling(words[first_new : count + _REACH])
    if not new:
        return len(words)

    # Only spaces and hyphens changed: "up stairs" became "upstairs".
    joined, letters = "".join(old).replace("-", ""), ""
    for end, key in enumerate(new, first_new + 1):
        letters += key.replace("-", "")
        if letters == joined or (first and letters.endswith(joined)):
            return end

    ahead = spelling(pending[:_AHEAD])
    if any(key[:1].isdigit() for key in set(new) - set(old + ahead)):
        old, new, ahead = _numbers_masked(old), _numbers_masked(new), _numbers_masked(ahead)
    old, ahead = _runs_joined(old), _runs_joined(ahead)
    ends = [0, *(i + 1 for i, key in enumerate(new) if key != _NUMBER or new[i + 1 : i + 2] != [_NUMBER])]
    new = _runs_joined(new)
    behind = _distances(old, new, free_start=first > 0)
    by_time = _ended_by(last, words, first_new, count + _REACH)

    def cost(units: int) -> tuple[float, int]:
        total = behind[units] + min(_distances(ahead, new[units : units + _AHEAD + 2]))
        if by_time is not None:
            total += 0.6 * min(abs(first_new + ends[units] - by_time), 2)
        return total, abs(units - len(old) - (first - first_new))

    near = min(behind) + _AHEAD
    return first_new + ends[min((units for units in range(len(ends)) if behind[units] <= near), key=cost)]


def says_again(old: list[Word], words: list[Word], strict: bool) -> bool:
    """Whether `words` revise `old`, a hypothesis that has been closed, rather than being new speech."""
    if not old or not words:
        return False
    first, last, opening = old[0], old[-1], words[0]
    if first.start is not None and last.end is not None and opening.start is not None and not opening.rough:
        if not first.start - 1 < opening.start < last.end - 0.02:
            return False
        strict = False
    mine, theirs = spelling(old[:_REACH]), spelling(words[:_REACH])
    if strict:
        return mine[:2] == theirs[: min(2, len(mine))] or mine[:1] == theirs
    shared = min(len(mine), len(theirs))
    return min(_distances(mine[:shared], theirs)) <= shared / 2


def _numbers_masked(keys: list[str]) -> list[str]:
    """Formatting turns "twenty five" into "25", so any number matches any other."""
    return [_NUMBER if _NUMERIC.match(key) else key for key in keys]


def _runs_joined(keys: list[str]) -> list[str]:
    return [key for key, run in groupby(keys) for _ in ([key] if key == _NUMBER else run)]


def _distances(old: list[str], new: list[str], free_start: bool = False) -> list[float]:
    """The edit distance from `old` to each prefix of `new`. Part of a word is half a match."""
    row = [0.0 if free_start else float(i) for i in range(len(new) + 1)]
    for key in old:
        above, row = row, [row[0] + 1]
        for i, other in enumerate(new):
            change = 0 if key == other else 0.5 if key.startswith(other) or other.startswith(key) else 1
            row.append(min(above[i] + change, above[i + 1] + 1, row[i] + 1))
    return row


def _ended_by(last: Word, words: list[Word], first: int, stop: int) -> int | None:
    """How many of `words` were mostly spoken by the end of `last`, if the times can tell."""
    if last.end is None or last.rough:
        return None
    count = first
    for word in words[first:stop]:
        if word.start is None or word.end is None or word.rough:
            return None
        count += (word.start + word.end) / 2 <= last.end
    return count
