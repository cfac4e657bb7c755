"""A regular file's bytes as UTF-8, whether it was saved so, as UTF-16 or as Windows-1252."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from streamseg.errors import InputError
from streamseg.inputs.detect import is_msgpack_map

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
SAMPLE_CHUNKS = 4
_OTHER_ALPHABET = re.compile(
    rb"[\xc0-\xff]{5}|(?:[\x81-\x9f][\x40-\xfc]){5}|[\xa1-\xfe]{8}"
)  # no Western word is like that


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """ASCII is the same in all that keep it whole, so the encoding is told from where ASCII ends."""
    chunks = iter(chunks)
    for number, chunk in enumerate(chunks):
        # In Windows-1252 "…" and "€" are how a map opens too, but there a printable character follows.
        if not number and is_msgpack_map(chunk) and not b"\t" <= chunk[1:2] <= b"~":
            yield from chain([chunk], chunks)
        elif chunk.isascii() and b"\0" not in chunk:
            yield chunk
        else:
            sample = [chunk, *islice(chunks, SAMPLE_CHUNKS)]
            yield from _transcoded(chain(sample, chunks), b"".join(sample))


def _transcoded(chunks: Iterator[bytes], sample: bytes) -> Iterator[bytes]:
    import chardet

    encoding = codecs.lookup(chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8").name
    if encoding.startswith("utf-8"):
        yield from chunks  # the framer reports what is not text
        return
    try:
        if encoding == "cp1252" and _OTHER_ALPHABET.search(sample):
            raise UnicodeError
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise InputError("it is not whole text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8") from None
