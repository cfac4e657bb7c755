"""A regular file's bytes as UTF-8, whether it was saved so, as UTF-16 or as Windows-1252."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from streamseg.errors import InputError
from streamseg.inputs.detect import is_msgpack_map

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# These are looked for only so that they do not pass for Windows-1252. In a short file they pass for one another.
REFUSED = ("cp1250", "iso8859-2", "cp1254", "gb18030", "big5hkscs", "cp932", "cp949")
MERE_GUESS = 0.04  # a confidence that a few accented letters of any language can reach
SAMPLE_CHUNKS = 4
_OTHER_ALPHABET = re.compile(rb"[\xc0-\xff]{4}|[\xa1-\xfe]{6}|(?:[\x82\x83][\x40-\xf1]){2}")  # no Western word is so
_NOT_READ = "it is not whole text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8"


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """ASCII is the same in all that keep it whole, so the encoding is told from where ASCII ends."""
    chunks = iter(chunks)
    for number, chunk in enumerate(chunks):
        # "…" in Windows-1252 and kana in Shift JIS are how a map opens too, but no key's length and letter follow.
        if not number and is_msgpack_map(chunk) and not b"\t" <= chunk[1:2] <= b"~" and chunk[2:3].isascii():
            yield from chain([chunk], chunks)
        elif chunk.isascii() and b"\0" not in chunk:
            yield chunk
        else:
            sample = [chunk, *islice(chunks, SAMPLE_CHUNKS)]
            yield from _transcoded(chain(sample, chunks), _encoding_of(b"".join(sample)))


def _encoding_of(sample: bytes) -> str:
    import chardet

    guess = chardet.detect(sample, include_encodings=ENCODINGS + REFUSED)
    encoding = codecs.lookup(guess["encoding"] or "utf-8").name
    if encoding.startswith("utf"):
        return encoding
    reads_alike = sample.decode(encoding, "replace") == sample.decode("cp1252", "replace")
    if _OTHER_ALPHABET.search(sample) or not (reads_alike or guess["confidence"] < MERE_GUESS):
        raise InputError(_NOT_READ)
    return "cp1252"


def _transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if encoding.startswith("utf-8"):
        yield from chunks  # the framer reports what is not text
        return
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise InputError(_NOT_READ) from None
