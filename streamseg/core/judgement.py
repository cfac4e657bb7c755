"""Tells a revision of the open guess from new speech.

Taking new speech for a revision loses the old guess's words, and the opposite mistake only repeats them.
So where the signs disagree, the text is new.
"""

from typing import Literal

from streamseg.core.alignment import Alignment
from streamseg.events import Word
from streamseg.writing.joining import length_of
from streamseg.writing.spacing import size_of
from streamseg.writing.spelling import spellings

Verdict = Literal["revision", "new speech", "too short to tell"]

# Seconds since the recogniser last sent the guess.
FORGET_SECONDS = 30.0  # after this, any text is new
GROWTH_SECONDS = 10.0  # after this, a partial that does not go on from the guess
SHRINK_SECONDS = 4.0  # a partial that is shorter than the guess, or a final that is a scrap of it
RESTART_SECONDS = 1.5  # a partial that is a scrap of it
REWRITE_SECONDS = 2.0  # until this, a guess of a few words may be replaced by anything

FEW_WORDS = 3
USUAL_SHARE = 0.5  # of the shorter text's words, that a revision has in common with an open guess
CLOSE_SHARE = 0.65  # the same, once there is reason to think that the guess is over

# Seconds of audio.
SAME_START = 0.5
YOUNG_CLOCK = 5.0  # a clock that restarts may well give a time this early again


def by_the_clocks(guess: list[Word], words: list[Word], final: bool, waited: float) -> Verdict | None:
    """What the wait for this text and its word times prove, if anything."""
    if waited > FORGET_SECONDS:
        return "new speech"
    if not words:
        return None
    if (old := _span(guess)) and (new := _span(words)):
        if new[0] >= old[1] - 0.02 or new[1] <= old[0]:
            return "new speech"
        if _start_together(guess, words) and old[0] > YOUNG_CLOCK:
            return "revision"
    scrap = len(words) <= 2 * FEW_WORDS and length_of(words) <= min(FEW_WORDS, length_of(guess) / 2)
    if final:
        restarted = scrap and waited > SHRINK_SECONDS
    else:
        restarted = (
            (scrap and waited >= RESTART_SECONDS)
            or (len(words) < len(guess) and waited > SHRINK_SECONDS)
            or (waited > GROWTH_SECONDS and not _goes_on(guess, words))
        )
    return "new speech" if restarted else None


def against_open_guess(texts: Alignment, final: bool, waited: float) -> Verdict:
    guess, words = texts.old, texts.new
    if not words:
        return "revision" if final else "too short to tell"
    # A recogniser's first few words change wholesale.
    if _is_thin(guess) and (waited <= REWRITE_SECONDS or _start_together(guess, words)):
        return "revision"
    return _by_the_words(texts, final, USUAL_SHARE)


def against_contested_guess(texts: Alignment, final: bool, rival: list[Word]) -> Verdict:
    """`rival` is the latest text that was too short to tell."""
    if not texts.new and final:  # it withdraws whichever the recogniser had in mind
        return "revision" if Alignment(texts.old, rival).shares(CLOSE_SHARE) else "new speech"
    grows_from_rival = len(texts.new) <= len(rival) + FEW_WORDS or len(texts.new) < len(texts.old)
    return _by_the_words(texts, final, CLOSE_SHARE if grows_from_rival else USUAL_SHARE)


def against_closed_guess(texts: Alignment) -> Verdict:
    return "revision" if texts.shares(CLOSE_SHARE) else "new speech"


def clock_ran_on(guess: list[Word], words: list[Word]) -> bool:
    """Whether the times show that the recogniser has not restarted between the two."""
    old, new = _span(guess), _span(words)
    return old is not None and new is not None and (new[0] >= old[1] or new[0] >= old[0] > YOUNG_CLOCK)


def moved_opening(texts: Alignment) -> int:
    """How many words the new text has put before the guess, or below 0 left out. A few count as none."""
    if not texts.anchors:
        return 0
    old, new, _ = texts.anchors[0]
    return new - old if abs(new - old) > FEW_WORDS and texts.shared_words() > FEW_WORDS else 0


def _by_the_words(texts: Alignment, final: bool, share: float) -> Verdict:
    guess, words = texts.old, texts.new
    if not _is_thin(words):
        return "revision" if texts.shares(share) else "new speech"
    similar = texts.shares(share if len(words) >= len(guess) else CLOSE_SHARE)
    if final:
        return "revision" if similar else "new speech"
    return "revision" if similar and len(words) >= len(guess) - 1 else "too short to tell"


def _is_thin(words: list[Word]) -> bool:
    """It has too few different words to be recognised by them."""
    different = set(spellings(words))
    return len(different) <= 2 * FEW_WORDS and sum(map(size_of, different)) <= FEW_WORDS


def _goes_on(guess: list[Word], words: list[Word]) -> bool:
    return len(words) > len(guess) and spellings(words[: len(guess) - 1]) == spellings(guess[:-1]) and len(guess) > 1


def _span(words: list[Word]) -> tuple[float, float] | None:
    start, end = (words[0].start, words[-1].end) if words else (None, None)
    return (start, end) if start is not None and end is not None and start < end else None


def _start_together(guess: list[Word], words: list[Word]) -> bool:
    old, new = _span(guess), _span(words)
    return old is not None and new is not None and abs(new[0] - old[0]) <= SAME_START
