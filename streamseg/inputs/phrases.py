"""What finished documents share: phrases with a text, a span and a speaker, and perhaps a list of timed words."""

from collections.abc import Iterator
from itertools import chain, pairwise
from statistics import median

from msgspec import structs

from streamseg.events import Update, Word
from streamseg.inputs.matching import letters_of, retimed
from streamseg.inputs.words import spread, tidy, words_in
from streamseg.writing.joining import length_of
from streamseg.writing.spacing import has_unspaced

WORD_SECONDS = 0.5  # slow speech: the guess for words whose end nothing gives
LONGEST_WORD_SECONDS = 1.0  # a word with a start and no end is followed by a pause past this
IMPOSSIBLE_WORD_SECONDS = 60  # words that last this long were timed in milliseconds
CHANNEL_PAUSE_SECONDS = 1.0  # a channel that pauses for this long, while another speaks, has ended its turn


def phrase(
    text: str, timed: list[Word], start: float | None = None, end: float | None = None, speaker: str | None = None
) -> list[Word]:
    """The text gives the spelling, and `timed` the times and speakers. What a word lacks comes from the phrase."""
    words = words_in(text)
    words = retimed(words, timed) if words and timed else words or timed
    return with_times(with_speakers(words, speaker), start, end)


def listed(entries: list[Word], text: str) -> list[Word]:
    """The list gives the words, if there is one. Only the text can show their spacing, where that is in doubt."""
    words = tidy(entries)
    if words and has_unspaced(text):
        spelled = words_in(text)
        if list(chain(*letters_of(spelled))) == list(chain(*letters_of(words))):
            return with_times(retimed(spelled, words), None, None)
    return words if entries else words_in(text)


def respelled(text: str, timed: list[Word]) -> list[Word]:
    """The text gives the words, and the list their times if the two agree."""
    words = words_in(text)
    if timed and has_unspaced(text):
        return with_times(retimed(words, timed), timed[0].start, timed[-1].end)
    if len(timed) != len(words):
        return words
    return [structs.replace(other, text=word.text) for word, other in zip(words, timed, strict=True)]


def with_speakers(words: list[Word], speaker: str | None) -> list[Word]:
    """A word without a speaker takes its phrase's, or else its neighbour's."""
    neighbour = speaker or next((word.speaker for word in words if word.speaker), None)
    if neighbour is None:
        return words
    filled = []
    for word in words:
        neighbour = word.speaker or speaker or neighbour
        filled.append(word if word.speaker else structs.replace(word, speaker=neighbour))
    return filled


def with_times(words: list[Word], start: float | None, end: float | None) -> list[Word]:
    """Words without times share what lies between their timed neighbours, or the ends of their phrase."""
    done: list[Word] = []
    waiting: list[Word] = []
    for word in words:
        if word.start is not None:
            if waiting:
                done += _share(waiting, start, word.start)
            waiting, start = [], word.start if word.end is None else word.end
        (waiting if word.start is None or word.end is None else done).append(word)
    return done + _share(waiting, start, end) if waiting else done


def _share(words: list[Word], start: float | None, end: float | None) -> list[Word]:
    if start is None:
        return words
    if end is None:
        end = start + WORD_SECONDS * length_of(words)
    elif words[0].start is not None:
        end = min(end, start + LONGEST_WORD_SECONDS * length_of(words))
    return spread(words, start, max(start, end))


def until_the_next(spans: list[tuple[float | None, float | None]]) -> list[float | None]:
    """The ends of captions that stay on screen after the next has begun, which their speech did not."""
    return [
        following if start is not None and following is not None and start < following < (end or following + 1) else end
        for (start, end), (following, _) in pairwise([*spans, (None, None)])
    ]


def in_seconds(words: list[Word]) -> list[Word]:
    """For lists of segments, which do not say their unit. Some tools write milliseconds."""
    lengths = [w.end - w.start for w in words if w.start is not None and w.end is not None and w.text[0].isalnum()]
    if not lengths or median(lengths) < IMPOSSIBLE_WORD_SECONDS:
        return words
    return [structs.replace(w, start=w.start and w.start / 1000, end=w.end and w.end / 1000) for w in words]


def finished_job(channels: dict[str | None, list[Word]]) -> list[Update]:
    """Several channels are streams of their own, and come out in the order spoken."""
    if len(channels) < 2:
        return [Update([word for words in channels.values() for word in words], end_of_turn=True)]
    runs = sorted((run for name, words in channels.items() for run in _runs(name, words)), key=lambda run: run[0])
    updates = [update for _, update in runs]
    for update, following in pairwise(updates):
        update.end_of_turn = update.channel != following.channel
    return updates


def _runs(channel: str | None, words: list[Word]) -> Iterator[tuple[float, Update]]:
    begin, clock = 0, 0.0
    for stop, (word, following) in enumerate(pairwise([*words, None]), 1):
        if not (word and following) or (following.start or 0) - (word.end or 0) > CHANNEL_PAUSE_SECONDS:
            clock = max(clock, words[begin].start or 0)  # a channel's own words keep their order, whatever their times
            yield clock, Update(words[begin:stop], end_of_turn=True, channel=channel)
            begin = stop


def continues(word: str, piece: str) -> bool:
    """Whether a piece goes on with the word before it, among pieces that start a word with a space."""
    if not piece[:1].strip() or (not piece[0].isascii() and not piece[0].islower()):
        return False
    return not (word[-1] in ".?!" and (piece[0].isupper() or piece[0] in '-"[(')) and not piece.startswith("- ")
