"""Builds `multi`, and the tables that tell the languages apart."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from streamseg.core.settings import Settings
from streamseg.events import Unit
from streamseg.languages.evidence import EvidenceTables
from streamseg.models.recurrent import RecurrentModel, RecurrentWeights
from streamseg.options import Options
from streamseg.training.calibration import calibrate_units
from streamseg.training.folder import first_words
from streamseg.training.multi import recipe
from streamseg.training.multi.evidence import build_evidence
from streamseg.training.multi.text import read_turns
from streamseg.training.recurrent.network import Network
from streamseg.training.recurrent.spelling import list_spellings
from streamseg.training.recurrent.trainer import Run, Trainer
from streamseg.training.scoring import as_written, best_threshold, score
from streamseg.writing.capitals import Spellings

UNITS: tuple[Unit, ...] = ("clause", "sentence")
OUTPUTS = [*UNITS, "comma", "question", "capital", "finished"]
SHARED_DEV_WORDS = 4000  # of each language, for the thresholds that all languages share


def train_bundled(folder: Path, run: Run) -> RecurrentWeights:
    tables = recipe.read_tables(folder)
    network = recipe.start_network(tables, run.seed)
    Trainer(network, tables, recipe.SCHEDULE, run).train()
    later = replace(run.numbered(1), seed=run.seed + 1)
    Trainer(network, list(map(recipe.for_later_course, tables)), recipe.LATER_SCHEDULE, later).train()
    plain = Network.restore(network.export(OUTPUTS, reads_marks=True))  # each word's row, without the projection
    Trainer(plain, list(map(recipe.for_last_course, tables)), recipe.LAST_SCHEDULE, run.numbered(2)).train()
    return calibrated(plain.export(OUTPUTS, reads_marks=True), folder)


def count_evidence(folder: Path) -> EvidenceTables:
    tables = recipe.read_tables(folder)
    spellings = Spellings(list_spellings(tables, most=recipe.MOST_SPELLINGS))
    return build_evidence(recipe.count_languages(folder, tables), spellings)


def calibrated(weights: RecurrentWeights, folder: Path) -> RecurrentWeights:
    """Each language gets its own usual threshold for bare words."""
    dev = {
        (language, unit): [read_turns(recipe.dev_path(folder, language, source), unit) for source in sources]
        for language, sources in recipe.DEV.items()
        for unit in UNITS
    }
    samples = {unit: [first_words(dev[code, unit][0], SHARED_DEV_WORDS) for code in recipe.DEV] for unit in UNITS}
    samples["sentence"] += map(as_written, samples["sentence"][:])
    model = RecurrentModel(weights)
    weights.thresholds = calibrate_units(model, samples)
    languages = {language: dict(weights.thresholds) for language in recipe.DEV}
    for (language, unit), corpora in dev.items():
        usual = best_threshold([score(turns, Settings(model, Options(unit=unit))) for turns in corpora])
        languages[language][unit] = structs.replace(weights.thresholds[unit], usual=usual)
    weights.languages = languages
    return weights
