"""Files as `eval` and `train` read them: unpacked, decoded, and through the input layer unless they are plain text."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from msgspec import structs

from streamseg.errors import InputError
from streamseg.events import Word
from streamseg.inputs import detect
from streamseg.inputs.encoding import as_utf8
from streamseg.inputs.finished import in_chunks, read_updates
from streamseg.inputs.formats.native import Text
from streamseg.inputs.words import tidy
from streamseg.limits import ALWAYS_UNPACKED_BYTES, MAX_PACKING, MAX_UNPACKED_BYTES

_OPENERS: dict[str, Callable[..., IO[Any]]] = {".xz": lzma.open, ".gz": gzip.open, ".bz2": bz2.open}


def read_bytes(path: Path) -> bytes:
    """The file, unpacked if it is `.xz`, `.gz` or `.bz2`."""
    try:
        if (opener := _OPENERS.get(path.suffix.lower())) is None:
            return path.read_bytes()
        limit = min(max(MAX_PACKING * path.stat().st_size, ALWAYS_UNPACKED_BYTES), MAX_UNPACKED_BYTES)
        with opener(path, "rb") as file:
            data = bytes(file.read(limit + 1))
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit:
        raise InputError(f"{path}: unpacks to more than the limit of {limit >> 20} MiB for its size; unpack it first")
    return data


def read_text(path: Path) -> str:
    data = read_bytes(path)
    try:
        text = b"".join(as_utf8(in_chunks(data))).decode("utf-8-sig")
    except (InputError, UnicodeError):
        text = "\0"
    if "\0" in text[: detect.SAMPLE_CHARS]:
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return text


def is_document(path: Path, text: str, trusted: bool) -> bool:
    """Whether it is subtitles, a transcript or a recogniser's output. `trusted` text is not refused for its looks."""
    opening = text[: detect.SAMPLE_CHARS].lstrip()
    if detect.JSON.match(opening):
        return '"ends"' not in text  # which only a corpus has
    try:
        return detect.text_format(opening) is not Text
    except InputError as error:
        if trusted:
            return False
        raise InputError(f"{path}: {str(error).partition(';')[0]}; to read it as plain text, give --form") from None


def spoken_turns(path: Path, text: str) -> list[list[Word]]:
    """The final words of each turn, with their times and speakers."""
    turns: list[list[Word]] = []
    open_turns: dict[tuple[str, str | None], list[Word]] = {}
    try:
        for source, update in read_updates(in_chunks(text.encode())):
            key = source, update.channel
            if update.attach and (turn := open_turns.get(key)):
                turn[-1:] = tidy([structs.replace(turn[-1], text=turn[-1].text + update.attach)])
            for word in (update.final and update.words) or ():
                turn = open_turns.get(key)
                speaker = word.speaker or update.speaker or (turn[-1].speaker if turn else None)
                if not turn or speaker != turn[-1].speaker:
                    turns.append(turn := [])
                    open_turns[key] = turn
                turn.append(structs.replace(word, speaker=speaker))
            if update.end_of_turn:
                open_turns.pop(key, None)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return turns
