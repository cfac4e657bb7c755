"""One message's bytes or text -> a map, or text."""

import ast
import json
import warnings
from typing import Any

import msgpack
import msgspec

from streamseg.errors import InputError
from streamseg.inputs.base import Decoder, Message
from streamseg.inputs.detect import AS_SPEECH, JSON, JSON_IN_TEXT, is_msgpack_map
from streamseg.inputs.formats.native import Text
from streamseg.limits import MAX_NESTING

ARRAY = "[]"  # the one key of the map that stands for an array
MAX_REPR_CHARS = 1 << 16  # Python's parser is slow, and Vosk's payloads are one utterance
_decode_json = msgspec.json.Decoder().decode


class Told(str):
    """A piece of a file or pipe, whose format was told from its opening."""

    kind: type[Decoder] = Text
    touches = False  # it goes on from the last piece, with nothing between them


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
    if (forced and forced.layout != "maps") or ("{" not in text and "[" not in text):
        return text
    if JSON.match(opening := text.lstrip()):
        return parse_json(opening)
    if JSON_IN_TEXT.search(text):
        raise InputError(f"JSON after plain text; send each on its own, {AS_SPEECH}")
    return text


def parse_json(text: str) -> Message:
    try:
        try:
            value = _decode_json(text)
        except msgspec.DecodeError:
            if (value := _as_python_writes(text)) is None:
                raise
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = "not UTF-8" if isinstance(error, UnicodeError) else str(error).removeprefix("JSON is malformed: ")
        raise InputError(f"malformed JSON: {cause}") from None
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_NESTING}") from None
    message: Message = value if type(value) is dict else {ARRAY: value}
    may_nest = len(text) > 2 * MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING
    return checked(message) if may_nest else message


def checked(message: Message) -> Message:
    """Refuses a map that nests too deeply."""
    level: list[Any] = [message]
    for _ in range(MAX_NESTING):
        level = [
            v for item in level for v in (item.values() if type(item) is dict else item) if type(v) in (dict, list)
        ]
        if not level:
            return message
    raise InputError(f"nested deeper than the limit of {MAX_NESTING}")


def _as_python_writes(text: str) -> Any:
    """Vosk's sample MQTT server publishes a dict's repr, and `json` writes NaN, which here becomes null."""
    try:
        if text.startswith(("{'", "[{'")) and len(text) <= MAX_REPR_CHARS:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
        else:
            value = json.loads(text) if "NaN" in text or "Infinity" in text else None
        return _decode_json(msgspec.json.encode(value))  # so that only JSON's types and valid text come out
    except SyntaxError, ValueError, TypeError, MemoryError:
        return None
