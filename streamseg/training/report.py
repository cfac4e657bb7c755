"""What `streamseg eval` says about a model on a corpus."""

from pathlib import Path
from typing import Any

import numpy as np

from streamseg.training.corpus import Turn
from streamseg.training.plots import save_lines
from streamseg.training.scoring import Counts, Flags, Outcome, bootstrap_f1

CONTEXT_WORDS = 6
FEWEST_DIALOGUES = 5
BLOCK_WORDS = 200


def summary(turns: list[Turn], outcome: Outcome) -> dict[str, Any]:
    def figures(counts: Counts) -> dict[str, float]:
        return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1, "su_error": counts.su_error}

    numbers: dict[object, int] = {}
    groups = np.repeat([numbers.setdefault(t.dialogue, len(numbers)) for t in turns], [len(t.words) for t in turns])
    resampled = "dialogues"
    if len(numbers) < FEWEST_DIALOGUES:
        groups, resampled = np.arange(len(groups)) // BLOCK_WORDS, f"blocks of {BLOCK_WORDS} words"
    return {
        "words": len(outcome.ends),
        "turns": len(turns),
        **figures(outcome.counts()),
        "f1_interval": bootstrap_f1(outcome, groups),
        "resampled": resampled,
        "with_turn_ends": figures(outcome.counts(turn_ends=True)),
        "segment_error_rate": outcome.segment_error_rate(),
        "mean_wait_words": outcome.mean_wait,
    }


def sweep(outcome: Outcome) -> list[dict[str, float]]:
    counted = {step / 20: outcome.counts(threshold=step / 20) for step in range(1, 20)}
    return [
        {"threshold": level, "precision": c.precision, "recall": c.recall, "f1": c.f1} for level, c in counted.items()
    ]


def plot_sweep(rows: list[dict[str, float]], title: str, path: Path) -> None:
    levels = [row["threshold"] for row in rows]
    lines = {name: (levels, [row[name] for row in rows]) for name in ("precision", "recall", "f1")}
    save_lines(path, lines, title, "threshold", "inner boundaries")


def errors_in_context(turns: list[Turn], ends: Flags, cuts: Flags, count: int, seed: int = 0) -> list[dict[str, str]]:
    """A random sample, written as in the paper: <b> is a true boundary, and * the error."""
    words = [word for turn in turns for word in turn.words]
    stops = np.cumsum([0] + [len(turn.words) for turn in turns])
    sample = []
    for gap in np.random.default_rng(seed).permutation(np.flatnonzero(ends != cuts))[:count]:
        turn = np.searchsorted(stops, gap, side="right")
        shown = range(max(stops[turn - 1], gap + 1 - CONTEXT_WORDS), min(stops[turn], gap + 1 + CONTEXT_WORDS))
        context = " ".join(words[i] + " <b>" * bool(ends[i]) + " *" * bool(i == gap) for i in shown)
        sample.append({"type": "false positive" if cuts[gap] else "false negative", "context": context})
    return sample


def as_text(report: dict[str, Any]) -> str:
    lines = [
        "{model}, {unit}s, threshold {threshold}: {words} words in {turns} turns".format(**report),
        f"{'':16}precision  recall      F1  SU error",
    ]
    for name, row in (("inner", report), ("with turn ends", report["with_turn_ends"])):
        lines.append("{:16}{precision:9.3f}{recall:8.3f}{f1:8.3f}{su_error:10.3f}".format(name, **row))
    lines += [
        "inner F1, 95% interval over {resampled}: {:.3f} to {:.3f}".format(*report["f1_interval"], **report),
        "segment error rate {segment_error_rate:.3f}; a cut waits {mean_wait_words:.2f} words on average".format(
            **report
        ),
    ]
    if "sweep" in report:
        lines += ["", "threshold  precision  recall      F1"]
        lines += ["{threshold:9.2f}{precision:11.3f}{recall:8.3f}{f1:8.3f}".format(**row) for row in report["sweep"]]
    if "errors" in report:
        lines += [
            "",
            "<b> is a true boundary, * the error",
            *("{type}  {context}".format(**row) for row in report["errors"]),
        ]
    return "\n".join(lines)
