"""Bytes or text -> a map, or plain text."""

import ast
import re
import warnings
from typing import Any

import msgpack
import msgspec

from streamseg.errors import InputError
from streamseg.inputs.base import Decoder, Message
from streamseg.inputs.formats.native import Text
from streamseg.inputs.formats.whisper_streaming import LINE
from streamseg.limits import MAX_NESTING

MAX_REPR_CHARS = 1 << 16  # Python's parser is slow, and Vosk's payloads are one utterance
JSON_ARRAY = re.compile(r"""\[\s*(?:[{\["]|\]|-?\d[\d.]*\s*,)""")
JSON_OPENING = re.compile(r"""(?<!\S)\[?\{(?:\s*["']|[^\S\n]*\n)""")
TOPIC_THEN_MAP = re.compile(r"""(\S+)[ \t]+(?=\{\s*["'}])""")  # as `mosquitto_sub -v` prints
_COLUMNS_OPENING = re.compile(r";;|\d[\d.]*+\s++\d|\S++\s++\S++\s++\d*+\.\d")
_CTM_LINE = re.compile(r"\s*\S+\s+\S+\s+\d*\.\d+\s+\d*\.\d+\s+\S+(?:\s+\S+){0,3}\s*")
_SMALL = 2 * MAX_NESTING  # bytes that cannot hold more nesting than the limit in JSON
_decode_json = msgspec.json.Decoder().decode


def is_msgpack_map(data: bytes) -> bool:
    # 0xde and 0xdf also begin Thaana and N'Ko letters, but then a continuation byte follows.
    return b"\x80" <= data[:1] <= b"\x8f" or (data[:1] in (b"\xde", b"\xdf") and data[1:2] < b"\x80")


def parse(payload: bytes | str, forced: type[Decoder] | None = None) -> Message | str:
    if not isinstance(payload, str):
        if is_msgpack_map(payload):
            try:
                return checked(msgpack.unpackb(payload))
            except ValueError as error:
                raise InputError(f"malformed msgpack: {str(error)[:80] or type(error).__name__}") from None
        try:
            payload = payload.decode()
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start} is not UTF-8") from None
    text = payload.removeprefix("\ufeff")
    if forced is Text:
        return text
    opening = text.lstrip()
    if opening.startswith("{"):
        return parse_map(opening)
    if JSON_ARRAY.match(opening):
        raise InputError("a message must be a JSON object, not an array")
    if "{" in text and JSON_OPENING.search(text):
        raise InputError("JSON after plain text; send each on its own, or read it all as speech with --format text")
    if forced is None:
        refuse_columns(opening)
    return text


def refuse_columns(text: str) -> None:
    """Raises if the text plainly is CTM or whisper_streaming lines, whose numbers are not speech."""
    if not _COLUMNS_OPENING.match(text):
        return
    lines = [line for line in text[:8192].splitlines() if line.strip()]
    rows = [line for line in (lines[:-1] if len(lines) > 2 else lines) if not line.startswith(";;")][:5]
    timed = [found for row in rows if (found := LINE.fullmatch(row)) and int(found["begin"]) <= int(found["end"])]
    if all(map(_CTM_LINE.fullmatch, rows)):
        name = "ctm"
    # One line that starts with two numbers could be speech, and so could someone counting.
    elif len(timed) == len(rows) and (
        timed[0]["emission"]
        or (timed[0]["text"] or "").startswith(" ")
        or (len(timed) > 1 and int(timed[1]["end"]) > 500)
    ):
        name = "whisper-streaming"
    else:
        return
    raise InputError(
        f"the input looks like {name} lines; read them with --format {name}, or as speech with --format text"
    )


def parse_map(text: str) -> Message:
    try:
        message: Message = _python_map(text) if text.startswith("{'") else _decode_json(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"malformed JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_NESTING}") from None
    return checked(message) if len(text) > _SMALL and text.count("[") + text.count("{") > MAX_NESTING else message


def checked(message: Any) -> Message:
    """Refuses what is not a map, or nests too deeply."""
    if not isinstance(message, dict):
        raise InputError(f"a message must be a map, not {type(message).__name__}")
    level: list[Any] = [message]
    for _ in range(MAX_NESTING):
        level = [
            v for item in level for v in (item.values() if type(item) is dict else item) if type(v) in (dict, list)
        ]
        if not level:
            return message
    raise InputError(f"nested deeper than the limit of {MAX_NESTING}")


def _python_map(text: str) -> Any:
    """Vosk's sample MQTT server publishes a dict's repr."""
    if len(text) <= MAX_REPR_CHARS:
        try:
            with warnings.catch_warnings(action="ignore"):
                # Through JSON, so that nothing but JSON's types and valid text comes out.
                return checked(_decode_json(msgspec.json.encode(ast.literal_eval(text))))
        except (SyntaxError, ValueError, TypeError, MemoryError):
            pass
    raise InputError("malformed JSON: keys need double quotes")
