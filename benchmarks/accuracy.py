"""The bundled models' scores, and the plot of F1 against delay in docs/."""

from dataclasses import astuple, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from common import corpus, show

from streamseg import Segmenter, load_model
from streamseg.core.settings import Settings
from streamseg.events import Segment
from streamseg.normalise import fold
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.training.plots import save_lines
from streamseg.training.scoring import Counts, Outcome, as_written, score, truth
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


def punctuated(turns: list[Turn], model: str = "en", **options: Any) -> list[str]:
    """Every word, as `--punctuate` writes it."""
    segmenter = Segmenter(model, punctuate=True, **options)
    events = [event for turn in turns for event in segmenter.feed({"words": turn.words, "end_of_turn": True})]
    return [word for event in events if isinstance(event, Segment) for word in event.text.split()]


def punctuation_f1(turns: list[Turn], model: str = "en", **options: Any) -> dict[str, float]:
    """For each mark, and for the three together."""
    marks = np.array([trailing_mark(word) for word in punctuated(turns, model, **options)])
    wanted = np.array([mark for turn in turns for mark in turn.punct or ()])
    counts = {mark: Counts.of(marks == mark, wanted == mark) for mark in ",.?"}
    counts["all"] = Counts(*map(sum, zip(*map(astuple, counts.values()), strict=True)))
    return {mark: round(count.f1, 3) for mark, count in counts.items()}


def capitals_f1(turns: list[Turn], model: str = "en") -> float:
    """Whether a word has a capital. Left out are "I", and the words that start a sentence in either text."""
    ours, wanted = punctuated(turns, model), [word for turn in turns for word in turn.as_written()]
    inside = ~np.roll(truth(turns)[0] | np.array([word[-1] in ".?" for word in ours]), 1)
    inside &= np.array([fold(word).partition("'")[0] != "i" for word in wanted])
    has_capital = (np.array([word != word.lower() for word in words])[inside] for words in (ours, wanted))
    return round(Counts.of(*has_capital).f1, 3)


def finished_scores(turns: list[Turn], model: str = "en") -> tuple[np.ndarray, np.ndarray]:
    """For each turn of 5 to 40 words: the score after its last word, and after a random earlier one."""
    rng, pairs = np.random.default_rng(0), []
    for turn in turns:
        if 5 <= len(turn.words) <= 40:
            context = load_model(model).open()
            scores = [context.append(word).gap("finished", 0) for word in turn.as_words()]
            pairs.append((scores[-1], rng.choice(scores[:-1])))
    whole, cut_off = np.array(pairs).T
    return whole, cut_off


def auc(whole: np.ndarray, cut_off: np.ndarray) -> float:
    return round(float(np.mean(np.sign(whole[:, None] - cut_off) + 1) / 2), 3)


def reliability(whole: np.ndarray, cut_off: np.ndarray) -> list[dict[str, Any]]:
    scores, is_whole = np.r_[whole, cut_off], np.arange(2 * len(whole)) < len(whole)
    bands = {f"{low:.1f} to {low + 0.2:.1f}": (low <= scores) & (scores < low + 0.2) for low in np.arange(5) / 5}
    return [
        {
            "score": name,
            "turns": band.sum(),
            "mean": f"{scores[band].mean():.2f}",
            "whole": f"{is_whole[band].mean():.2f}",
        }
        for name, band in bands.items()
    ]


def live_eager(turns: list[Turn], model: str = "en") -> Outcome:
    """Each word arrives as it ends, and the timers run."""
    return score(turns, Settings(load_model(model), Options(eager=True)), timers=True)


def skills(model: str) -> dict[str, object]:
    live = live_eager(corpus("swbd-timed.dev"), model)
    sentences = {
        f"sentences, {name} as written": f1(scored(as_written(corpus(name)), model, unit="sentence"))
        for name in ("gum_written.dev", "earnings21_marked.dev")
    }
    return sentences | {
        "small clauses, gum_small.dev": f1(scored(corpus("gum_small.dev"), model, unit="small-clause")),
        "commands.dev": f1(scored(corpus("commands.dev"), model)),
        "capitals, gum_written.dev": capitals_f1(corpus("gum_written.dev"), model),
        "marks, iwslt2011.dev": punctuation_f1(corpus("iwslt2011.dev"), model)["all"],
        "live --eager, swbd-timed.dev": f1(live),
        "  its median and p90 delay": f"{live.delay(50):.2f} s, {live.delay(90):.2f} s",
        "finished, AUC on swda.dev": auc(*finished_scores(corpus("swda.dev"), model)),
    }


def main() -> None:
    rows = []
    for name, unit, times in TESTS:
        models = ["en", "en-open", "paper"] if unit == "clause" else ["en", "en-open"]
        scores = {model: f1(scored(corpus(name), model, times, unit=unit)) for model in models}
        rows.append({"corpus": name, "unit": unit, "times": "yes" if times else "no", **scores})
    show("Inner F1", rows)
    print("\nswda.test with no turn marks:", without_turn_marks(corpus("swda.test")))
    print("punctuation F1 on earnings21.test:", punctuation_f1(corpus("earnings21.test")))
    by_window = {window: punctuation_f1(corpus("iwslt2011.dev"), window=window)["all"] for window in (2, 6, 10)}
    print("punctuation F1 on iwslt2011.dev, by window:", by_window)
    results = {model: skills(model) for model in ("en", "en-open")}
    show("Other skills", [{"": name} | {model: results[model][name] for model in results} for name in results["en"]])
    show("How well `finished` is calibrated, swda.dev", reliability(*finished_scores(corpus("swda.dev"))))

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
