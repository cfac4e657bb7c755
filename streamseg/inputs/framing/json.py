"""JSON objects: one per line, printed over several lines, run together, or each after its MQTT topic."""

import re
from collections.abc import Iterator

from streamseg.errors import InputError
from streamseg.inputs.framing.base import Frame, Framer, text_decoder
from streamseg.inputs.payload import parse_map
from streamseg.limits import MAX_DOCUMENT_BYTES, MAX_WORD_CHARS

_CONTENT = re.compile(r"[^\s\ufeff]")
_TOPIC = re.compile(r"([^\n{]+?)[ \t]+(?=\{)")
_STRUCTURE = re.compile(r"""[{}"']|\n(?![\s"}\]])""")
_STRING_END = {quote: re.compile(rf"(?:[^{quote}\\\n]++|\\.)*+") for quote in "\"'"}
_LINE_END = re.compile("\n")
_NEXT_MESSAGE = re.compile(r"\n(?=[^\s\"}\]])")


class JsonFramer(Framer):
    """Tries each line as a message, and follows braces only where that fails.

    A message that is cut short ends where an unindented line starts, so it takes no other with it.
    """

    def __init__(self, topics: bool, line: int = 1) -> None:
        self._decoder = text_decoder()
        self._topics = topics
        self._text, self._at, self._line = "", 0, line
        self._topic = ""
        self._parts: list[str] = []  # of the message being followed
        self._size = self._depth = self._first_line = self._tried_line = 0
        self._quote = ""
        self._skip_to: re.Pattern[str] | None = None

    def read(self, data: bytes) -> Iterator[Frame]:
        self._text, self._at = self._text[self._at :] + self._decoder.decode(data, final=not data), 0
        while self._at < len(self._text):
            before = self._at, self._first_line, self._skip_to
            if self._skip_to:
                self._skip(self._skip_to)
            elif frame := self._follow() if self._first_line else self._begin(ended=not data):
                yield frame
            if before == (self._at, self._first_line, self._skip_to):
                break
        if not data and self._first_line:
            yield self._finish()

    def _advance(self, stop: int) -> str:
        passed = self._text[self._at : stop]
        self._at, self._line = stop, self._line + passed.count("\n")
        return passed

    def _skip(self, pattern: re.Pattern[str]) -> None:
        found = pattern.search(self._text, self._at)
        self._advance(found.end() if found else len(self._text) - self._text.endswith("\n"))
        if found:
            self._skip_to = None

    def _begin(self, ended: bool) -> Frame | None:
        text = self._text
        content = _CONTENT.search(text, self._at)
        self._advance(content.start() if content else len(text))
        if not content:
            return None
        place, line_end, self._topic = f"line {self._line}", text.find("\n", self._at), ""
        if self._topics and (topic := _TOPIC.match(text, self._at)):
            self._topic, self._at = topic[1], topic.end()
        elif text[self._at] != "{":
            if line_end < 0 and not ended and len(text) - self._at < MAX_WORD_CHARS:
                return None
            line = self._advance(len(text) if line_end < 0 else line_end)
            self._skip_to = _LINE_END
            # sherpa-onnx signs off in plain text.
            return None if line.strip() == "Done!" else Frame(InputError("expected a JSON object"), place)
        if line_end > 0 and self._line > self._tried_line:
            self._tried_line = self._line
            try:
                message = parse_map(text[self._at : line_end])
            except InputError:
                pass
            else:
                self._at = line_end
                return Frame(message, place, self._topic)
        self._first_line = self._line
        return None

    def _follow(self) -> Frame | None:
        stop, finished = self._scan()
        self._size += stop - self._at
        self._parts.append(self._advance(stop))
        if self._size > MAX_DOCUMENT_BYTES:
            self._skip_to = _NEXT_MESSAGE
            return self._finish(InputError(f"a message is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"))
        return self._finish() if finished else None

    def _scan(self) -> tuple[int, bool]:
        """How far the message is known to go, and whether it ends there."""
        text, at = self._text, self._at
        while True:
            if self._quote:
                at = _STRING_END[self._quote].match(text, at).end()  # type: ignore[union-attr]
                if text[at : at + 2] in ("", "\\"):
                    return at, False
                if text[at] != self._quote:
                    return at + (text[at] == "\\"), True
                self._quote, at = "", at + 1
            found = _STRUCTURE.search(text, at)
            if not found:
                return len(text), False
            sign, at = found[0], found.end()
            if sign == "\n":
                if at == len(text):
                    return at - 1, False
                if not self._is_unindented_print(text, found.start()):
                    return at, True
            elif sign in "{}":
                self._depth += 1 if sign == "{" else -1
                if not self._depth:
                    return at, True
            else:
                self._quote = sign

    def _is_unindented_print(self, text: str, newline: int) -> bool:
        """Whether the next line is a value that the message is waiting for, as `indent=0` prints them."""
        recent = "".join(self._parts[-2:])[-2:] + text[max(self._at, newline - 2) : newline]
        opening = "".join(self._parts[:3])[:3] + text[self._at : self._at + 3]
        return recent.endswith((",", "[")) and opening.startswith('{\n"')

    def _finish(self, error: InputError | None = None) -> Frame:
        text, place = "".join(self._parts), f"line {self._first_line}"
        self._parts, self._size, self._depth, self._quote, self._first_line = [], 0, 0, "", 0
        try:
            return Frame(error or parse_map(text), place, self._topic)
        except InputError as malformed:
            return Frame(malformed, place)
