"""Where languages differ in the marks and capitals that they write."""

import re

from streamseg.writing.capitals import Spellings, with_first_capital
from streamseg.writing.spacing import Script, script_of

_WIDE_MARKS = {"ja": {",": "、", ".": "。", "?": "？"}, "zh": {",": "，", ".": "。", "?": "？"}}
_ELISION = re.compile(r"\W*(?:[dl]|qu|all|dall|dell|nell|sull)['’](?=\w)")
_KANA = re.compile("[ぁ-ヿ]")


def has_capitals(language: str) -> bool:
    return language not in _WIDE_MARKS


def own_mark(mark: str, text: str, language: str) -> str:
    """The mark as it is written after this word, whose script outranks the stream's language."""
    if language not in _WIDE_MARKS and script_of(text) is Script.CHARACTERS:
        language = "ja" if _KANA.search(text) else "zh"
    return _WIDE_MARKS.get(language, {}).get(mark, mark)


def opening_question(text: str, language: str) -> str:
    return "¿" + text if language == "es" and "¿" not in text else text


def opening_sentence(text: str, language: str) -> str:
    if language == "nl" and text.startswith("ij"):
        return "IJ" + text[2:]
    return with_first_capital(text)


def as_name(text: str, starts_sentence: bool, spellings: Spellings, language: str) -> str:
    """In French and Italian the name follows its article: "l'Europe"."""
    if language in ("fr", "it") and (article := _ELISION.match(text)):
        name = spellings.as_name(text)[article.end() :]
        return (with_first_capital(article[0]) if starts_sentence else article[0]) + with_first_capital(name)
    return opening_sentence(text, language) if language == "nl" and text.startswith("ij") else spellings.as_name(text)
