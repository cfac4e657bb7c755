"""The languages that the bundled models know, and the many ways in which recognisers and users name them."""

import re
from functools import lru_cache

from streamseg.errors import OptionError

ENGLISH = "en"
OTHER = "other"  # any language that no bundled model knows
_NAMES = {
    ENGLISH: "eng english",
    "de": "deu ger german deutsch",
    "es": "spa spanish castilian español",
    "fr": "fra fre french français",
    "it": "ita italian italiano",
    "ja": "jpn jp japanese 日本語",
    "nl": "nld dut dutch flemish nederlands",
    "pl": "pol polish polski",
    "pt": "por portuguese português",
    "ru": "rus russian русский",
    "zh": "zho chi cmn yue cn chinese mandarin cantonese 中文",
}
LANGUAGES = (*_NAMES, OTHER)

_CODES = {name: code for code, names in _NAMES.items() for name in (code, *names.split())}
_NO_ANSWER = {
    "",
    "auto",
    "automatic",
    "multi",
    "multilingual",
    "mul",
    "none",
    "nospeech",
    "und",
    "unk",
    "unknown",
    "zxx",
}
_FIRST_NAME = re.compile(r"[\W\d_]*([^\W\d_]*)")


@lru_cache(maxsize=64)
def reported_language(field: str) -> str | None:
    """One of LANGUAGES for a recogniser's "de-DE", "german" or "<|de|>". None if the field names no language."""
    name = _first_name(field)
    return None if name in _NO_ANSWER else _CODES.get(name, OTHER)


def chosen_language(option: object) -> str | None:
    """The same for `--language`. A misspelt name must not pass for an unknown language, so others need a code."""
    name = _first_name(option) if isinstance(option, str) else ""
    if not (name in _CODES or name in ("auto", OTHER) or re.fullmatch("[a-z]{2,3}", name)):
        raise OptionError(f"--language must be a code such as de, pt-BR or hi, not {option!r:.40}")
    return reported_language(name)


def _first_name(text: str) -> str:
    found = _FIRST_NAME.match(text[:40])
    assert found
    return found[1].lower()
