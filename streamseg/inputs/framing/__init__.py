"""Cuts the bytes of a file or pipe into messages, wherever its chunks happen to end."""

import codecs
import io
from collections.abc import Iterator
from itertools import takewhile
from typing import cast

from streamseg.errors import InputError
from streamseg.inputs import detect
from streamseg.inputs.base import Decoder
from streamseg.inputs.formats.native import Native, Text
from streamseg.inputs.framing.cursor import Cursor, Frame, Frames
from streamseg.inputs.framing.json import json_frames
from streamseg.inputs.framing.msgpack import msgpack_frames
from streamseg.inputs.framing.text import speech_frames, whole_frames


class Framer:
    """Raises InputError if the whole input is unusable."""

    def __init__(self, forced: type[Decoder] | None) -> None:
        self._forced, self._cursor, self._bytes = forced, Cursor(), bytearray()
        self._frames = self._all_frames()

    def read(self, data: bytes) -> Iterator[Frame]:
        """The frames that `data` completes. Empty data is the end of input."""
        self._bytes += data
        self._cursor.ended, self._cursor.silent = not data, False
        return _until_it_waits(self._frames)

    @property
    def open_token(self) -> str:
        """Text that waits for what comes next: a word that may go on, or an opening that may not be speech."""
        return self._cursor.open_token

    def close_token(self) -> Iterator[Frame]:
        """Takes the open token as it stands. If a word does go on, the rest is attached."""
        self._cursor.silent = True
        return _until_it_waits(self._frames)

    def _all_frames(self) -> Frames:
        cursor, data = self._cursor, self._bytes
        while len(data) < 2 and not data.isascii() and not cursor.ended:
            yield None
        if detect.is_msgpack_map(bytes(data[:2])) and self._forced is not Text:
            yield from msgpack_frames(data, cursor)
            return
        decode = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), True).decode
        frames = self._text_frames()
        while True:
            cursor.text, cursor.at = cursor.text[cursor.at :] + decode(bytes(data), cursor.ended), 0
            data.clear()
            yield from _until_it_waits(frames)
            yield None

    def _text_frames(self) -> Frames:
        cursor = self._cursor
        while True:
            cursor.take(len(cursor.text) - len(opening := cursor.text.lstrip()))
            waits = not (cursor.ended or cursor.silent) and detect.is_undecided(opening)
            if frames := self._choose(opening, waits):
                cursor.open_token = ""
                yield from frames
                return
            cursor.open_token = "" if opening == "[" or detect.JSON.match(opening) else opening
            yield None

    def _choose(self, opening: str, waits: bool) -> Frames | None:
        cursor, forced = self._cursor, self._forced
        if opening.count("\0", 0, 256) > 2 or opening.startswith(("\udcff\udcfe", "\udcfe\udcff")):
            raise InputError("the input is not UTF-8 text: it looks like UTF-16, audio or a compressed file")
        if forced and forced.layout != "maps":
            return speech_frames(cursor, finds_json=False) if forced is Text else whole_frames(cursor, forced)
        if detect.JSON.match(opening) and (not waits or '"' in opening):
            return json_frames(cursor, topics=False)
        if (topic := detect.TOPIC_THEN_MAP.match(opening)) and (forced or "/" in topic[1]):
            return json_frames(cursor, topics=True)
        if waits:
            return None
        if forced not in (None, Native):
            return json_frames(cursor, topics=False)
        kind = Text if forced else detect.text_format(opening)
        return speech_frames(cursor, finds_json=True) if kind is Text else whole_frames(cursor, kind)


def _until_it_waits(frames: Frames) -> Iterator[Frame]:
    return cast(Iterator[Frame], takewhile(bool, frames))
