"""What can be told of a map whatever its format: an error, a partial, its words under a given key, its `meta`."""

import re
from typing import Any

import msgspec

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Message
from streamseg.limits import MAX_META_BYTES, MAX_NESTING

_WORD_KEY = re.compile(
    r"(?i).*(?:(?<!con)text|transcript(?:ion)?s?|words?|utterance|sentence|content|delta|partial|display|utf8)"
)
_KIND_KEYS = ("type", "event", "status", "state", "kind", "message_type", "result_type", "message")
_PARTIAL_KIND = re.compile(
    r"(?i)partial|interim|intermediate|hypothes|recognizing|delta|realtime|temporary|progress|^open$|^correction$"
)
_FINAL_FLAG = re.compile(r"(?i)(?:is_?)?(?:final(?:ized)?|completed?|stable|done)")
_PARTIAL_FLAG = re.compile(r"(?i)(?:is_?)?(?:partial|interim)")
_FAILED = frozenset({"error", "Error", "ERROR", "failed", "Failed", "FAILED", "FatalError", "ConfigureFailure"})
_ERROR_KEYS = frozenset({"error", "errors", "err_msg", "Message", "FailureReason"})
_CAUSE_KEYS = (
    "err_msg",
    "error",
    "errors",
    "description",
    "reason",
    "FailureReason",
    "Message",
    "message",
    "data",
    "text",
    "code",
)
TELLING_KEYS = _ERROR_KEYS | set(_KIND_KEYS)  # their values say what a message is
_NATIVE_KEYS = ("end_of_turn", "speaker", "start", "end", "duration", "language")


def carries_words(value: Any, under_word_key: bool = False, depth: int = 0) -> bool:
    if isinstance(value, str):
        return under_word_key and any(map(str.isalnum, value))
    if depth > MAX_NESTING:
        return False
    if isinstance(value, dict):
        return any(
            carries_words(item, bool(_WORD_KEY.fullmatch(str(key)[-32:])), depth + 1) for key, item in value.items()
        )
    return isinstance(value, list) and any(carries_words(item, under_word_key, depth + 1) for item in value)


def unless_missed(updates: list[Update], message: Message) -> list[Update]:
    """For formats that leave out what is empty, where words under other keys would pass for silence."""
    if not any(update.words for update in updates) and carries_words(message):
        raise InputError("the message has words, but not where its format keeps them; name their key with --text-key")
    return updates


def is_partial(message: Message) -> bool:
    return any(
        (value is False and _FINAL_FLAG.fullmatch(str(key)))
        or (value is True and _PARTIAL_FLAG.fullmatch(str(key)))
        or (key in _KIND_KEYS and isinstance(value, str) and _PARTIAL_KIND.search(value[:64]))
        for key, value in message.items()
    )


def provider_error(message: Message) -> str:
    """The text of the error that the message reports, if that is what it is."""
    for key in ("type", "status", "message"):
        if isinstance(kind := message.get(key), str) and kind in _FAILED and "data_length" not in message:
            return _cause({name: value for name, value in message.items() if name != key}) or kind
    if not _ERROR_KEYS.isdisjoint(message) and "type" not in message and not carries_words(message):
        return _cause({key: value for key, value in message.items() if key in _ERROR_KEYS})
    if len(message) == 1 and str(name := next(iter(message))).endswith("Exception"):  # AWS
        return _cause(message[name]) or name[:64]
    return ""


def _cause(value: Any, depth: int = 0) -> str:
    if isinstance(value, dict | list) and depth < 4:
        parts = value if isinstance(value, list) else map(value.get, _CAUSE_KEYS)
        return next(filter(None, (_cause(part, depth + 1) for part in parts)), "")
    return " ".join(value[:300].split()) if isinstance(value, str) else ""


def by_text_key(message: Message, path: str) -> Message | None:
    """The native message for one whose words are under a key, or a dotted path. None if it has no such key."""
    value: Any = message
    partial = False
    for key in [path] if path in message else path.split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value, partial = value[key], partial or is_partial(value)
        else:
            return None
    if not isinstance(value, str | list | None):
        raise InputError(f"--text-key {path} must lead to text or a list of words, not {type(value).__name__}")
    native = {key: message[key] for key in _NATIVE_KEYS if key in message}
    return native | {"words" if isinstance(value, list) else "text": value, "final": not partial}


def checked_meta(meta: Any) -> dict[str, Any] | None:
    """A copy that every output can write."""
    if meta is None:
        return None
    try:
        encoded = msgspec.json.encode(meta)
        if len(encoded) > MAX_META_BYTES:
            raise InputError(f"`meta` is longer than the limit of {MAX_META_BYTES} bytes")
        copy = msgspec.json.decode(encoded, type=dict[str, Any])
        if copy == meta and msgspec.msgpack.encode(copy):  # which has no integers past 64 bits
            return copy
    except TypeError, OverflowError, RecursionError, UnicodeError, msgspec.MsgspecError:
        pass
    raise InputError("`meta` must be a map of JSON's values: text, finite numbers, true, false, null, lists and maps")
