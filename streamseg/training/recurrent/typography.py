"""Puts into real sentences what transcripts of speech seldom have: abbreviations, numbers, lists, quotes and tags.

These are the places where a mark ends no sentence, or where a sentence ends in an unusual word.
"""

import random
import string
from collections.abc import Iterator

from streamseg.normalise import fold
from streamseg.training.corpus import Turn
from streamseg.writing.capitals import with_first_capital
from streamseg.writing.marks import SENTENCE_ENDINGS, read_form
from streamseg.writing.punctuation import trailing_mark

_CHOICES = {
    "title": "Mr Mr Mrs Ms Dr Dr Prof St Mt Rev Gov Sen Rep Gen Capt Lt Col Sgt Maj Adm Hon Pres Fr Messrs Supt Ft",
    "month": "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec",
    "day": "Mon Tue Tues Wed Thu Thurs Fri Sat Sun",
    "reference": "Fig fig Figs No No no Nos Vol vol p pp Ch ch Sec Art Eq Ref para Tab ext Apt Rm Op Ex",
    "street": "St Ave Rd Blvd Dr Ln Sq Hwy Ct Pl",
    "suffix": "Inc Inc Ltd Corp Co Bros Jr Sr Esq Dept Univ Assn",
    "measure": "ft in lb lbs oz min mins sec hr hrs yrs mi tsp tbsp pt",
    "dotted": "U.S U.S U.K U.N E.U D.C L.A N.Y U.S.A Ph.D M.D B.A",
    "latin": "e.g. i.e. cf. viz. esp. incl. e.g., i.e.,",
    "clock": "a.m p.m p.m A.M P.M",
    "about": "approx ca c est max min avg",
    "link": "in at on with for from by to of and",
    "domain": "com org net io co.uk",
}
_PHRASES = (
    "{link} {title}. {name}",
    "{link} {title}. {name} {name}",
    "{title}. {name}",
    "{link} {initial}. {name}",
    "{link} {name} {initial}. {name}",
    "{link} {initial}. {initial}. {name}",
    "on {month}. {small}",
    "on {day}. {month}. {small}, {year}",
    "in {month}. {year}",
    "{link} {reference}. {small}",
    "{reference}. {number}",
    "(see {reference}. {small})",
    "at {number} {name} {street}.",
    "{link} {name} {suffix}.",
    "{link} {small} {measure}.",
    "{link} the {dotted}.",
    "{link} the {dotted}. {word}",
    "at {small} {clock}.",
    "{latin} {word}",
    "{about}. {number}",
    "{word}, {word}, etc.",
    "{name} vs. {name}",
    "{name} v. {name}",
    "{name} et al.",
    "{name} et al. ({year})",
    "({name} et al., {year})",
    "{unknown}. {word}",
    "{capital_unknown}. {number}",
    "{link} {year}",
    "{link} {number}",
    "{link} ${small}.{small}",
    "{link} {small}.{small}%",
    "{word} {digit} {digit} {digit} {digit}",
    "is {digit} {digit} {digit}",
    "{word} {initial}",
    "at {word}@{word}.{domain}",
    "at www.{word}.{domain}",
)
_SPEAKERS = "he,she,I,they,we,the man,my mother,someone"
_SAYING = "said asked shouted cried replied whispered wrote called added"
_TAGS = "[Music] [Applause] [Laughter] [music] [laughs] (laughs) (applause) [NOISE] [BLANK_AUDIO] [Cheering]"
_QUOTES = ('""', '""', "“”", "''")

Sentence = list[str]


def typeset(turns: list[Turn], count: int, seed: int = 0) -> list[Turn]:
    """So many new turns, made from the short sentences of punctuated ones."""
    setter = _Typesetter([sentence for turn in turns for sentence in _short_sentences(turn)], seed)
    return [setter.turn() for _ in range(count)]


def fragments(turns: list[Turn], count: int, seed: int = 0) -> list[Turn]:
    """Turns whose marks go against what the words suggest: sentences that start or stop anywhere, or run on.

    They teach that in well-written text the marks have the last word.
    """
    rng, sentences = random.Random(seed), [sentence for turn in turns for sentence in _short_sentences(turn)]

    def sentence() -> Sentence:
        words = list(rng.choice(sentences))
        if rng.random() < 0.2:
            following = rng.choice(sentences)
            return [*words[:-1], words[-1][:-1] + rng.choice(("", ",")), _uncapitalised(following[0]), *following[1:]]
        stops = [index + 1 for index, word in enumerate(words[:-1]) if len(word) > 3 and word.isalpha()]
        if stops and rng.random() < 0.4:
            words = words[: rng.choice(stops)]
            words[-1] += rng.choice("....?!")
        if rng.random() < 0.5:
            words = words[rng.randrange(len(words)) :]
        return [with_first_capital(words[0]), *words[1:]]

    return [_as_turn([sentence() for _ in range(rng.randint(2, 6))]) for _ in range(count)]


def _uncapitalised(word: str) -> str:
    return word if fold(word).partition("'")[0] == "i" else word.lower()


def _short_sentences(turn: Turn) -> Iterator[Sentence]:
    words, first = turn.as_written(), 0
    for index, mark in enumerate(turn.punct or ()):
        if mark in (".", "?"):
            sentence, first = words[first : index + 1], index + 1
            plain = all(word.rstrip(",.?!").replace("'", "").replace("’", "").isalnum() for word in sentence)
            if 3 <= len(sentence) <= 16 and plain and read_form(sentence[-1]).ending in SENTENCE_ENDINGS:
                yield sentence


class _Typesetter:
    def __init__(self, sentences: list[Sentence], seed: int) -> None:
        self.sentences, self.rng = sentences, random.Random(seed)
        inner = sorted({word for sentence in sentences for word in sentence[1:] if word.isalpha()})
        self.choices = {kind: words.split() for kind, words in _CHOICES.items()}
        self.choices["name"] = [word for word in inner if word.istitle()] or ["Smith"]
        self.choices["word"] = [word for word in inner if word.islower()]
        self.choices["initial"], self.choices["digit"] = list(string.ascii_uppercase), list(string.digits)
        for kind, numbers in {"small": range(1, 31), "number": range(1, 999), "year": range(1900, 2030)}.items():
            self.choices[kind] = list(map(str, numbers))

    def __getitem__(self, kind: str) -> str:
        """A random filling for a phrase."""
        if kind.endswith("unknown"):
            clipped = self["word"][: self.rng.randint(2, 5)]
            return clipped.capitalize() if kind.startswith("capital") else clipped
        return self.rng.choice(self.choices[kind])

    def turn(self) -> Turn:
        rng = self.rng
        sentences = [self._sentence() for _ in range(rng.randint(2, 6))]
        kind = rng.random()
        if kind < 0.15:
            sentences = self._numbered(sentences)
        elif kind < 0.25:
            return self._tagged([rng.choice(self.sentences) for _ in sentences], bare=kind < 0.2)
        return _as_turn(sentences)

    def _sentence(self) -> Sentence:
        rng, words = self.rng, list(self.rng.choice(self.sentences))
        for _ in range(rng.choice((0, 1, 1, 1, 2))):
            words = self._with_phrase(words)
        return self._enclosed(words) if rng.random() < 0.25 else words

    def _with_phrase(self, words: Sentence) -> Sentence:
        phrase, chance = self.rng.choice(_PHRASES).format_map(self).split(), self.rng.random()
        if chance < 0.15:
            return [phrase[0][0].upper() + phrase[0][1:], *phrase[1:], _uncapitalised(words[0]), *words[1:]]
        if chance < 0.5:  # an abbreviation's dot serves as the full stop too
            mark = "" if phrase[-1][-1] == words[-1][-1] == "." else words[-1][-1]
            return [*words[:-1], words[-1][:-1], *phrase[:-1], phrase[-1] + mark]
        place = self.rng.randrange(1, len(words))
        return [*words[:place], *phrase, *words[place:]]

    def _enclosed(self, words: Sentence) -> Sentence:
        rng, kind = self.rng, self.rng.randrange(6)
        quotes, said = rng.choice(_QUOTES), f"{rng.choice(_SPEAKERS.split(','))} {rng.choice(_SAYING.split())}".split()
        inner = list(rng.choice(self.sentences))[-rng.randint(3, 8) :]
        inner[0] = inner[0].capitalize()
        inner[-1] = inner[-1][:-1] + rng.choice("!?")
        place = rng.randrange(1, len(words))
        if kind == 0:
            return _wrap(words, rng.choice((quotes, "()")))
        if kind == 1:
            spoken = [*words[:-1], words[-1][:-1] + rng.choice("?!,")]
            return [*_wrap(spoken, quotes), said[0], *said[1:-1], said[-1] + "."]
        if kind == 2:
            return [said[0].capitalize(), *said[1:-1], said[-1] + rng.choice((",", ":", "")), *_wrap(words, quotes)]
        if kind == 3:
            return [*words[:place], *_wrap(inner, rng.choice((quotes, quotes, "()"))), *words[place:]]
        if kind == 4:
            return [said[0].capitalize(), *said[1:], *_wrap(inner, quotes), *words[place:]]
        return [*words[:place], *_wrap(words[place:], rng.choice((quotes, "()")))]

    def _numbered(self, sentences: list[Sentence]) -> list[Sentence]:
        labels = self.rng.choice(("123456", "123456", "123456", "abcdef"))
        form, opening = self.rng.choice(("{}.", "{}.", "{}.", "{})", "({})")), self.rng.randrange(2)
        items = [[form.format(label), *words] for label, words in zip(labels, sentences[opening:], strict=False)]
        return sentences[:opening] + items

    def _tagged(self, sentences: list[Sentence], bare: bool) -> Turn:
        """Tags stand alone, also among words that have no marks."""
        for _ in range(2):
            sentences.insert(self.rng.randint(0, len(sentences)), [self.rng.choice(_TAGS.split())])
        turn = _as_turn(sentences)
        if bare and turn.written:
            turn.written = {
                index: text if text[0] in "[(" else turn.words[index] for index, text in turn.written.items()
            }
        return turn


def _wrap(words: Sentence, pair: str) -> Sentence:
    return f"{pair[0]}{' '.join(words)}{pair[1]}".split()


def _as_turn(sentences: list[Sentence]) -> Turn:
    written: list[str] = []
    marks: list[str] = []
    ends = []
    for sentence in sentences:
        written += sentence
        marks += ["," * (trailing_mark(word) == ",") for word in sentence[:-1]] + [trailing_mark(sentence[-1]) or "."]
        ends.append(len(written) - 1)
    return Turn([fold(word) or word for word in written], ends, punct=marks, written=dict(enumerate(written)))
