"""The bundled models' scores, and the plot of F1 against delay in docs/."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from common import corpus, show

from streamseg import Segmenter, load_model
from streamseg.core.settings import Settings
from streamseg.events import Segment
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.training.plots import save_lines
from streamseg.training.scoring import Counts, Outcome, score, truth
from streamseg.writing.punctuation import trailing_mark

TESTS = [
    ("swda.test", "clause", False),
    ("mrda.test", "clause", False),
    ("mrda.test", "clause", True),
    ("swbd-timed.dev", "clause", True),
    ("swbd-asr.dev", "clause", True),
    ("earnings21.test", "sentence", False),
    ("earnings21_asr_google.test", "sentence", True),
]


def scored(turns: list[Turn], model: str = "en", times: bool = True, **options: Any) -> Outcome:
    return score(turns, Settings(load_model(model), Options(**options)), times)


def f1(outcome: Outcome) -> float:
    return round(outcome.counts().f1, 3)


def without_turn_marks(turns: list[Turn]) -> float:
    """Each dialogue as one stream, scored on the same inner gaps."""
    joined = [
        Turn([word for turn in group for word in turn.words], []) for _, group in groupby(turns, lambda t: t.dialogue)
    ]
    ends, inner = truth(turns)
    return f1(replace(scored(joined), ends=ends, inner=inner))


def punctuation_f1(turns: list[Turn]) -> dict[str, float]:
    segmenter = Segmenter(punctuate=True)
    events = [event for turn in turns for event in segmenter.feed({"words": turn.words, "end_of_turn": True})]
    marks = np.array(
        [trailing_mark(word) for event in events if isinstance(event, Segment) for word in event.text.split()]
    )
    wanted = np.array([mark for turn in turns for mark in turn.punct or ()])
    return {mark: round(Counts.of(marks == mark, wanted == mark).f1, 3) for mark in ",.?"}


def main() -> None:
    rows = []
    for name, unit, times in TESTS:
        models = ["en", "en-open", "paper"] if unit == "clause" else ["en", "en-open"]
        scores = {model: f1(scored(corpus(name), model, times, unit=unit)) for model in models}
        rows.append({"corpus": name, "unit": unit, "times": "yes" if times else "no", **scores})
    show("Inner F1", rows)
    print("\nswda.test with no turn marks:", without_turn_marks(corpus("swda.test")))
    print("punctuation F1 on earnings21.test:", punctuation_f1(corpus("earnings21.test")))

    rows, lines = [], {}
    for name in ("swda.test", "swbd-timed.dev"):
        for eager in (False, True):
            outcomes = {window: scored(corpus(name), window=window, eager=eager) for window in load_model("en").windows}
            label = name + ", --eager" * eager
            lines[label] = (
                [outcome.mean_wait for outcome in outcomes.values()],
                [o.counts().f1 for o in outcomes.values()],
            )
            rows.append(
                {"corpus": label} | {f"W={w}": f"{f1(o):.3f} after {o.mean_wait:.2f}" for w, o in outcomes.items()}
            )
    show("Inner F1, and the mean wait in words", rows)
    plot = Path(__file__).parent.parent / "docs" / "images" / "f1-against-delay.png"
    save_lines(plot, lines, "en at --window 2, 4, 6, 8 and 10 (left to right)", "mean wait in words", "inner F1")


if __name__ == "__main__":
    main()
