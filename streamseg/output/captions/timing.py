"""Chooses when each cue is shown: in order, never overlapping, and as near to its speech as that allows."""

import math

from streamseg.output.captions.timeline import Placed, text_of, width_of

SHORTEST_CUE, LONGEST_CUE = 834, 7000  # milliseconds: five sixths of a second, and seven

Cue = list[list[Placed]]  # its lines


def show_times(cues: list[Cue], reading_speed: float, earliest: int) -> list[tuple[int, int]]:
    """Each cue's start and end in milliseconds. None starts before `earliest`."""
    spoken = [round(1000 * min(line[0].start for line in cue)) for cue in cues]
    starts = _spaced_out(spoken, earliest)
    times = []
    for cue, spoken_start, start, following in zip(cues, spoken, starts, [*starts[1:], None], strict=True):
        spoken_end = round(1000 * max(line[-1].end for line in cue))
        width = width_of(text_of([word for line in cue for word in line]))
        # The last cue cannot see the next. Its reading time runs from its speech, so that delays do not add up.
        read_by = (spoken_start if following is None else start) + math.ceil(1000 * width / reading_speed)
        end = min(max(spoken_end, read_by, start + SHORTEST_CUE), start + LONGEST_CUE)
        times.append((start, end if following is None else min(end, following)))
    return times


def _spaced_out(starts: list[int], earliest: int) -> list[int]:
    """Starts at least SHORTEST_CUE apart, moved as little as can be: a crowded run spreads out around its middle."""
    runs: list[tuple[int, int]] = []  # the sum of a run's starts, less the room for the cues before each; its size
    for index, start in enumerate(starts):
        total, size = start - index * SHORTEST_CUE, 1
        while runs and runs[-1][0] * size > total * runs[-1][1]:
            earlier_total, earlier_size = runs.pop()
            total, size = total + earlier_total, size + earlier_size
        runs.append((total, size))
    levels = [max(earliest, total // size) for total, size in runs for _ in range(size)]
    return [level + index * SHORTEST_CUE for index, level in enumerate(levels)]
