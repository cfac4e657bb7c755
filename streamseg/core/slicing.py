"""Divides the updates of a large message into slices, between which other streams have their turn.

Final words give the same segments however they are chunked. A partial does not, and a final that revises
one must reach past it in one piece.
"""

from collections.abc import Iterator

from msgspec import structs

from streamseg.core.stream import final_checksum
from streamseg.errors import InputError
from streamseg.events import Update

MAX_PARTIAL_WORDS = 10_000  # an hour of speech without a final


def in_slices(updates: list[Update], guessed: int, size: int) -> list[list[Update]]:
    """At least one slice, of about `size` words. `guessed` is the length of the longest partial that may be revised."""
    slices: list[list[Update]] = [[]]
    room = size
    for update in updates:
        if not update.final:
            guessed = max(guessed, len(update.words or ()))
            if len(update.words or ()) > MAX_PARTIAL_WORDS:
                raise InputError(f"a partial is longer than the limit of {MAX_PARTIAL_WORDS} words")
        for piece in _pieces(update, size + 2 * guessed, size):
            if room <= 0:
                slices.append([])
                room = size
            slices[-1].append(piece)
            room -= 1 + len(piece.words or ())
    return slices


def _pieces(update: Update, first_size: int, size: int) -> Iterator[Update]:
    words = update.words
    if not (update.final and words and len(words) > first_size):
        yield update
        return
    checksum = final_checksum(words)
    first = structs.replace(update, words=words[:first_size], piece_of=(checksum, first_size))
    yield structs.replace(first, end_of_turn=False, end_of_channel=False)
    for start in range(first_size, len(words), size):
        piece = words[start : start + size]
        yield Update(piece, channel=update.channel, piece_of=(checksum, start + len(piece)))
    yield Update(channel=update.channel, end_of_turn=update.end_of_turn, end_of_channel=update.end_of_channel)
