"""Splits a user's data into training and dev parts."""

import random

from streamseg.errors import InputError
from streamseg.training.corpus import Turn

MIN_WORDS, MIN_BOUNDARIES = 1000, 50
DEV_SHARE = 0.15
MAX_DEV_WORDS = 30_000


def check_enough(turns: list[Turn]) -> None:
    words = sum(len(turn.words) for turn in turns)
    boundaries = sum(end < len(turn.words) - 1 for turn in turns for end in turn.ends)
    if words < MIN_WORDS or boundaries < MIN_BOUNDARIES:
        raise InputError(
            f"training needs at least {MIN_WORDS} words and {MIN_BOUNDARIES} boundaries inside turns, and the data has "
            f"{words} and {boundaries}; put each segment on its own line with blank lines only between turns, "
            "or end sentences with . ? !"
        )


def hold_out(turns: list[Turn], seed: int) -> tuple[list[Turn], list[Turn]]:
    """Dev data is drawn in runs of neighbouring turns, so that it shares less with the training data."""
    total = sum(len(turn.words) for turn in turns)
    block_words = min(1000, total // 40)
    blocks: list[list[Turn]] = []
    size = block_words
    for turn in (piece for whole in turns for piece in _pieces(whole, max(block_words, 100))):
        if size >= block_words:
            blocks.append([])
            size = 0
        blocks[-1].append(turn)
        size += len(turn.words)
    wanted = max(1, round(len(blocks) * min(DEV_SHARE, MAX_DEV_WORDS / total)))
    held = set(random.Random(seed).sample(range(len(blocks)), wanted))
    training = [turn for number, block in enumerate(blocks) if number not in held for turn in block]
    return training, [turn for number in sorted(held) for turn in blocks[number]]


def _pieces(turn: Turn, words: int) -> list[Turn]:
    """A file with no blank lines is one turn, and must be divided at boundaries to be shared out."""
    pieces, first, ends = [], 0, list[int]()
    for end in sorted({*turn.ends, len(turn.words) - 1}):
        ends.append(end - first)
        if end + 1 - first >= words or end == len(turn.words) - 1:
            lists = {name: getattr(turn, name) for name in ("words", "start", "end", "punct", "pos")}
            part = {name: values[first : end + 1] for name, values in lists.items() if values is not None}
            written = turn.written and {i - first: turn.written[i] for i in range(first, end + 1) if i in turn.written}
            pieces.append(Turn(ends=ends, dialogue=turn.dialogue, speaker=turn.speaker, written=written, **part))
            first, ends = end + 1, []
    return pieces
