"""Plain text, cut between tokens so that no word waits for a newline."""

import re
from collections.abc import Iterator

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.limits import MAX_WORD_CHARS
from streamseg.live.framing.base import UNDECODABLE, Frame, Framer, text_decoder

_BAD_BYTES = re.compile(f"[{UNDECODABLE}]+")
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARS + 1},}}")
_JSON_OPENING = re.compile(r"""(?<!\S)\[?\{(?:\s*["']|[^\S\n]*\n)""")
_JSON_CLOSING = re.compile(r"""\n(?![ \t"}\]])""")  # the lines of a printed object start with one of these


class TextFramer(Framer):
    def __init__(self, refuse_json: bool) -> None:
        self._decoder = text_decoder()
        self._refuse_json = refuse_json
        self._tail = ""  # a token that may go on in the next chunk
        self._line = 1
        self._line_open = False  # something other than white space stands on the current line
        self._in_json = self._in_long_word = False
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
        # Held back too: what the next characters could turn into the start of a JSON object.
        whole = len(text) if not data else len(text) - len(_last_token(text))
        if data and self._refuse_json and (stripped := text[:whole].rstrip(" \t")).endswith("{"):
            whole = len(stripped) - len(_last_token(stripped))
        self._tail = text[whole:]
        yield from self._frames(text[:whole])
        if len(self._tail) > MAX_WORD_CHARS:
            self._in_long_word, self._tail = not self._tail[-1].isspace(), ""
            if not self._in_json:
                yield self._too_long(self._line)

    @property
    def open_token(self) -> str:
        return self._tail if self._tail[self._sent :] and not self._in_json and "{" not in self._tail else ""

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

    def _frames(self, text: str) -> Iterator[Frame]:
        while text:
            if self._in_json:
                closing = _JSON_CLOSING.search(("" if self._line_open else "\n") + text)
                stop = len(text) if not closing else closing.end() - (not self._line_open)
                self._in_json = stop == len(text)
                self._pass(text[:stop])
            else:
                opening = _JSON_OPENING.search(text) if self._refuse_json and "{" in text else None
                stop = opening.start() if opening else len(text)
                yield from self._speech(text[:stop])
                if opening:
                    self._in_json = self._line_open = True
                    yield Frame(
                        InputError("JSON in the middle of text is not speech, and was left out"), f"line {self._line}"
                    )
            text = text[stop:]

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
