"""Cuts the bytes of a file or pipe into messages. The first bytes tell which kind they are."""

import codecs
import re
from collections.abc import Iterator

from streamseg.errors import InputError
from streamseg.inputs.base import Decoder
from streamseg.inputs.formats.native import Text
from streamseg.inputs.framing.base import Frame, Framer
from streamseg.inputs.framing.json import JsonFramer
from streamseg.inputs.framing.lines import LineFramer
from streamseg.inputs.framing.msgpack import MsgpackFramer
from streamseg.inputs.framing.text import TextFramer
from streamseg.inputs.payload import JSON_ARRAY, TOPIC_THEN_MAP, is_msgpack_map, refuse_columns
from streamseg.limits import MAX_WORD_CHARS

_UNDECIDED = re.compile(r"""(?:\[\s*|\S*|\S*/\S*[ \t]+|\S+[ \t]+\{\s*)""")


class AnyFramer(Framer):
    """Waits for enough bytes to choose a framer. Raises InputError if the whole input is unusable."""

    def __init__(self, forced: type[Decoder] | None) -> None:
        self._forced = forced
        self._opening = b""
        self._framer: Framer | None = None

    def read(self, data: bytes) -> Iterator[Frame]:
        if self._framer is None:
            self._opening += data
            yield from self._start(settle=not data or len(self._opening) > 2 * MAX_WORD_CHARS)
            if data:
                return
        if self._framer is not None:
            yield from self._framer.read(data)

    @property
    def open_token(self) -> str:
        if self._framer is not None:
            return self._framer.open_token
        token = self._opening.decode("utf-8-sig", "replace").strip()
        return token if token[:1].isalnum() else ""

    def close_token(self) -> Iterator[Frame]:
        if self._framer is None:
            yield from self._start(settle=True)
        if self._framer is not None and self._framer.open_token:
            yield from self._framer.close_token()

    def _start(self, settle: bool) -> Iterator[Frame]:
        self._framer = _choose(self._opening, self._forced, settle)
        if self._framer is not None and self._opening:
            opening, self._opening = self._opening, b""
            yield from self._framer.read(opening)


def _choose(opening: bytes, forced: type[Decoder] | None, settle: bool) -> Framer | None:
    if not settle and (len(opening) < 2 or codecs.BOM_UTF8.startswith(opening)) and opening[:1] != b"{":
        return None
    if is_msgpack_map(opening) and forced is not Text:
        return MsgpackFramer()
    if opening.count(0, 0, 256) > 2 or opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("the input is not UTF-8 text: it looks like UTF-16, audio or a compressed file")
    if forced is Text:
        return TextFramer(finds_json=False)
    if forced is not None and forced.reads_lines:
        return LineFramer()
    text = opening[: 4 * MAX_WORD_CHARS].decode("utf-8-sig", "replace").lstrip()
    if text.startswith("{"):
        return JsonFramer(topics=False)
    if (topic := TOPIC_THEN_MAP.match(text)) and (forced or "/" in topic[1]):
        return JsonFramer(topics=True)
    if JSON_ARRAY.match(text):
        raise InputError("the input is a JSON array; send its objects one after another, as `jq -c '.[]'` does")
    if not settle and _UNDECIDED.fullmatch(text):
        return None
    if forced is not None and forced.name != "native":
        return JsonFramer(topics=False)
    if forced is None:
        refuse_columns(text)
    return TextFramer(finds_json=True)
