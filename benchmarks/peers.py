"""Accuracy and cost per word beside other engines and other ways to cut, in one run and on the same words."""

from collections import deque
from collections.abc import Callable
from itertools import product

import numpy as np
import spacy
from common import corpus, each, machine, microseconds, show, words_of
from engines import batched_onnx, engines
from numpy_paper import NumpyPaper

from streamseg import Segmenter, load_model, split
from streamseg.core.settings import Settings
from streamseg.models import BUNDLED, file
from streamseg.models.base import Model
from streamseg.models.paper import PaperWeights
from streamseg.options import Options
from streamseg.training.corpus import Turn
from streamseg.training.scoring import Counts, score, truth

SPACY_WINDOW, LOOKAHEAD = 20, 3
SMALL_MODELS = [name for name in BUNDLED if name != "large"]  # large.py times that one
TIMED_WORDS, SLOW_TIMED_WORDS = 10_000, 300
PARSER = spacy.load("en_core_web_sm", enable=["tok2vec", "parser"])


def inner_f1(turns: list[Turn], cuts_of: Callable[[Turn], list[bool]]) -> float:
    ends, inner = truth(turns)
    return round(Counts.of(np.array([cut for turn in turns for cut in cuts_of(turn)])[inner], ends[inner]).f1, 3)


def spacy_cuts(turn: Turn) -> list[bool]:
    """Each gap is judged on the window that ends three words after it."""
    words, count = turn.words, len(turn.words)
    spans = [(max(0, min(count, gap + 1 + LOOKAHEAD) - SPACY_WINDOW), gap) for gap in range(count - 1)]
    texts = [(" ".join(words[first : gap + 1]), " ".join(words[gap + 1 : gap + 1 + LOOKAHEAD])) for first, gap in spans]
    parses = PARSER.pipe(f"{before} {after}" for before, after in texts)
    starts = [{sentence.start_char for sentence in parse.sents} for parse in parses]
    return [len(before) + 1 in found for (before, _), found in zip(texts, starts, strict=True)] + [True]


def spacy_stepper() -> Callable[[str], object]:
    window: deque[str] = deque(maxlen=SPACY_WINDOW)

    def step(word: str) -> object:
        window.append(word)
        return PARSER(" ".join(window))

    return step


def pause_cuts(seconds: float) -> Callable[[Turn], list[bool]]:
    return lambda turn: [b - a > seconds for a, b in zip(turn.end or (), (turn.start or [])[1:], strict=False)] + [True]  # type: ignore[operator]


def finished_turns(turns: list[Turn]) -> None:
    words, text = words_of(turns), "\n\n".join(" ".join(turn.words) for turn in turns)
    jobs = {"split, en": (lambda: split(text, "en"), len(words)), "push, en": each(Segmenter("en").push, words)}
    jobs["write, en"] = lambda: Segmenter("en").write(text), len(words)
    for threads, size in product((1, 2), (8, 32)):
        job = batched_onnx([turn.words for turn in turns], size, threads)
        jobs[f"ONNX Runtime, {size} turns a batch, {threads} thread(s)"] = job, len(words)
    costs = microseconds(jobs)
    rows = [{"system": k, "us_per_word": v, "times_split": round(v / costs["split, en"], 2)} for k, v in costs.items()]
    show("Many finished turns", rows)


def main() -> None:
    print(machine())
    tests = {name: corpus(name) for name in ("swda.test", "swbd-asr.dev")}
    words, others = words_of(tests["swda.test"])[:TIMED_WORDS], engines()
    jobs = {name: each(Segmenter(name).push, words) for name in SMALL_MODELS}
    jobs["paper in NumPy"] = each(NumpyPaper(file.read(BUNDLED["paper"]).parse(PaperWeights)).push, words)
    jobs |= {name: each(step, words) for name, (step, _) in others.items()}
    jobs["spaCy, sliding window"] = each(spacy_stepper(), words[:SLOW_TIMED_WORDS])
    costs = microseconds(jobs)

    models: dict[str, Model | None] = {name: load_model(name) for name in SMALL_MODELS}
    models |= {name: model for name, (_, model) in others.items()}
    rows = []
    for name, cost in costs.items():
        row = {"system": name, "us_per_word": cost, "times_en": round(cost / costs["en"], 2)}
        if model := models.get(name):
            row |= {
                test: round(score(turns, Settings(model, Options())).counts().f1, 3) for test, turns in tests.items()
            }
        elif "spaCy" in name:
            row |= {test: inner_f1(turns, spacy_cuts) for test, turns in tests.items()}
        rows.append(row)
    training, timed = corpus("swbd-asr.train"), tests["swbd-asr.dev"]
    best = max((step / 20 for step in range(1, 30)), key=lambda seconds: inner_f1(training, pause_cuts(seconds)))
    rows.append({"system": f"pauses over {best} s", "swbd-asr.dev": inner_f1(timed, pause_cuts(best))})
    at_finals = inner_f1(timed, lambda turn: np.isin(range(len(turn.words)), turn.finals or []).tolist())
    rows.append({"system": "the recogniser's finals", "swbd-asr.dev": at_finals})
    show("Cost per word, and inner F1", rows)
    finished_turns(tests["swda.test"])


if __name__ == "__main__":
    main()
