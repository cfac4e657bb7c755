"""What `streamseg train` does with its arguments."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from streamseg.core.settings import Settings
from streamseg.errors import InputError, OptionError
from streamseg.events import Unit
from streamseg.models import file, load_model, read_envelope
from streamseg.options import Options
from streamseg.training.corpus import Form, Turn, read_corpus
from streamseg.training.folder import first_words
from streamseg.training.holdout import check_enough, hold_out
from streamseg.training.scoring import score

if TYPE_CHECKING:
    from streamseg.training.recurrent.trainer import Run

ENGLISH_BASE = "en-open"  # it has no data that is licensed for non-commercial use only
ENGLISH_SAMPLE, ENGLISH_SHARE = 20_000, 0.85  # text is English if the model knows this share of so many words


@dataclass(frozen=True)
class Job:
    data: tuple[Path, ...]
    out: Path
    kind: str | None
    base: str | None
    dev: Path | None
    unit: Unit | None
    form: Form
    tags: str
    window: int | None
    words: int | None
    recipe: str | None
    teacher: Path | None
    seed: int
    device: str | None

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(self.out.name + ".checkpoint")

    def run(self) -> str:
        """Trains, writes the model, and says how it did."""
        if not os.access(self.out.parent, os.W_OK):
            raise OptionError(f"--out {self.out}: its folder is missing or cannot be written to")
        if self.out.exists() and any(self.out.samefile(path) for path in (*self.data, self.dev) if path):
            raise OptionError(f"--out {self.out} would overwrite the data")
        if self.base and "paper" in (self.kind, self.recipe):
            raise OptionError("--from fine-tunes a recurrent model, so it does not go with the paper's network")
        summary = self._rebuild(self.recipe) if self.recipe else self._train()
        if self.recipe == "languages":  # tables, not a model
            return summary
        for number in ("", *range(10)):  # a recipe has one for each network that it trains
            Path(f"{self.checkpoint}{number}").unlink(missing_ok=True)
        return f"{summary}wrote {self.out}; use it with --model {self.out}"

    def _rebuild(self, recipe: str) -> str:
        folder = self.data[0]
        if len(self.data) > 1 or not folder.is_dir():
            raise InputError("--recipe takes one folder of corpora")
        teachers = self.teacher or folder / "teacher"
        if recipe in ("multi", "languages"):
            from streamseg.training.multi import jobs as multi

            if recipe == "languages":
                file.write(self.out, "languages", multi.count_evidence(folder))
                return f"wrote {self.out}"
            file.write(self.out, "recurrent", multi.train_bundled(folder, self._run()))
        elif recipe == "paper":
            from streamseg.training.paper import jobs as paper

            file.write(self.out, "paper", paper.train_bundled(folder, self.seed))
        elif recipe == "large":
            from streamseg.training.large import jobs as large

            file.write(self.out, "large", large.train_bundled(folder, teachers, self.base, self._run()))
        else:
            from streamseg.training.recurrent.jobs import train_bundled
            from streamseg.training.recurrent.recipes import RECIPES

            file.write(
                self.out,
                "recurrent",
                train_bundled(RECIPES[recipe], folder, teachers, self.base, self._run()),
            )
        return "".join(f"{unit} threshold {levels.usual}\n" for unit, levels in load_model(self.out).thresholds.items())

    def _train(self) -> str:
        turns = [turn for path in self.data for turn in read_corpus(path, self.form)]
        check_enough(turns)
        turns, dev = (turns, read_corpus(self.dev, self.form)) if self.dev else hold_out(turns, self.seed)
        unit = self.unit or ("sentence" if _marks_sentences(turns) else "clause")
        kind, base = self._choose_kind(turns)
        before = f" ({base} before: {_f1(base, dev, unit):.3f})" if base else ""
        if base and read_envelope(base).kind == "large":
            from streamseg.training.large import jobs as large

            file.write(self.out, "large", large.fine_tune(turns, dev, unit, base, self._run()))
        elif base:
            from streamseg.training.recurrent.jobs import fine_tune

            file.write(self.out, "recurrent", fine_tune(turns, dev, unit, base, self._run()))
        elif kind == "recurrent":
            from streamseg.training.recurrent.jobs import train_fresh

            file.write(self.out, "recurrent", train_fresh(turns, dev, unit, self._run()))
        else:
            from streamseg.training.paper import jobs as paper

            weights = paper.train_on(turns, dev, self.tags, 6 if self.window is None else self.window, self.seed)
            weights.unit = unit
            file.write(self.out, "paper", weights)
        sizes = [sum(len(turn.words) for turn in part) for part in (turns, dev)]
        return (
            f"learnt {unit}s from {sizes[0]} words; threshold {load_model(self.out).thresholds[unit].usual}\n"
            f"inner F1 {_f1(self.out, dev, unit):.3f} on {sizes[1]} dev words{before}\n"
        )

    def _choose_kind(self, turns: list[Turn]) -> tuple[str, str | None]:
        """The kind of model, and the one to start from. Only a recurrent model can learn all that punctuated text
        teaches, and a bundled one has a long start."""
        if self.kind or self.base:
            return self.kind or "recurrent", self.base
        asks_for_paper = self.tags != "auto" or self.window is not None
        if asks_for_paper or not all(turn.punct for turn in turns) or not find_spec("torch"):
            return "paper", None
        words = [word for turn in first_words(turns, ENGLISH_SAMPLE) for word in turn.words]
        is_english = sum(map(load_model(ENGLISH_BASE).knows, words)) >= ENGLISH_SHARE * len(words)
        return "recurrent", ENGLISH_BASE if is_english else "multi"

    def _run(self) -> Run:
        from streamseg.training.recurrent.trainer import Run

        return Run(self.checkpoint, self.seed, self.device, self.words)


def _marks_sentences(turns: list[Turn]) -> bool:
    """Whether nearly every inner unit ends in a sentence mark."""
    marked = [bool(turn.punct and turn.punct[end] in (".", "?")) for turn in turns for end in turn.ends[:-1]]
    return sum(marked) > 0.95 * len(marked)


def _f1(source: str | Path, turns: list[Turn], unit: Unit) -> float:
    model = load_model(source)
    return score(turns, Settings(model, Options(unit=unit if unit in model.thresholds else None))).counts().f1
