"""Plain text, cut between tokens so that no word waits for a newline."""

import re
from collections.abc import Generator, Iterator

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.framing.base import UNDECODABLE, Frame, Framer, text_decoder
from streamseg.inputs.framing.json import JsonFramer
from streamseg.inputs.payload import JSON_OPENING
from streamseg.limits import MAX_WORD_CHARS

_BAD_BYTES = re.compile(f"[{UNDECODABLE}]+")
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARS + 1},}}")
_JSON_CLOSING = re.compile(r"""\n(?![ \t"}\]])""")  # the lines of a printed object start with one of these


class TextFramer(Framer):
    def __init__(self, finds_json: bool) -> None:
        self._decoder = text_decoder()
        self._finds_json = finds_json
        self._tail = ""  # a token that may go on in the next chunk
        self._line = 1
        self._line_open = False  # something other than white space stands on the current line
        self._json: JsonFramer | None = None  # reads a message that stands in the text
        self._met_json = self._in_long_word = False
        self._sent = 0  # characters of the tail that `close_token` has sent
        self._reported_line = 0

    def read(self, data: bytes) -> Iterator[Frame]:
        text = self._tail + self._decoder.decode(data, final=not data).replace("\ufeff", "")
        if self._in_long_word:
            text = text[len(_first_token(text)) :]
            self._in_long_word = not text
        if self._sent:
            token, self._tail = _first_token(text), text
            if token == text and data and len(token) <= MAX_WORD_CHARS:
                return
            yield from self._send_token(token[: MAX_WORD_CHARS + 1])
            text, self._sent = text[len(token) :], 0
        self._tail = ""
        while text:
            if self._json:
                text = yield from self._message(self._json, text)
            elif opening := self._finds_json and "{" in text and JSON_OPENING.search(text):
                yield from self._speech(text[: opening.start()])
                yield from self._begin_message()
                text = text[opening.start() :]
            else:
                whole = self._whole_tokens(text) if data else len(text)
                yield from self._speech(text[:whole])
                text, self._tail = "", text[whole:]
        if self._json and not data:
            yield from self._json.read(b"")
        if len(self._tail) > MAX_WORD_CHARS:
            self._in_long_word, self._tail = not self._tail[-1].isspace(), ""
            yield self._too_long(self._line)

    def _whole_tokens(self, text: str) -> int:
        """Leaves out the last token, and a brace that the next characters could turn into JSON."""
        whole = len(text) - len(_last_token(text))
        if self._finds_json and (stripped := text[:whole].rstrip()).endswith("{"):
            return len(stripped) - len(_last_token(stripped))
        return whole

    def _begin_message(self) -> Iterator[Frame]:
        """JSON is never speech. It may follow a log line, or half a message as `tail` leaves it."""
        self._json, self._line_open = JsonFramer(topics=False, line=self._line), True
        if not self._met_json:
            self._met_json = True
            yield Frame(InputError("JSON after plain text; it is read as messages"), f"line {self._line}")

    def _message(self, framer: JsonFramer, text: str) -> Generator[Frame, None, str]:
        """Hands over the lines of a message, and returns the text after them."""
        before = "" if self._line_open else "\n"
        closing = _JSON_CLOSING.search(before + text)
        stop = closing.end() - len(before) if closing else len(text)
        self._pass(text[:stop])
        if stop:
            yield from framer.read(text[:stop].encode(errors="surrogateescape"))
        if stop < len(text):
            self._json = None
            yield from framer.read(b"")
        return text[stop:]

    @property
    def open_token(self) -> str:
        return self._tail if self._tail[self._sent :] and not self._json and "{" not in self._tail else ""

    def close_token(self) -> Iterator[Frame]:
        return self._send_token(self._tail)

    def _send_token(self, token: str) -> Iterator[Frame]:
        if len(token) > MAX_WORD_CHARS:
            yield self._too_long(self._line)
        elif fresh := token[self._sent :]:
            yield from self._report_bad_bytes(fresh)
            fresh = _BAD_BYTES.sub("\ufffd", fresh)
            yield Frame(Update(attach=fresh) if self._sent else Update([Word(fresh)]), f"line {self._line}")
            self._sent, self._line_open = len(token), True

    def _speech(self, text: str) -> Iterator[Frame]:
        # A blank line may straddle two chunks, so the first line end is sent again.
        place, before = f"line {self._line}", "" if self._line_open else "\n"
        speech = text
        if not text.isascii() and _BAD_BYTES.search(text):
            yield from self._report_bad_bytes(text)
            speech = _BAD_BYTES.sub("\ufffd", text)
        if len(text) > MAX_WORD_CHARS and max(map(len, text.split()), default=0) > MAX_WORD_CHARS:
            for word in _LONG_WORD.finditer(text):
                yield self._too_long(self._line + text.count("\n", 0, word.start()))
            speech = _LONG_WORD.sub("", speech)
        self._pass(text)
        yield Frame(before + speech, place)

    def _pass(self, text: str) -> None:
        self._line += text.count("\n")
        _, newline, rest = text.rpartition("\n")
        self._line_open = bool(rest.strip()) or (self._line_open and not newline)

    def _report_bad_bytes(self, text: str) -> Iterator[Frame]:
        for number, line in enumerate(text.split("\n"), self._line):
            if number > self._reported_line and _BAD_BYTES.search(line):
                self._reported_line = number
                yield Frame(InputError("bytes that are not UTF-8 were replaced by \ufffd"), f"line {number}")

    @staticmethod
    def _too_long(line: int) -> Frame:
        return Frame(InputError(f"a word is longer than the limit of {MAX_WORD_CHARS} characters"), f"line {line}")


def _first_token(text: str) -> str:
    return "" if not text or text[0].isspace() else text.split(None, 1)[0]


def _last_token(text: str) -> str:
    return "" if not text or text[-1].isspace() else text.rsplit(None, 1)[-1]
