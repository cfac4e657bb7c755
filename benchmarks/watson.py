"""Accuracy and delay on real captures of IBM Watson.  Usage: python benchmarks/watson.py DATA_FOLDER"""

import difflib
import sys
from pathlib import Path

from streamseg import load_model
from streamseg.bench.replay import read_capture, replay
from streamseg.bench.table import Row, as_table, percentiles
from streamseg.core.settings import Settings
from streamseg.options import Options
from streamseg.training.corpus import read_corpus


def watson_figures(folder: Path, settings: Settings) -> Row:
    """Cuts are carried over to the final words by alignment; one after a word that is not among them is wrong."""
    hits = cuts = ends = same = words = changed = segments = inexact = 0
    delays = []
    for turn in read_corpus(folder / "corpora" / "swbd-asr.dev.jsonl.xz"):
        capture = folder / "asr" / "watson" / f"{str(turn.dialogue)[:6]}{turn.speaker}.jsonl.xz"
        emissions = replay(read_capture(capture, settings), settings)
        said = [word for emission in emissions for word in emission.segment.text.split()]
        latest = [(emission.segment, *emission.corrections)[-1] for emission in emissions]
        inexact += " ".join(segment.text for segment in latest).split() != turn.words
        changed += sum(bool(emission.corrections) for emission in emissions)
        segments += len(emissions)
        place = {}
        for kind, first, stop, final_first, final_stop in difflib.SequenceMatcher(
            None, said, turn.words, False
        ).get_opcodes():
            same += (stop - first) * (kind == "equal")
            words += max(stop - first, final_stop - final_first)
            place |= dict(zip(range(stop - 1, first - 1, -1), range(final_stop - 1, final_first - 1, -1), strict=False))
        found = [place.get(emission.segment.last) for emission in emissions[:-1]]
        truth = set(turn.ends[:-1])
        hits, cuts, ends = hits + len(truth.intersection(found)), cuts + len(found), ends + len(truth)
        delays += [max(0, emission.at - (emission.segment.end or 0)) for emission in emissions]
    figures = {"f1": round(2 * hits / (cuts + ends), 4), "words_as_in_finals": round(same / words, 4)}
    figures |= {"share_corrected": round(changed / segments, 4), "calls_unlike_finals_once_corrected": inexact}
    return figures | percentiles("delay_{}_s", delays, levels=(50, 90))


if __name__ == "__main__":
    modes = {
        "defaults": Options(),
        "--finals-only": Options(finals_only=True),
        "--eager": Options(eager=True),
        "no timers": Options(turn_timeout=0),
    }
    rows = [
        {"mode": name} | watson_figures(Path(sys.argv[1]), Settings(load_model("en"), mode))
        for name, mode in modes.items()
    ]
    print(as_table(rows))
