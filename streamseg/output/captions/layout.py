"""Chooses where cues and lines end, for all the words at once: every layout has a cost, and the cheapest wins."""

from itertools import pairwise

import numpy as np

from streamseg.options import Options
from streamseg.output.captions import layout_kernel as kernel
from streamseg.output.captions.timeline import Placed, Voice, width_of
from streamseg.output.captions.timing import LONGEST_CUE, SHORTEST_CUE, Cue
from streamseg.writing.phrases import bond, cannot_start_line

BOND_COST = 4.0  # of a break after "the", "of" or "we", where a break at no boundary at all costs 1
FORBIDDEN_COST = 20.0  # of a line that starts with "。" or "っ"
PAUSE_WORTH = 0.6  # what a pause of a second or more adds to a boundary


def lay_out(words: list[Placed], options: Options, speaker_width: int) -> list[Cue]:
    """`speaker_width` is the room that a line needs to show a change of speaker."""
    numbers: dict[Voice, int] = {}
    table = np.array(
        [
            (
                word.start,
                word.end,
                width_of(word.text),
                numbers.setdefault(word.voice, len(numbers)),
                cost,
                word.takes_over,
                word.is_tag,
                word.continues,
                width_of(word.space),
            )
            for word, cost in zip(words, _break_costs(words), strict=True)
        ],
        np.float64,
    )
    breaks = np.zeros(len(words), np.int8)
    shape = options.line_width, options.lines, speaker_width
    kernel.choose_breaks(table, *shape, options.reading_speed, SHORTEST_CUE / 1000, LONGEST_CUE / 1000, breaks)
    stops = [0, *(np.flatnonzero(breaks == kernel.CUE_ENDS) + 1).tolist()]
    kinds = breaks.tolist()
    return [_lines(words[first:stop], kinds[first:stop]) for first, stop in pairwise(stops)]


def _break_costs(words: list[Placed]) -> list[float]:
    """The cost of ending a line or a cue after each word, as its own speaker goes on."""
    costs, next_words = [], dict[Voice, Placed]()
    for word in reversed(words):
        following, cost = next_words.get(word.voice), 0.0
        if following:
            worth = min(1.0, word.boundary + PAUSE_WORTH * min(following.start - word.end, 1.0))
            cost = (1 - worth) + BOND_COST * bond(word.text, following.text) * (1 - 0.8 * word.boundary)
            cost += BOND_COST * word.bound + FORBIDDEN_COST * cannot_start_line(following.text)
        costs.append(cost)
        next_words[word.voice] = word
    return costs[::-1]


def _lines(words: list[Placed], breaks: list[int]) -> Cue:
    """Speakers who share a cue have a line each."""
    by_voice: dict[Voice, list[Placed]] = {}
    for word in words:
        by_voice.setdefault(word.voice, []).append(word)
    if len(by_voice) > 1:
        return list(by_voice.values())
    stops = [0, *(stop for stop, kind in enumerate(breaks, 1) if kind)]
    return [words[first:stop] for first, stop in pairwise(stops)]
