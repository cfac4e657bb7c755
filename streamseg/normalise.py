"""The one spelling of a word that training, inference and alignment all see."""

import re
import unicodedata

_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'") | dict.fromkeys("‐‑", "-"))
_CORE = re.compile(r"[^\W_](?:.*[^\W_])?", re.DOTALL)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_SPELLINGS = {
    "uh": r"u+h+|er+|e+h+|hesitation_marker",
    "um": r"u+h*m+|erm+",
    "hm": r"h+m+|mm+",
    "uh-huh": r"uh-?huh|m+-?h+m+|um-?hum|uh-?hum|mm-?hum",
    "huh-uh": r"huh-?uh|uh-?uh|nuh-?uh|mm-mm",
    "okay": r"ok|kay|okey|mkay",
    "oh": r"oh+",
    "ah": r"a+h+",
    "yep": r"yup",
    "cause": r"cuz|cos|coz",
    "mr": r"mister",
}
_VARIANT = re.compile("|".join(f"({pattern})" for pattern in _SPELLINGS.values()))
_STANDARD = list(_SPELLINGS)
# No word in any of the many-language model's languages, as "er" and "um" are.
_ANY_FILLER = re.compile(r"u+h+m*|[eä]+h+m*|euh+|heu|öh+m*|eee+|yy+|э+м*|э(?:-э)+|呃")


def fold(text: str) -> str:
    """The word without letter case or the punctuation around it. Empty if it is all punctuation."""
    # upper() first, so that a word and its capitals fold alike even for the Turkish dotless i.
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES).upper().casefold())
    core = _CORE.search(text)
    return core[0].replace(".", "") if core else ""


def normalise(text: str) -> str:
    """The model's key for a word: folded, with one spelling for each filler and each kind of number."""
    key = fold(text)
    if not key or (key == "hesitation" and text[0] in "%[<"):
        return "uh"  # a lone mark says as little as a filler does
    if variant := _VARIANT.fullmatch(key):
        return _STANDARD[(variant.lastindex or 1) - 1]
    return _with_numbers_alike(key)


def normalise_any_language(text: str) -> str:
    """The same without the English spellings."""
    key = fold(text).replace("ё", "е")  # most Russian writers leave out the dots
    return "uh" if not key or _ANY_FILLER.fullmatch(key) else _with_numbers_alike(key)


def _with_numbers_alike(key: str) -> str:
    return "0000" if _YEAR.fullmatch(key) else _NUMBER.sub("0", key)
