"""The search for the cheapest cues and lines, by dynamic programming. A break at no boundary at all costs 1.

words    a row per word, in order of their start; the columns are named below
breaks   what follows each word: 0, LINE_ENDS or CUE_ENDS
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.models.jit import helper, kernel

Array = NDArray[Any]

START, END, WIDTH, VOICE, BREAK_COST, TAKES_OVER, IS_TAG, CONTINUES, SPACE = range(9)
LINE_ENDS, CUE_ENDS = 1, 2

LONGEST_PAUSE = 2.0  # seconds within a cue
CUE_COST = 0.15  # so that, other things equal, scraps join a neighbour
SCRAP_WIDTH, SCRAP_COST = 14, 0.6  # a narrower cue costs up to this much more
FLASH_COST = 6.0  # per second by which a cue must be moved to last long enough
HURRY_COST = 0.5  # per second by which it falls short of the reading speed
LINE_BREAK_SHARE = 0.4  # of the cost of a cue break at the same place
SECOND_LINE_COST = 0.1
IMBALANCE_COST = 0.8  # on the lines' squared differences from their mean, in line widths
RUN_ON_COST = 0.7  # of a sure boundary in the middle of a line
SHARING_COST = 0.3  # of a second speaker in a cue


@helper
def _wrap(words: Array, first: int, line_width: int, indent: int, costs: Array, line_starts: Array) -> None:
    """costs[n, size]: the cheapest way to put `size` words from `first` on exactly n lines, but for their balance.

    Squared widths stand for the balance here, as their sum is least when the lines are even.
    """
    for lines in range(len(costs)):
        for size in range(costs.shape[1]):
            costs[lines, size] = np.inf
    costs[0, 0] = 0.0
    for lines in range(1, len(costs)):
        for before in range(costs.shape[1] - 1):
            cost, width = costs[lines - 1, before], 0.0 if before else float(indent)
            if cost == np.inf:
                continue
            if before:
                cost += SECOND_LINE_COST + LINE_BREAK_SHARE * words[first + before - 1, BREAK_COST]
            for size in range(before + 1, min(costs.shape[1], len(words) - first + 1)):
                word = words[first + size - 1]
                width += word[WIDTH] + (word[SPACE] if size > before + 1 else 0)
                if width > line_width and size > before + 1:
                    break
                total = cost + IMBALANCE_COST * (width / line_width) ** 2
                if total < costs[lines, size]:
                    costs[lines, size], line_starts[lines, size] = total, before
                if word[CONTINUES]:
                    break
                cost += RUN_ON_COST * max(0.0, 1 - 2 * word[BREAK_COST]) ** 2


@helper
def _best_wrap(costs: Array, size: int, width: float, line_width: int) -> tuple[float, int]:
    """The cost and the number of lines for `size` words, which would be `width` wide on one line."""
    best, best_lines = np.inf, 0
    for lines in range(1, len(costs)):
        cost = costs[lines, size] - IMBALANCE_COST * ((width - lines + 1) / line_width) ** 2 / lines
        if lines > 1 and width < SCRAP_WIDTH * lines:  # scraps belong on one line, whatever ends between them
            cost += RUN_ON_COST * (lines - 1)
        if cost < best:
            best, best_lines = cost, lines
    return best, best_lines


@helper
def _line_of(voices: Array, count: int, voice: float) -> int:
    """The line that a voice has in a shared cue, or the next free one."""
    for line in range(count):
        if voices[line] == voice:
            return line
    return count


@kernel("void(float64[:, ::1], int64, int64, int64, float64, float64, float64, int8[::1])")
def choose_breaks(
    words: Array,
    line_width: int,
    lines: int,
    speaker_width: int,
    reading_speed: float,
    shortest: float,
    longest: float,
    breaks: Array,
) -> None:
    count, most_words = len(words), lines * (line_width + 1) // 2
    wrap_costs, line_starts = np.empty((lines + 1, most_words + 1)), np.empty((lines + 1, most_words + 1), np.int64)
    voices, widths, last_costs = np.empty(lines), np.empty(lines), np.empty(lines)  # for each speaker in the cue
    cheapest, cue_starts = np.full(count + 1, np.inf), np.zeros(count + 1, np.int64)
    cheapest[0] = 0.0

    for first in range(count):
        _wrap(words, first, line_width, speaker_width * words[first, TAKES_OVER], wrap_costs, line_starts)
        start, end, width = words[first, START], words[first, END], -words[first, SPACE]
        speakers, widest, broken = 0, 0.0, False
        for stop in range(first + 1, min(count, first + most_words) + 1):
            word = words[stop - 1]
            line = _line_of(voices, speakers, word[VOICE])
            if stop > first + 1 and (
                line == lines
                or word[IS_TAG] != words[first, IS_TAG]
                or (word[IS_TAG] and not words[stop - 2, CONTINUES])
                or word[START] - end > LONGEST_PAUSE
                or word[END] - start > longest
            ):
                break
            if line == speakers:
                voices[line], widths[line], speakers = word[VOICE], speaker_width - word[SPACE], speakers + 1
            widths[line] += word[SPACE] + word[WIDTH]
            last_costs[line] = word[BREAK_COST]
            end, width, widest = max(end, word[END]), width + word[SPACE] + word[WIDTH], max(widest, widths[line])
            broken = broken or word[CONTINUES] > 0

            if speakers == 1:
                cost = _best_wrap(wrap_costs, stop - first, width, line_width)[0]
            else:
                cost = SHARING_COST * (speakers - 1) if widest <= line_width and not broken else np.inf
            if cost == np.inf:
                break
            room = min(words[stop, START] - start, longest) if stop < count else longest
            cost += CUE_COST + last_costs[:speakers].sum() + SCRAP_COST * max(0.0, 1 - width / SCRAP_WIDTH)
            cost += FLASH_COST * max(0.0, shortest - room) + HURRY_COST * max(0.0, width / reading_speed - room)
            if cheapest[first] + cost < cheapest[stop]:
                cheapest[stop], cue_starts[stop] = cheapest[first] + cost, first

    stop = count
    while stop:
        first = cue_starts[stop]
        _wrap(words, first, line_width, speaker_width * words[first, TAKES_OVER], wrap_costs, line_starts)
        size = stop - first
        width = words[first:stop, WIDTH].sum() + words[first + 1 : stop, SPACE].sum()
        for line in range(_best_wrap(wrap_costs, size, width, line_width)[1], 0, -1):
            breaks[first + size - 1], size = LINE_ENDS, line_starts[line, size]
        breaks[stop - 1], stop = CUE_ENDS, first
