"""Text, word lists and pieces of words, as the words that the core takes."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise
from unicodedata import normalize

from msgspec import structs

from streamseg.cache import WordCache
from streamseg.errors import InputError
from streamseg.events import Word
from streamseg.limits import MAX_PAYLOAD_BYTES, MAX_WORD_CHARS
from streamseg.writing.joining import LINE_END, SPACES, merged, with_lone_mark
from streamseg.writing.spacing import LONGEST_WORD, has_unspaced, rest_of_word, split_run

WORD_TOO_LONG = f"a word is longer than the limit of {MAX_WORD_CHARS} characters"
_RUN = re.compile(r"\S+")


def _bare_word(token: str) -> Word:
    if len(token) > MAX_WORD_CHARS:
        raise InputError(WORD_TOO_LONG)
    return Word(token)


# Shared objects make a long partial cheap to build, and to compare with the one before.
_bare_words = WordCache(_bare_word)
_touching_words = WordCache(lambda token: structs.replace(_bare_word(token), space=""))


def words_in(text: str, touches: bool = False) -> list[Word]:
    """`touches` says that the text follows the last word with nothing left out between them."""
    if not text.isascii() and has_unspaced(text):
        return _unspaced_words(text, touches)
    words = list(map(_bare_words.__getitem__, text.split()))
    if words and (touches or text[0].isspace()):  # the word before may be in a script where that matters
        words[0] = Word(words[0].text, space=_space(text[: len(text) - len(text.lstrip())]))
    return words


def _unspaced_words(text: str, touches: bool) -> list[Word]:
    words, end = list[Word](), 0
    for run in _RUN.finditer(text):
        space = _space(text[end : run.start()]) if run.start() or touches else None
        parts, end = split_run(run[0]), run.end()
        fresh = [structs.replace(_bare_words[parts[0]], space=space), *map(_touching_words.__getitem__, parts[1:])]
        # A few characters that spaces set apart are one word of the recogniser's.
        size = next((size for size, part in enumerate(parts, 1) if not part[-1].isalnum()), len(parts))
        apart = space in SPACES or (space != "" and size == len(parts) and text[end : end + 1] in SPACES)
        if apart and size <= LONGEST_WORD:
            fresh[: size - 1] = [structs.replace(word, bound=True) for word in fresh[: size - 1]]
        words += fresh
    return words


def _space(blank: str) -> str:
    if "\n" in blank or "\r" in blank:
        return LINE_END
    return blank if not blank or blank in SPACES else " "


def check_length(text: str) -> None:
    """Refuses a text that has too long a word."""
    if len(text) > MAX_WORD_CHARS:
        words_in(text)


def tidy(entries: list[Word]) -> list[Word]:
    """A recogniser's list as words: strips white space, drops empty entries, and divides those of several words."""
    texts = [entry.text for entry in entries]
    joined = " ".join(texts)
    unspaced = has_unspaced(joined)
    if (not unspaced or len(joined) == 1) and joined.split() == texts:
        check_length(joined)
        return entries
    words: list[Word] = []
    for before, entry in pairwise([Word(""), *entries]):
        parts = _divided(entry, " " if before.text[-1:].isspace() else entry.space)
        if unspaced and words and parts and (whole := with_lone_mark(words[-1], parts[0])):
            words[-1], parts = whole, parts[1:]
        words += parts
    return words


def _divided(entry: Word, space: str | None) -> list[Word]:
    text = entry.text.removeprefix(" ")
    if text.isascii() and text.isalpha() and len(text) <= MAX_WORD_CHARS:  # the quick way
        return [structs.replace(entry, text=text, space=space if text == entry.text else " ")]
    if not (parts := words_in(entry.text + " ")):  # the space sets it apart as one word of the recogniser's
        return []
    space = parts[0].space or space
    if len(parts) == 1:
        return [structs.replace(entry, text=parts[0].text, space=space)]
    parts[0] = structs.replace(parts[0], space=space)
    # The characters of one word have no pauses between them, so their times are as good as the word's.
    rough = entry.rough or (entry.start is not None and entry.end is not None and not parts[-2].bound)
    shared = spread(parts, entry.start, entry.end, entry.speaker)
    return [structs.replace(part, pos=entry.pos, rough=rough) for part in shared]


def spread(words: list[Word], start: float | None, end: float | None, speaker: str | None = None) -> list[Word]:
    """Shares a phrase's time among its words, by their length."""
    if start is None or end is None or not words:
        return [Word(w.text, start, end, None, speaker or w.speaker, False, w.space, w.bound) for w in words]
    letters = [0, *accumulate(len(normalize("NFC", word.text)) + 1 for word in words)]
    times = [round(1000 * (start + (end - start) * spoken / letters[-1])) / 1000 for spoken in letters]
    spans = zip(words, pairwise(times), strict=True)
    return [Word(w.text, *span, None, speaker or w.speaker, True, w.space, w.bound) for w, span in spans]


def join_pieces(pieces: Iterable[Word]) -> tuple[str, list[Word]]:
    """Joins the pieces of a text into words. Returns what continues an earlier message's last word, and the words."""
    entries = [Word("a")]  # stands for that word
    for piece in pieces:
        last = entries[-1]
        if piece.text[:1].isspace() or last.text[-1].isspace():
            entries += [piece] if piece.text else []
            continue
        word = last.text.rsplit(None, 1)[-1]
        rest = rest_of_word(word, piece.text)
        if len(entries) > 1 and not has_unspaced(word + piece.text):
            rest = piece.text  # its further words share the time of the one that it completes
        check_length(word + rest)
        entries[-1] = merged(last, structs.replace(piece, text=rest))
        if rest != piece.text:
            entries.append(structs.replace(piece, text=piece.text[len(rest) :], space=""))
    return entries[0].text[1:], tidy(entries[1:])


def with_marks(entries: Iterable[tuple[Word, str]]) -> tuple[str, list[Word]]:
    """For lists with marks of their own, each attached to its "previous" or "next" entry, to "both" or to "none".

    Returns what attaches to an earlier message's last word, and the words.
    """
    words, glued = [Word("")], False
    for entry, side in entries:
        if glued or side in ("previous", "both"):
            check_length(words[-1].text + entry.text)
            words[-1] = merged(words[-1], entry)
        else:
            words.append(entry)
        glued = side in ("next", "both")
    return "".join(words[0].text.split()), words[1:]


def side_of(mark: str) -> str:
    """The entry that a mark attaches to, where the recogniser does not say."""
    return "next" if mark[:1] in "¿¡([「『（《" else "previous"


def appended(text: str, delta: str) -> str:
    """Text that grows by deltas, within the limits. The cost is that of the delta."""
    if len(text) + len(delta) > MAX_PAYLOAD_BYTES:
        raise InputError(f"an utterance's text is longer than the limit of {MAX_PAYLOAD_BYTES} characters")
    last_run = "" if text[-1:].isspace() else "".join(text[-MAX_WORD_CHARS:].rsplit(None, 1)[-1:])
    check_length(last_run + delta)
    return text + delta


def worth_repeating(text: str, sent: int) -> bool:
    """A partial repeats all its words. So that a long one costs linear time, it waits until it has grown by a share."""
    return len(text) - sent > sent // 256
