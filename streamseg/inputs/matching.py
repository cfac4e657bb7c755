"""Matches two versions of the same speech: usually a text, which has the spelling, and a list, which has the times."""

from collections.abc import Iterator
from itertools import islice, product

from msgspec import structs

from streamseg.events import Word
from streamseg.inputs.words import spread
from streamseg.writing.spacing import has_unspaced
from streamseg.writing.spelling import spellings

# Where two spellings of the same speech may agree again, nearest first. It is bounded, so that time stays linear.
_STEPS = sorted(product(range(9), repeat=2), key=lambda step: (sum(step), abs(step[0] - step[1])))[1:]


def retimed(spelled: list[Word], timed: list[Word]) -> list[Word]:
    """The first list's spelling and spacing, with the other's times and speakers wherever it has them."""
    if not has_unspaced("".join([word.text for word in spelled])):
        return _word_by_word(spelled, timed)
    # Without spaces the two may be divided in any way, so only their letters can be matched.
    own = letters_of(spelled)
    heard = iter(_word_by_word([letter for word in own for letter in word], _timed_letters(timed)))
    return [_with_letters(word, list(islice(heard, len(letters)))) for word, letters in zip(spelled, own, strict=True)]


def letters_of(words: list[Word]) -> list[list[Word]]:
    """Each word's letters and digits."""
    return [[Word(letter) for letter in key if letter.isalnum()] for key in spellings(words)]


def _timed_letters(words: list[Word]) -> list[Word]:
    return [
        structs.replace(
            word, text=letter.text, start=letter.start, end=letter.end, bound=word.bound or n < len(letters)
        )
        for word, letters in zip(words, letters_of(words), strict=True)
        for n, letter in enumerate(spread(letters, word.start, word.end), 1)
    ]


def _with_letters(word: Word, letters: list[Word]) -> Word:
    if not letters:
        return word
    bound = letters[-1].bound and word.text[-1].isalnum()
    return structs.replace(letters[0], text=word.text, end=letters[-1].end, space=word.space, bound=bound)


def _word_by_word(spelled: list[Word], timed: list[Word]) -> list[Word]:
    if [word.text for word in spelled] == [word.text for word in timed]:
        return timed
    words = []
    for ours, theirs, _ in _stretches(spelled, timed):
        if len(ours) == len(theirs):
            words += [structs.replace(other, text=word.text) for word, other in zip(ours, theirs, strict=True)]
        elif not theirs:
            words += ours
        else:  # "well-known" for "well known", or "$25" for "twenty five dollars"
            words += spread(ours, theirs[0].start, theirs[-1].end, theirs[0].speaker)
    return words


def unsaid(words: list[Word], said: list[Word]) -> list[Word]:
    """The words that an earlier version of the same speech did not have."""
    if not said:
        return words
    return [word for ours, _, alike in _stretches(words, said) if not alike for word in ours]


def _stretches(ours: list[Word], theirs: list[Word]) -> Iterator[tuple[list[Word], list[Word], bool]]:
    """Divides two versions of the same speech into words that are alike, and the stretches between them."""
    left, right = spellings(ours), spellings(theirs)
    i = j = 0
    while i < len(left) and j < len(right):
        alike, step = left[i] == right[j], (1, 1)
        if not alike:  # past both ends the slices are empty, and so agree too
            step = next(((a, b) for a, b in _STEPS if left[i + a : i + a + 1] == right[j + b : j + b + 1]), step)
        yield ours[i : i + step[0]], theirs[j : j + step[1]], alike
        i, j = i + step[0], j + step[1]
    yield ours[i:], [], False
