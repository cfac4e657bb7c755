"""Text: speech cut between tokens, so that no word waits for a newline, and formats that are read in lines or whole."""

import re
from collections.abc import Generator

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.fragments import last_blank, unfinished
from streamseg.inputs.base import Decoder
from streamseg.inputs.detect import JSON_IN_TEXT
from streamseg.inputs.framing.cursor import Cursor, Frame, Frames
from streamseg.inputs.framing.json import one_value
from streamseg.inputs.payload import Told
from streamseg.inputs.words import WORD_TOO_LONG
from streamseg.limits import MAX_DOCUMENT_BYTES, MAX_PAYLOAD_BYTES, MAX_WORD_CHARS
from streamseg.writing.spacing import rest_of_word, split_run, split_words

_BAD_BYTES = re.compile("[\udc80-\udcff]+")


def whole_frames(cursor: Cursor, kind: type[Decoder]) -> Frames:
    end, limit = ("\n", MAX_PAYLOAD_BYTES) if kind.layout == "lines" else (None, MAX_DOCUMENT_BYTES)
    while cursor.at < len(cursor.text) or not cursor.ended:
        line, place = cursor.line, cursor.place if end else ""
        if (text := (yield from cursor.until(end, limit))) is None:
            yield Frame(InputError(f"longer than the limit of {limit >> 20} MiB"), place)
        else:
            text, problems = kind.mended((yield from _repaired(text, line)))
            yield from (Frame(problem, f"line {line + number - 1}") for number, problem in problems)
            told = Told(text)
            told.kind = kind
            yield Frame(told, place)


def speech_frames(cursor: Cursor, finds_json: bool) -> Frames:
    blank = "\n"  # the white space before the next word is sent again, since a blank line may straddle two chunks
    word = ""  # the last one, if no white space has followed it; a silence may have come before its end
    met_json = False
    while True:
        rest, line, place = cursor.text[cursor.at :], cursor.line, cursor.place
        opening = JSON_IN_TEXT.search(rest) if finds_json and "{" in rest else None
        whole = (
            opening.start() if opening else len(rest) if cursor.ended else _whole_words(rest, bool(word), finds_json)
        )
        if not opening and (len(rest) - whole > MAX_WORD_CHARS or (cursor.silent and "{" not in rest[whole:])):
            whole = len(rest)
        if text := (yield from _repaired(cursor.take(cursor.at + whole), line)):
            if rest_of_last := rest_of_word(word, text) if word else "":
                if len(word + rest_of_last) <= MAX_WORD_CHARS:
                    yield Frame(Update(attach=rest_of_last), place)
                elif len(word) <= MAX_WORD_CHARS:
                    yield Frame(InputError(WORD_TOO_LONG), place)
                text = text[len(rest_of_last) :]
            told = Told(blank + (yield from _without_long_words(text, line)))
            told.touches = bool(word)
            yield Frame(told, place)
            blank = last_blank(told)
            word = (_last_word(text) if text else word + rest_of_last)[: MAX_WORD_CHARS + 1]
        if opening:  # JSON is never speech. It may follow a log line, or half a message as `tail` leaves it.
            if not met_json:
                yield Frame(InputError("JSON after plain text; it is read as messages"), cursor.place)
            blank, word, met_json, cursor.open_token = "", "", True, ""
            yield from one_value(cursor)
        elif cursor.ended:
            return
        else:
            cursor.open_token = "" if "{" in rest[whole:] else rest[whole:]
            yield None


def _whole_words(text: str, touches: bool, finds_json: bool) -> int:
    """Leaves out what is unfinished, and a brace that the next characters could turn into JSON."""
    whole = len(text) - len(unfinished(text, touches))
    if finds_json and (stripped := text[:whole].rstrip()).endswith("{"):
        return len(stripped) - len(_last_word(stripped))
    return whole


def _last_word(text: str) -> str:
    return "" if text[-1].isspace() else split_run(text.rsplit(None, 1)[-1])[-1]


def _repaired(text: str, first_line: int) -> Generator[Frame, None, str]:
    if text.isascii():
        return text
    for number, line in enumerate(text.split("\n") if _BAD_BYTES.search(text) else (), first_line):
        if _BAD_BYTES.search(line):
            yield Frame(InputError("bytes that are not UTF-8 were replaced by \ufffd"), f"line {number}")
    return _BAD_BYTES.sub("\ufffd", text).replace("\ufeff", "")


def _without_long_words(text: str, first_line: int) -> Generator[Frame, None, str]:
    if len(text) <= MAX_WORD_CHARS or max(map(len, text.split()), default=0) <= MAX_WORD_CHARS:
        return text
    for word in split_words(text):
        if len(word) > MAX_WORD_CHARS:
            before, _, after = text.partition(word)
            line, text = first_line + before.count("\n"), before + after
            yield Frame(InputError(WORD_TOO_LONG), f"line {line}")
    return text
