"""The one place that tells formats apart, for the pipe, MQTT and Python alike."""

import re

from streamseg.errors import InputError
from streamseg.inputs.base import Decoder, Message
from streamseg.inputs.formats import decoders
from streamseg.inputs.formats.native import KEYS, LOOKS_PARTIAL, Native, Text
from streamseg.inputs.formats.subtitles import Subtitles
from streamseg.inputs.formats.transcript import Transcript, is_transcript
from streamseg.inputs.formats.whisper_streaming import LINE
from streamseg.inputs.timings import HEADER, TIMING
from streamseg.inputs.unknown import TELLING_KEYS, carries_words, is_partial, provider_error
from streamseg.writing.spacing import has_unspaced

SAMPLE_CHARS = 1 << 14
AS_SPEECH = "or read it as speech with --format text"

# A brace opens JSON, unless it is a tag such as {laughs}. A bracket does so only before a value.
JSON = re.compile(r"""\{(?![^\S\n]*+[^{}"':\n]++\})|\[\s*(?:[{\["]|-?\d[\d.]*\s*,|\]\s*\Z)""")
JSON_IN_TEXT = re.compile(r"""(?<![^\s}\]])\[?\{(?:\s*["']|[^\S\n]*\n)""")
TOPIC_THEN_MAP = re.compile(r"""(\S+)[ \t]+(?=\{\s*["'}])""")  # as `mosquitto_sub -v` prints
# Openings that the next characters could turn into something other than plain speech.
_UNDECIDED = re.compile(
    r"""  \S* | \S+[ \t]+ (?: [\[(\d]\S* | \{\s* )?                     # a topic, or a name before its stamp
        | \{[^}"\n]{0,60} | \[\S*\s+ | [-\d\s\[\]():;.,>s]*             # JSON, a tag, or times
        | (?:[^\sa-z]\S*[ \t]+){1,4} \S*                                # a name
        | (?:\d+\s+)? [\[\d][^\n]{0,12}: (?:[^\n]*\n\s*+){0,8} [^\n]*   # the first lines after a stamp
        | [^\n:]{1,40}: (?:[^\n]{0,2000}\n\s*+){0,3} [^\n]{0,2000}      # and after a label
    """,
    re.VERBOSE,
)
_UNSPACED_SPEECH = re.compile(r"[^\n:：/{\[]{0,39}[。！？，、]|[^\n:/{\[]{40}")  # no name or topic is so
_NOT_IN_PLAIN_SPEECH = re.compile(r"[\d:：;|\t<\[({\x1b]|,\S")
_COLUMN = r"""(?:^|[,;|\t])[ ]?"?(?:{})"?(?=[,;|\t]|\r?$)"""
_TABLE = "".join(
    rf"(?=[^\n]{{0,200}}?{_COLUMN.format(names)})"
    for names in ("text|token|word|transcript|content", r"(?:start|begin)(?:[ _]?time)?|ts|time(?:stamp)?|speaker")
)
_UNREADABLE = {
    "a table": rf"(?im:{_TABLE})",
    "a table of times": r"(?m:[^\n]{1,500}[,;\t]\d+\.\d+[,;\t]\d+\.\d+\r?$|\d+\.\d+[,;\t]\d+\.\d+[,;\t]\D)",
    "XML or HTML": r"(?i:<(?:\?xml|!doctype|html|tt|transcript|timedtext|sami)[\s>])",
    "SubStation subtitles": r"\[Script Info\]",
    "a formatted document": r"\{\\rtf|%PDF-|File type = \"ooText",
    "whisper.cpp's stream tool, which repeats itself": r"\[Start speaking\]|\x1b\[2K|### Transcription \d",
}
_ANY_UNREADABLE = re.compile("|".join(f"({pattern})" for pattern in _UNREADABLE.values()))
_COLUMNS_OPENING = re.compile(r";;|\d[\d.]*+\s++\d|\S++\s++\S++\s++\d*+\.\d")
_CTM_LINE = re.compile(r"\s*\S+\s+(?P<channel>\S+)\s+\d*\.\d+\s+\d*\.\d+\s+\S+(?:\s+\S+){0,3}\s*")
_CONTROL_KEYS = frozenset({"end_of_turn", "stream", "seq"})
_FOREIGN_FLAGS = frozenset({"is_final", "isFinal", "is_partial", "isPartial", "interim", "message_type"})
# The keys and types of native messages with fields of their own. Asking every format would take five times as long.
_native_shapes: set[tuple[object, ...]] = set()


def is_msgpack_map(data: bytes) -> bool:
    # 0xde and 0xdf also begin Thaana and N'Ko letters, but then a continuation byte follows.
    return b"\x80" <= data[:1] <= b"\x8f" or (data[:1] in (b"\xde", b"\xdf") and data[1:2] < b"\x80")


def is_undecided(opening: str) -> bool:
    """Whether a pipe should wait for more before it takes its input for plain speech."""
    if len(opening) >= SAMPLE_CHARS or not _UNDECIDED.fullmatch(opening):
        return False
    if has_unspaced(opening) and _UNSPACED_SPEECH.match(opening):
        return False
    return bool(JSON.match(opening)) or text_format(opening[: opening.rfind("\n") + 1]) is Text


def text_format(text: str) -> type[Decoder]:
    """The format of text that is not JSON. Raises for one whose numbers or markup would be taken for speech."""
    text = text.lstrip()[:SAMPLE_CHARS]
    if not _NOT_IN_PLAIN_SPEECH.search(text) and text[:6].lower() not in ("webvtt", "detect"):  # the quick way
        return Text
    if found := _ANY_UNREADABLE.match(text):
        name = list(_UNREADABLE)[(found.lastindex or 1) - 1]
        raise InputError(f"the input looks like {name}; save it as text, SRT, WebVTT or JSON, {AS_SPEECH}")
    if HEADER.match(text) or ("->" in text and TIMING.search(text)):
        return Subtitles
    if _COLUMNS_OPENING.match(text) and (name := _columns(text)):
        raise InputError(f"the input looks like {name} lines; read it with --format {name}, {AS_SPEECH}")
    may_have_labels = ":" in text or "：" in text or text.startswith(("[", "(", "Detect"))
    return Transcript if may_have_labels and is_transcript(text) else Text


def _columns(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    rows = [line for line in (lines[:-1] if len(lines) > 2 else lines) if not line.startswith(";;")][:5]
    ctm = [found["channel"] for row in rows if (found := _CTM_LINE.fullmatch(row))]
    # One line could be speech, and so could someone counting.
    if len(ctm) == len(rows) and (len(rows) != 1 or not ctm[0].islower()):
        return "ctm"
    timed = [found for row in rows if (found := LINE.fullmatch(row)) and int(found["begin"]) <= int(found["end"])]
    plain = timed and (
        timed[0]["emission"] or (timed[0]["text"] or "").startswith(" ") or any(int(t["end"]) > 500 for t in timed[1:2])
    )
    return "whisper-streaming" if plain and len(timed) == len(rows) else ""


def message_format(message: Message, decoder: Decoder, forced: type[Decoder] | None) -> type[Decoder] | None:
    """The format of a map on a stream that has so far had `decoder`. None for housekeeping."""
    current = forced or type(decoder)
    if isinstance(decoder, current) and decoder.accepts(message):
        return current
    if (KEYS if forced in (None, Native) else _CONTROL_KEYS).issuperset(message):
        return Native
    shape = (*message, *map(type, message.values())) if current is Native else ()
    if shape in _native_shapes:
        return Native
    if error := provider_error(message):
        raise InputError(f"the recogniser reports an error: {error}")
    if current.claims(message):
        return current
    claimants = [] if forced else [kind for kind in decoders().values() if kind.claims(message)]
    if len(claimants) > 1:
        raise InputError(f"the message could be {' or '.join(k.name for k in claimants)}; say which with --format")
    if claimants:
        return claimants[0]
    has_words = carries_words(message)
    if (
        not has_words
        and "end_of_turn" not in message
        and (message.get("type") == "Warning" or any(key in message for key in current.envelope))
    ):
        return None
    if forced not in (None, Native):
        raise InputError(f"not a message of --format {current.name}")
    if message.get("text") or message.get("words") or not (has_words or KEYS.isdisjoint(message)):
        if not forced and "final" not in message and (is_partial(message) or not _FOREIGN_FLAGS.isdisjoint(message)):
            raise InputError(LOOKS_PARTIAL)
        if shape and has_words and not forced and len(_native_shapes) < 256 and _has_inert_extras(message):
            _native_shapes.add(shape)
        return Native
    keys = ", ".join(f"{key!a:.24}" for key in list(message)[:4])
    raise InputError(f"no known format has the keys {keys}; name its words' key with --text-key, or a --format")


def _has_inert_extras(message: Message) -> bool:
    """Whether no other values under its foreign keys could make it anything but native."""
    extras = message.keys() - KEYS
    telling = not extras.isdisjoint(TELLING_KEYS) or ("start" in extras and "words" in message)
    plain = all(type(message[key]) in (int, float, str) and not carries_words({key: "a"}) for key in extras)
    return plain and not telling and len(str(extras)) < 1024
