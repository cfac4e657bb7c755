"""How well captions keep the subtitling rules.  Usage: python benchmarks/captions.py DATA_FOLDER"""

import html
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import webvtt
from common import corpus, show

from streamseg.bench.table import Row
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.writing.fillers import is_filler
from streamseg.writing.phrases import leans_forward

SPEED = Options().reading_speed
STRETCH_PAUSE = 0.5  # seconds
Spoken = list[tuple[str, float, float]]
Cue = tuple[float, float, list[str]]  # its lines keep their voice tags


def recordings(turns: list[Turn]) -> Iterator[list[Turn]]:
    for _, group in groupby(turns, lambda turn: turn.dialogue):
        if timed := [turn for turn in group if turn.start and turn.end]:
            yield timed


def spoken(turn: Turn) -> Spoken:
    return list(zip(turn.as_written() if turn.written else turn.words, turn.start, turn.end, strict=True))


def write_messages(turns: list[Turn], path: Path, sides_apart: bool) -> None:
    """With `sides_apart`, each line of the corpus is a whole channel."""
    with path.open("w") as file:
        for turn in turns:
            words = [{"word": word, "start": start, "end": end} for word, start, end in spoken(turn)]
            who = {"stream" if sides_apart else "speaker": turn.speaker}
            print(json.dumps({"words": words, **who}), file=file)


def captioned(turns: list[Turn], sides_apart: bool) -> list[Cue]:
    with tempfile.TemporaryDirectory() as folder:
        write_messages(turns, path := Path(folder, "words.jsonl"), sides_apart)
        text = subprocess.check_output([sys.executable, "-m", "streamseg", "--output", "vtt", path], text=True)

    def seconds(stamp: str) -> float:
        return sum(float(part) * 60**power for power, part in enumerate(reversed(stamp.split(":"))))

    return [(seconds(cue.start), seconds(cue.end), cue.lines) for cue in webvtt.from_string(text)]


def plain(line: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", line))


def speech_too_fast(cues: list[Cue], words: Spoken) -> list[bool]:
    """Whether each cue starts in a stretch of speech that is over the reading speed, even with the pause after it."""
    kept = sorted((start, end, len(word) + 1) for word, start, end in words if not is_filler(word))
    starts, ends, sizes = np.array(kept).T
    firsts = np.flatnonzero(np.r_[True, starts[1:] - np.maximum.accumulate(ends)[:-1] > STRETCH_PAUSE])
    speeds = np.add.reduceat(sizes, firsts) / np.diff(np.r_[starts[firsts], np.inf])
    stretches = np.searchsorted(starts[firsts], [start + 0.001 for start, _, _ in cues]) - 1
    return list(speeds[stretches.clip(0)] > SPEED)


def caption_figures(turns: list[Turn], sides_apart: bool = False) -> Row:
    cues, overlaps, forced = [], 0, []
    for recording in recordings(turns):
        own = captioned(recording, sides_apart)
        overlaps += sum(after[0] < before[1] - 1e-6 for before, after in pairwise(own))
        forced += speech_too_fast(own, [word for turn in recording for word in spoken(turn)])
        cues += own
    texts = [" ".join(map(plain, lines)) for _, _, lines in cues]
    lengths = np.array([end - start for start, end, _ in cues])
    before_breaks = [plain(a).split()[-1] for _, _, lines in cues for a, b in pairwise(lines) if not b.startswith("<v")]
    shares = {
        "within_5/6_to_7_s": (lengths >= 5 / 6) & (lengths <= 7.0001),
        "one_word": [" " not in text for text in texts],
        "shared": [any(line.startswith("<v") for line in lines[1:]) for _, _, lines in cues],
        "bad_line_breaks": list(map(leans_forward, before_breaks)),
        "over_reading_speed": np.array(list(map(len, texts))) / lengths > SPEED + 0.01,
        "speech_over_reading_speed": forced,
    }
    return {"cues": len(cues), "overlapping": overlaps} | {k: round(float(np.mean(v)), 3) for k, v in shares.items()}


def main() -> None:
    rows = [
        {"corpus": "earnings21_marked.dev"} | caption_figures(corpus("earnings21_marked.dev")),
        {"corpus": "swbd-asr.dev"} | caption_figures(corpus("swbd-asr.dev"), sides_apart=True),
        {"corpus": "mrda.dev, first meeting"} | caption_figures(next(recordings(corpus("mrda.dev")))),
    ]
    show("Captions; all but the counts are shares", rows)


if __name__ == "__main__":
    main()
