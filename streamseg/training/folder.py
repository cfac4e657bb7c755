"""Corpus files as a folder keeps them: spellings may lie beside a corpus, in `written/`."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

import msgspec

from streamseg.drafts import draft_of
from streamseg.errors import InputError
from streamseg.inputs.packed import OPENERS, read_bytes
from streamseg.training.corpus import Form, Turn, read_corpus


def read_with_spellings(path: Path, form: Form = "auto") -> list[Turn]:
    """The corpus, with the `written` maps of the file of the same name in `written/`, if there is one."""
    turns, beside = read_corpus(path, form), path.parent / "written" / path.name
    if not beside.exists():
        return turns
    try:
        maps = msgspec.json.Decoder(dict[int, str]).decode_lines(read_bytes(beside))
        return [msgspec.structs.replace(turn, written=written) for turn, written in zip(turns, maps, strict=True)]
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{beside}: needs one map of spellings for each turn of {path}: {error}") from None


def first_words(turns: list[Turn], words: int | None) -> list[Turn]:
    """The turns that hold the first so many words."""
    stops = list(accumulate(len(turn.words) for turn in turns))
    return turns if words is None else turns[: 1 + bisect_left(stops, words)]


def write_corpus(path: Path, turns: Iterable[Turn]) -> None:
    """Writes JSON Lines atomically, compressed if the name ends in `.xz`, `.gz` or `.bz2`."""
    with draft_of(path) as draft, OPENERS.get(path.suffix.lower(), open)(draft, "wb") as file:
        for turn in turns:
            fields = {name: value for name, value in msgspec.structs.asdict(turn).items() if value is not None}
            file.write(msgspec.json.encode(fields) + b"\n")
