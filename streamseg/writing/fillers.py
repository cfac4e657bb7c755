"""Leaves out "uh", "um" and their other spellings, and mends the marks and capitals around them."""

from streamseg.cache import WordCache
from streamseg.normalise import fold, normalise

_FILLERS = frozenset({"uh", "um"})
_REAL_WORDS = frozenset({"err", "ER"})  # spelt like a filler
_ENDINGS = (".", "?", "!")


def _is_filler(text: str) -> bool:
    return normalise(text) in _FILLERS and bool(fold(text)) and text.strip(",.?!") not in _REAL_WORDS


is_filler = WordCache(_is_filler).__getitem__


def without_fillers(texts: list[str]) -> dict[int, str]:
    """The words that stay, by their places in `texts`."""
    kept: dict[int, str] = {}
    needs_capital = False
    for place, text in enumerate(texts):
        if not is_filler(text):
            kept[place] = text.capitalize() if needs_capital and text.islower() else text
            needs_capital = False
            continue
        needs_capital |= text[:2].istitle() and text[0].isupper()
        if kept and text.endswith(_ENDINGS) and not text.endswith(".."):
            last = next(reversed(kept))
            if not kept[last].endswith(_ENDINGS):
                kept[last] = kept[last].rstrip(",") + text[-1]
    return kept
