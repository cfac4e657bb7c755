"""`streamseg eval`, `train`, `teacher`, `label` and `paper`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from streamseg.cli.common import EXISTING_FILE, FILE, FOLDER, choice, cutting_options, make_settings
from streamseg.errors import OptionError
from streamseg.events import Unit

if TYPE_CHECKING:
    from streamseg.training.corpus import Form

form_option = click.option(
    "--form",
    type=choice("auto", "jsonl", "lines", "punctuated"),
    default="auto",
    help="JSON Lines, one segment per line, or punctuated text.  [default: told from the file]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 1 << 30), default=0, help="The same seed gives the same result."
)
device_option = click.option("--device", help="For torch.  [default: cuda if there is one, else cpu]")


@click.command("eval")
@click.argument("corpus", type=EXISTING_FILE)
@cutting_options
@form_option
@click.option("--no-times", is_flag=True, help="Leave the corpus's word times out.")
@click.option("--as-written", is_flag=True, help="Show the model the corpus's marks and capitals.")
@click.option("--given-tags", is_flag=True, help="Pass on the corpus's POS tags.")
@click.option("--sweep", is_flag=True, help="Also score a range of thresholds.")
@click.option("--plot", type=FILE, help="Draw that sweep in an image file.")
@click.option("--errors", type=click.IntRange(0), default=0, metavar="N", help="Show N errors in context.")
@click.option("--json", "as_json", is_flag=True, help='Print one object, with the inner F1 under "f1".')
def evaluate(
    corpus: Path,
    form: Form,
    no_times: bool,
    as_written: bool,
    given_tags: bool,
    sweep: bool,
    plot: Path | None,
    errors: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Scores a model on labelled speech."""
    from streamseg.output import printable
    from streamseg.training import report, scoring
    from streamseg.training.folder import read_with_spellings

    turns, settings = read_with_spellings(corpus, form), make_settings(**options)
    if as_written:
        turns = scoring.as_written(turns)
    outcome = scoring.score(turns, settings, times=not no_times, tags=given_tags)
    settings = outcome.settings or settings
    result: dict[str, Any] = {
        "model": settings.model.name,
        "unit": settings.unit,
        "threshold": settings.thresholds.usual,
    }
    result |= report.summary(turns, outcome)
    if sweep or plot:
        result["sweep"] = rows = report.sweep(outcome)
        if plot:
            report.plot_sweep(rows, f"{settings.model.name} on {corpus.name}", plot)
    if errors:
        result["errors"] = report.errors_in_context(turns, outcome.ends, outcome.cuts, errors)
    click.echo(json.dumps(result) if as_json else printable(report.as_text(result)))


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", "-o", type=FILE, required=True, help="The model file to write.")
@click.option(
    "--kind",
    type=choice("paper", "recurrent"),
    help="recurrent needs torch.  [default: recurrent for punctuated text, if torch is installed; else paper]",
)
@click.option("--from", "base", metavar="MODEL", help="Fine-tune this model, such as en or large.")
@click.option("--dev", type=EXISTING_FILE, help="Choose the threshold on this.  [default: held out from DATA]")
@click.option(
    "--unit", type=choice(*get_args(Unit)), help="What DATA marks.  [default: sentence if its units end in . or ?]"
)
@form_option
@click.option(
    "--tags", type=choice("auto", "none", "bundled", "own"), default="auto", help="The paper network's POS tags."
)
@click.option("--window", type=int, help="The paper network's W.  [default: 6]")
@click.option("--words", type=click.IntRange(1), help="How many words a recurrent model reads, repeats included.")
@click.option(
    "--recipe",
    type=choice("en", "en-open", "large", "multi", "languages", "paper"),
    help="Rebuild a bundled model; DATA is the corpus folder.",
)
@click.option("--teacher", type=FOLDER, help="A recipe's teacher labels.  [default: DATA/teacher]")
@seed_option
@device_option
def train(**arguments: Any) -> None:
    """Trains a model on your own labelled speech.

    DATA is one segment per line with blank lines between turns, punctuated text, or corpus JSON Lines,
    compressed or not. An interrupted run of the recurrent model goes on from OUT.checkpoint.
    """
    from streamseg.training.command import Job

    click.echo(Job(**arguments).run())


@click.command()
@click.argument("corpora", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--out", type=FOLDER, required=True, help="Gets one .npz of labels for each of CORPORA.")
@click.option(
    "--encoder", default="FacebookAI/roberta-base", show_default=True, help="A Hugging Face name, or a folder."
)
@click.option("--clauses", type=EXISTING_FILE, multiple=True, required=True, help="A corpus of clauses; repeatable.")
@click.option("--sentences", type=EXISTING_FILE, multiple=True, required=True, help="A punctuated corpus; repeatable.")
@click.option("--later-clauses", type=EXISTING_FILE, multiple=True, help="Clauses that only the second stage sees.")
@click.option("--steps", type=click.IntRange(1), help="Per stage.  [default: 2200, then 1200]")
@click.option("--batch", type=click.IntRange(1), help="Windows per step.  [default: 128, then 96]")
@click.option("--rate", type=click.FloatRange(0), help="The peak learning rate.  [default: 1e-4, then 7e-5]")
@seed_option
@device_option
def teacher(corpora: tuple[Path, ...], out: Path, encoder: str, seed: int, device: str | None, **rest: Any) -> None:
    """Fine-tunes a large encoder, and labels corpora with it."""
    targets = {out / f"{path.name.partition('.jsonl')[0]}.npz": path for path in corpora}
    if len(targets) < len(set(corpora)):
        raise OptionError("two of CORPORA have the same name, so one's labels would overwrite the other's")

    from streamseg.training.corpus import read_corpus
    from streamseg.training.recurrent.teacher import STAGES, Teacher, teach
    from streamseg.training.recurrent.trainer import pick_device

    clauses, sentences, later = (
        list(map(read_corpus, rest.pop(name))) for name in ("clauses", "sentences", "later_clauses")
    )
    unlabelled = {target: read_corpus(path) for target, path in targets.items()}
    first, second = (replace(stage, **{name: value for name, value in rest.items() if value}) for stage in STAGES)
    out.mkdir(parents=True, exist_ok=True)
    teach(Teacher(encoder, pick_device(device), seed), clauses, sentences, later, unlabelled, (first, second))


@click.command()
@click.argument("corpus", type=EXISTING_FILE)
@click.option("--out", "-o", type=FILE, required=True, help="The corpus to write: JSON Lines, or that as .xz.")
@form_option
@click.option("--parser", default="en_core_web_lg", show_default=True, help="An English spaCy pipeline, or its folder.")
@click.option("--words", type=click.IntRange(1), help="Label only the turns that hold the first so many words.")
def label(corpus: Path, out: Path, form: Form, parser: str, words: int | None) -> None:
    """Labels the small clauses in punctuated English text."""
    from tqdm import tqdm

    from streamseg.training import small_clauses
    from streamseg.training.folder import first_words, read_with_spellings, write_corpus

    if out.exists() and out.samefile(corpus):
        raise OptionError(f"--out {out} would overwrite the data")
    turns = first_words(read_with_spellings(corpus, form), words)
    labelled = small_clauses.label(turns, small_clauses.load_parser(parser))
    write_corpus(out, tqdm(labelled, "parsing", len(turns), unit="turn", mininterval=1))


@click.command()
@click.argument("corpus", type=EXISTING_FILE)
@click.option("--out", type=FOLDER, required=True, help="Gets the tables, trigger words, figures and errors.")
@seed_option
def paper(corpus: Path, out: Path, seed: int) -> None:
    """Repeats the 1997 paper's experiments on a tagged corpus."""
    from streamseg.training.corpus import read_corpus
    from streamseg.training.paper.study import Study
    from streamseg.training.paper.writeup import write_study

    click.echo(write_study(Study(read_corpus(corpus), seed), out))
