"""Files as `eval` and `train` read them: unpacked, decoded, and through the input layer unless they are plain text."""

from pathlib import Path

from msgspec import structs

from streamseg.errors import InputError
from streamseg.events import Word
from streamseg.inputs import detect
from streamseg.inputs.encoding import as_utf8
from streamseg.inputs.finished import in_chunks, read_updates
from streamseg.inputs.formats.native import Text
from streamseg.inputs.packed import read_bytes
from streamseg.inputs.words import tidy


def read_text(path: Path) -> str:
    data = read_bytes(path)
    try:
        text = b"".join(as_utf8(in_chunks(data))).decode("utf-8-sig")
    except InputError, UnicodeError:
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
