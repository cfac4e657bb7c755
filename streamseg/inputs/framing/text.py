"""Text: speech cut between tokens, so that no word waits for a newline, and formats that are read in lines or whole."""

import re
from collections.abc import Generator

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Decoder
from streamseg.inputs.detect import JSON_IN_TEXT
from streamseg.inputs.framing.cursor import Cursor, Frame, Frames
from streamseg.inputs.framing.json import one_value
from streamseg.inputs.payload import Told
from streamseg.limits import MAX_DOCUMENT_BYTES, MAX_PAYLOAD_BYTES, MAX_WORD_CHARS

_BAD_BYTES = re.compile("[\udc80-\udcff]+")
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARS + 1},}}")
_TOO_LONG = f"a word is longer than the limit of {MAX_WORD_CHARS} characters"


def whole_frames(cursor: Cursor, kind: type[Decoder]) -> Frames:
    end, limit = ("\n", MAX_PAYLOAD_BYTES) if kind.layout == "lines" else (None, MAX_DOCUMENT_BYTES)
    while cursor.at < len(cursor.text) or not cursor.ended:
        line, place = cursor.line, cursor.place if end else ""
        if (text := (yield from cursor.until(end, limit))) is None:
            yield Frame(InputError(f"longer than the limit of {limit >> 20} MiB"), place)
        else:
            told = Told((yield from _repaired(text, line)))
            told.kind = kind
            yield Frame(told, place)


def speech_frames(cursor: Cursor, finds_json: bool) -> Frames:
    before = "\n"  # a blank line may straddle two chunks, so its first line end is sent again
    sent = 0  # how much of the first token went out when the input fell silent, or was too long to go
    met_json = False
    while True:
        rest, line, place = cursor.text[cursor.at :], cursor.line, cursor.place
        opening = JSON_IN_TEXT.search(rest) if finds_json and "{" in rest else None
        whole = opening.start() if opening else len(rest) if cursor.ended else _whole_tokens(rest, finds_json)
        if not opening and (len(rest) - whole > MAX_WORD_CHARS or (cursor.silent and "{" not in rest[whole:])):
            whole = len(rest)
        if text := (yield from _repaired(cursor.take(cursor.at + whole), line)):
            last = len(_last_token(text))
            if sent and not text[0].isspace():  # the rest of a word
                piece = text.split(None, 1)[0]
                if sent + len(piece) <= MAX_WORD_CHARS:
                    yield Frame(Update(attach=piece), place)
                elif sent <= MAX_WORD_CHARS:
                    yield Frame(InputError(_TOO_LONG), place)
                text = text[len(piece) :]
            sent = last if text else sent + last
            text = yield from _without_long_words(text, line)
            yield Frame(Told(text := before + text), place)
            before = "\n" if "\n" in text[len(text.rstrip()) :] else ""
        if opening:  # JSON is never speech. It may follow a log line, or half a message as `tail` leaves it.
            if not met_json:
                yield Frame(InputError("JSON after plain text; it is read as messages"), cursor.place)
            before, sent, met_json, cursor.open_token = "", 0, True, ""
            yield from one_value(cursor)
        elif cursor.ended:
            return
        else:
            cursor.open_token = "" if "{" in rest[whole:] else rest[whole:]
            yield None


def _whole_tokens(text: str, finds_json: bool) -> int:
    """Leaves out the last token, and a brace that the next characters could turn into JSON."""
    whole = len(text) - len(_last_token(text))
    if finds_json and (stripped := text[:whole].rstrip()).endswith("{"):
        return len(stripped) - len(_last_token(stripped))
    return whole


def _last_token(text: str) -> str:
    return "" if not text or text[-1].isspace() else text.rsplit(None, 1)[-1]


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
    for word in _LONG_WORD.finditer(text):
        line = first_line + text.count("\n", 0, word.start())
        yield Frame(InputError(_TOO_LONG), f"line {line}")
    return _LONG_WORD.sub("", text)
