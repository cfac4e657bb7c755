"""Writes a study's tables, trigger words, figures and errors to a folder."""

import csv
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from streamseg.training.paper.study import VARIANT_SEEDS, Run, Setup, Study, best_run
from streamseg.training.paper.trainer import trigger_scores
from streamseg.training.plots import save_lines
from streamseg.training.report import errors_in_context
from streamseg.training.scoring import truth

SAMPLED_ERRORS = 25
PAPER_BEST = Setup("small", "both", 6, 2), 0.7


def write_study(study: Study, folder: Path) -> str:
    """Runs the study, and returns the summary that it also writes."""
    folder.mkdir(parents=True, exist_ok=True)
    _learning_curve(study, folder)  # first, so that a missing matplotlib shows at once
    runs = study.grid()
    small = [run for run in runs if run.setup.split == "small"]
    _write_csv(folder / "results.csv", [_row(run) for run in runs])
    scores = trigger_scores(study.parts["small"][0])
    _write_csv(
        folder / "triggers.csv",
        [{"word": w, "pre": scores[w][0], "post": scores[w][1]} for w in study.triggers["small"]],
    )
    _threshold_figures(study, small, folder)
    (folder / "errors.md").write_text(_errors(study, best_run(small)), "utf-8")
    summary = _summary(study, small, [run for run in runs if run.setup.split == "large"])
    (folder / "results.md").write_text(summary, "utf-8")
    return summary


def _row(run: Run) -> dict[str, Any]:
    setup = run.setup
    return {
        "split": setup.split,
        "encoding": setup.encoding,
        "window": setup.window,
        "hidden": setup.hidden,
        "threshold": run.threshold,
        "epoch": run.epoch,
        "validation_f": run.validation_f,
        "classification_rate": run.classification_rate,
        "precision": run.test.precision,
        "recall": run.test.recall,
        "f": run.test.f1,
        "inner_f": run.test_inner.f1,
    }


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(map(_cell, row.values()) for row in rows)])


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "".join(f"| {' | '.join(map(_cell, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def _summary(study: Study, small: list[Run], large: list[Run]) -> str:
    chosen = {
        "best on validation": best_run(small),
        "the paper's best": next(run for run in small if (run.setup, run.threshold) == PAPER_BEST),
        "best follow-up": best_run(large),
    }
    trends = []
    for name in ("encoding", "window", "hidden", "threshold"):
        for value in dict.fromkeys(_row(run)[name] for run in small):
            runs = [run for run in small if _row(run)[name] == value]
            means = fmean(run.test.f1 for run in runs), fmean(run.test_inner.f1 for run in runs)
            trends.append([f"{name} {value}", *means, best_run(runs).test.f1])
    tokens, ends = sum(len(turn.words) for turn in study.turns), sum(len(turn.ends) for turn in study.turns)
    return (
        f"# Results\n\n{len(study.turns)} turns, {tokens} tokens, {ends} boundaries, seed {study.seed}. "
        'Figures are from the test set, and count turn ends unless they say "inner".\n\n'
        + _table(["run", *_row(small[0])], ([name, *_row(run).values()] for name, run in chosen.items()))
        + f"\nThe {len(large)} follow-up runs score from {min(run.test.f1 for run in large):.3f} "
        f"to {max(run.test.f1 for run in large):.3f}.\n\n## Trends over the {len(small)} runs\n\n"
        + _table(["runs with", "mean F", "mean inner F", "F of the best on validation"], trends)
        + f"\n## Variants\n\nLarge split, W = 6, h = 2, mean of {VARIANT_SEEDS} seeds. "
        f"The tagger is right on {study.tagger_accuracy():.1%} of the test tokens.\n\n"
        + _table(["inputs", "F", "inner F"], ([name, *scores] for name, scores in study.variants().items()))
    )


def _errors(study: Study, run: Run) -> str:
    turns = study.parts[run.setup.split][2]
    ends, inner = truth(turns)
    cuts = ~inner
    cuts[inner] = run.net.scores(study.examples(run.setup)[2]) > run.threshold
    sample = errors_in_context(turns, ends, cuts, SAMPLED_ERRORS, study.seed)
    rows = ([error["type"], "`" + error["context"].replace("`", "'").replace("|", "\\|") + "`"] for error in sample)
    return "# Errors of the best run\n\n`<b>` is a true boundary, and `*` the error.\n\n" + _table(
        ["type", "context"], rows
    )


def _learning_curve(study: Study, folder: Path) -> None:
    setup, threshold = PAPER_BEST
    nets, sets = study.train(setup, study.seed)
    lines = {
        name: (range(1, len(nets) + 1), [gaps.counts(net.scores(gaps), threshold, turn_ends=True).f1 for net in nets])
        for name, gaps in zip(("training", "validation", "test"), sets, strict=True)
    }
    title = f"Learning curve (POS and triggers, W = 6, h = 2, θ = {threshold})"
    save_lines(folder / "figure1.png", lines, title, "epoch", "F, with turn ends")


def _threshold_figures(study: Study, runs: list[Run], folder: Path) -> None:
    """One network per encoding, so that only the threshold varies along a line."""
    levels, tests = [step / 10 for step in range(1, 10)], {}
    for run in runs:
        if (run.setup.window, run.setup.hidden, run.threshold) == (6, 2, 0.5):
            gaps = study.examples(run.setup)[2]
            tests[run.setup.encoding] = [gaps.counts(run.net.scores(gaps), level, turn_ends=True) for level in levels]
    trade = {name: ([c.recall for c in counts], [c.precision for c in counts]) for name, counts in tests.items()}
    title = "Precision against recall (W = 6, h = 2, θ from 0.1 to 0.9)"
    save_lines(folder / "figure2.png", trade, title, "recall, with turn ends", "precision, with turn ends")
    scores = {name: (levels, [c.f1 for c in counts]) for name, counts in tests.items()}
    save_lines(
        folder / "figure3.png", scores, "F against the threshold (W = 6, h = 2)", "threshold θ", "F, with turn ends"
    )
