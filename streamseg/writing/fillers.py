"""Leaves out "uh", "um" and their other spellings, and mends the marks and capitals around them."""

from functools import partial

from streamseg.cache import WordCache
from streamseg.languages.codes import ENGLISH, LANGUAGES, OTHER
from streamseg.normalise import fold, normalise, normalise_any_language

_REAL_WORDS = {ENGLISH: ("err", "ER"), "de": ("eh", "Heu", "heu")}  # spelt like a filler
_ENDINGS = (".", "?", "!")


def _is_filler(language: str, text: str) -> bool:
    """One language's fillers are another's words, as "er" and "um" are in German."""
    if language == OTHER or not fold(text) or text.strip(",.?!") in _REAL_WORDS.get(language, ()):
        return False
    return normalise(text) in ("uh", "um") if language == ENGLISH else normalise_any_language(text) == "uh"


_FILLERS = {language: WordCache(partial(_is_filler, language)) for language in LANGUAGES}


def is_filler(text: str, language: str = ENGLISH) -> bool:
    return _FILLERS[language][text]


def without_fillers(texts: list[str], language: str) -> dict[int, str]:
    """The words that stay, by their places in `texts`."""
    kept: dict[int, str] = {}
    needs_capital = False
    for place, text in enumerate(texts):
        if not is_filler(text, language):
            kept[place] = text.capitalize() if needs_capital and text.islower() else text
            needs_capital = False
            continue
        needs_capital |= text[:2].istitle() and text[0].isupper()
        if kept and text.endswith(_ENDINGS) and not text.endswith(".."):
            last = next(reversed(kept))
            if not kept[last].endswith(_ENDINGS):
                kept[last] = kept[last].rstrip(",") + text[-1]
    return kept
