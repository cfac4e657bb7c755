"""Divides the updates of a large message into slices, between which other streams have their turn.

Final words give the same segments however they are chunked. A partial does not, and a final that revises
one must reach past it in one piece.
"""

from collections.abc import Iterator
from itertools import cycle

from msgspec import structs

from streamseg.errors import InputError
from streamseg.events import Update

SLICE_WORDS = 500
MAX_PARTIAL_WORDS = 10_000  # an hour of speech without a final


def in_slices(updates: list[Update], guessed: int) -> list[list[Update]]:
    """At least one slice. `guessed` is the length of the longest partial that these updates may revise."""
    slices: list[list[Update]] = [[]]
    room = SLICE_WORDS
    for update in updates:
        if not update.final:
            guessed = max(guessed, len(update.words or ()))
            if len(update.words or ()) > MAX_PARTIAL_WORDS:
                raise InputError(f"a partial is longer than the limit of {MAX_PARTIAL_WORDS} words")
        for piece in _pieces(update, SLICE_WORDS + 2 * guessed):
            if room <= 0:
                slices.append([])
                room = SLICE_WORDS
            slices[-1].append(piece)
            room -= 1 + len(piece.words or ())
    return slices


def _pieces(update: Update, first_size: int) -> Iterator[Update]:
    words = update.words
    if not (update.final and words and len(words) > first_size):
        yield update
        return
    yield structs.replace(update, words=words[:first_size], end_of_turn=False, end_of_channel=False)
    # Neighbours differ in length, so that neither is taken for one final sent twice.
    sizes, start = cycle((SLICE_WORDS + 1, SLICE_WORDS)), first_size
    while (stop := start + next(sizes)) < len(words):
        yield Update(words[start:stop], channel=update.channel)
        start = stop
    yield Update(words[start:], channel=update.channel)
    yield Update(channel=update.channel, end_of_turn=update.end_of_turn, end_of_channel=update.end_of_channel)
