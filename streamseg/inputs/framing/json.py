"""JSON: one value per line, printed over several lines, run together, or each after its MQTT topic."""

import re
from collections.abc import Generator

from streamseg.errors import InputError
from streamseg.inputs.framing.cursor import Cursor, Frame, Frames
from streamseg.inputs.payload import parse_json
from streamseg.limits import MAX_DOCUMENT_BYTES, MAX_WORD_CHARS

_SPACE = re.compile(r"[\s\ufeff]*")
_TOPIC = re.compile(r"([^\n{]+?)[ \t]+(?=\{)")
_SKIP = re.compile(r"""(?:[^][{}"'\n]++|"(?:[^"\\\n]++|\\.)*+"|\n(?=[\s"}\]]))*+""")
_AFTER_A_CUT = re.compile(r"\{.*\[\n(\{.*)\s*")  # a message cut just after a bracket takes the next for its list
_STRING_END = {quote: re.compile(rf"(?:[^{quote}\\\n]++|\\.)*+") for quote in "\"'"}


def json_frames(cursor: Cursor, topics: bool) -> Frames:
    tried_line = 0
    while True:
        cursor.take(_end(_SPACE, cursor.text, cursor.at))
        text, place, line_end = cursor.text, cursor.place, cursor.text.find("\n", cursor.at)
        topic = _TOPIC.match(text, cursor.at) if topics else None
        if topic or text.startswith(("{", "["), cursor.at):
            cursor.at, name = (topic.end(), topic[1]) if topic else (cursor.at, "")
            frame = None
            if line_end > 0 and cursor.line > tried_line:  # the quick way
                tried_line, frame = cursor.line, _frame(text[cursor.at : line_end], place, name)
            if frame and not isinstance(frame.content, InputError):
                cursor.at = line_end
                yield frame
            else:
                yield from one_value(cursor, name)
        elif line_end < 0 and not cursor.ended and len(text) - cursor.at < MAX_WORD_CHARS:
            yield None
        elif cursor.at == len(text):
            return
        elif ((yield from cursor.until("\n", MAX_WORD_CHARS)) or "").strip() != "Done!":  # sherpa-onnx signs off
            yield Frame(InputError("expected a JSON object"), place)


def one_value(cursor: Cursor, topic: str = "") -> Frames:
    place, text = cursor.place, (yield from _follow(cursor))
    if text is None:
        yield Frame(InputError(f"a message is longer than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"), place)
        return
    yield (frame := _frame(text, place, topic))
    if isinstance(frame.content, InputError) and (swallowed := _AFTER_A_CUT.fullmatch(text)):
        yield _frame(swallowed[1], f"after {place}", topic)


def _follow(cursor: Cursor) -> Generator[None, None, str | None]:
    """Takes a value by following its brackets. None if it is past the limit.

    One that is cut short ends where an unindented line starts, so that it takes no other with it. Some
    printers do not indent, though, and show it by a line that ends in a bracket.
    """
    parts: list[str] = []
    size, depth, quote, unindented = 0, 0, "", False
    head, tail = "", ""  # the first and the latest characters
    while True:
        text, at, done = cursor.text, cursor.at, False
        head = (head + text[at : at + 2])[:2]
        while not done:
            at = _end(_STRING_END[quote] if quote else _SKIP, text, at)
            sign = text[at : at + 1]
            if not sign or (at + 1 == len(text) and sign == ("\\" if quote else "\n")):
                break  # the next character decides
            if quote:
                quote, done = "", sign != quote
            elif sign == "\n":
                last = (tail + text[max(cursor.at, at - 80) : at]).rstrip()[-1:]
                unindented |= last == "[" or head == "{\n" or head[0] == "["
                done = not (unindented and last in "[,:")
            elif sign in "\"'":
                quote = sign
            else:
                depth += 1 if sign in "{[" else -1
                done = not depth
            at += not (done and sign == "\n")
        size += len(part := cursor.take(at))
        parts += [part] if part and size <= MAX_DOCUMENT_BYTES else []
        tail = (tail + part[-80:])[-80:]
        if done or cursor.ended:
            return "".join(parts) if size <= MAX_DOCUMENT_BYTES else None
        yield None


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _frame(text: str, place: str, topic: str) -> Frame:
    try:
        return Frame(parse_json(text), place, topic)
    except InputError as error:
        return Frame(error, place)
