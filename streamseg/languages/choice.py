"""Turns the user's options into settings: which model reads a stream, and whether its language may change that."""

from functools import cache, partial

from streamseg.core.settings import Languages, Settings
from streamseg.languages.codes import ENGLISH, OTHER, chosen_language
from streamseg.languages.evidence import EvidenceTables, Witness
from streamseg.models import FOLDER, file, load_model
from streamseg.models.base import Model
from streamseg.models.marks_only import MarksOnlyModel
from streamseg.options import Options

EVIDENCE = FOLDER / "languages.ssm"
_MARKS_ONLY = MarksOnlyModel()


def settings_for(options: Options) -> Settings:
    """A model that the user names reads every stream, unless it is one for many languages and knows none of this."""
    named = None if options.model is None else load_model(options.model)
    language = None if options.language is None else chosen_language(options.language)
    model_for = partial(_model_for, named)
    if language:
        return Settings(model_for(language), options, language)
    if named and not named.languages:
        return Settings(named, options, named.language)
    return Settings(model_for(ENGLISH), options, ENGLISH, Languages(load_witness(), model_for))


def _model_for(named: Model | None, language: str) -> Model:
    if named and (language in named.languages or not named.languages):
        return named
    return _MARKS_ONLY if named or language == OTHER else load_model("en" if language == ENGLISH else "multi")


@cache
def load_witness() -> Witness:
    return Witness(file.read(EVIDENCE).parse(EvidenceTables))
