"""Labels small clauses in punctuated text, by rule from a dependency parse. docs/training.md gives the rule."""

from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING

from msgspec import structs

from streamseg.errors import OptionError
from streamseg.training.corpus import Turn

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Token

LONGEST_SENTENCE = 200  # words; a longer one is parsed in parts

_FINITE = {"VBD", "VBP", "VBZ", "MD"}
_CLAUSAL = {"ccomp", "advcl", "relcl", "acl", "pcomp", "csubj", "csubjpass", "parataxis", "dep"}
_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_AUXILIARIES = {"aux", "auxpass"}
_COMPLEMENTS = {"dobj", "dative", "ccomp", "xcomp", "attr", "acomp", "oprd", "prep"}
_LIGHT = {"CCONJ", "SCONJ", "INTJ", "ADV", "PUNCT"}
_FREE_RELATIVES = {"what", "whatever", "whoever"}
_ASIDES = {("you", "know"), ("i", "mean")}


def load_parser(name: str) -> Language:
    import spacy

    try:
        return spacy.load(name, exclude=["ner", "lemmatizer", "senter"])
    except OSError:
        raise OptionError(f"--parser {name} is not installed; run: python -m spacy download {name}") from None


def label(turns: list[Turn], parser: Language) -> Iterator[Turn]:
    """The same turns, with `ends` moved from their sentences to their small clauses."""
    docs = parser.pipe((" ".join(words) for turn in turns for words in _sentences(turn)), batch_size=256)
    for turn in turns:
        ends, first = [], 0
        for words in _sentences(turn):
            ends += [first + end for end in clause_ends(next(docs), words)]
            first += len(words)
        yield structs.replace(turn, ends=ends)


def _sentences(turn: Turn) -> Iterator[list[str]]:
    words = turn.as_written()
    for first, stop in pairwise(sorted({0, len(words), *(end + 1 for end in turn.ends)})):
        for part in range(first, stop, LONGEST_SENTENCE):
            yield words[part : min(stop, part + LONGEST_SENTENCE)]


def clause_ends(doc: Doc, words: list[str]) -> list[int]:
    """The words of a sentence after which a small clause ends. `doc` is the parse of them, joined by spaces."""
    stops = list(accumulate(len(word) + 1 for word in words))
    tokens: dict[int, Token] = {}  # a word goes with its first token, so a contraction is never divided
    for token in doc:
        index = bisect(stops, token.idx)
        if index not in tokens or tokens[index].is_punct:
            tokens[index] = token
    heads = {token.i for token in doc if _heads_clause(token)}
    ends: list[int] = []
    owner, opening = None, None  # of the clause so far; where the words that lead into the next one begin
    for head, group in groupby(tokens, lambda index: _owner(tokens[index], heads)):
        stretch = list(group)
        first = stretch[0] if opening is None else opening
        if all(_is_light(tokens[index]) for index in stretch):
            opening = first if tokens[stretch[-1]].i < head else None
            continue
        if owner not in (None, head):
            ends.append(first - 1)
        owner, opening = head, None
    return [*ends, len(words) - 1]


def _owner(token: Token, heads: set[int]) -> int:
    """The nearest head of a clause above the token."""
    if token.dep_ == "cc" and token.i > token.head.i:  # the parser hangs it on the conjunct before it
        token = next((child for child in token.head.rights if child.i > token.i and child.dep_ == "conj"), token)
    head = token
    while head.i not in heads:
        head = head.head
    return _owner(head.head, heads) if _opens_free_relative(token, head) else head.i


def _opens_free_relative(token: Token, head: Token) -> bool:
    """In "that's what / I mean", treebanks take "what" for a noun, with a relative clause after it."""
    stands_for_noun = head.dep_ in ("csubj", "pcomp") or (head.dep_ == "ccomp" and head.head.pos_ == "AUX")
    return stands_for_noun and token.lower_ in _FREE_RELATIVES and token.i < head.i


def _heads_clause(token: Token) -> bool:
    if token.head == token:
        return True
    if token.pos_ not in ("VERB", "AUX") or _is_aside(token):
        return False
    if token.dep_ == "conj":
        if _has(token, _SUBJECTS) or _has_finite_auxiliary(token):
            return True
        return _has(token, _COMPLEMENTS) and _has(token.head, _COMPLEMENTS) and _heads_conjunct(token.head)
    return token.dep_ in _CLAUSAL and _is_finite(token)


def _heads_conjunct(token: Token) -> bool:
    while token.dep_ == "conj" and not _has(token, _SUBJECTS):
        token = token.head
    return _is_finite(token)


def _is_finite(token: Token) -> bool:
    imperative = token.tag_ == "VB" and not _has(token, _SUBJECTS | _AUXILIARIES)
    return token.tag_ in _FINITE or imperative or _has_finite_auxiliary(token)


def _has(token: Token, relations: set[str]) -> bool:
    return any(child.dep_ in relations for child in token.children)


def _has_finite_auxiliary(token: Token) -> bool:
    return any(child.dep_ in _AUXILIARIES and child.tag_ in _FINITE for child in token.children)


def _is_aside(token: Token) -> bool:
    return tuple(part.lower_ for part in token.subtree if part.pos_ not in _LIGHT) in _ASIDES


def _is_light(token: Token) -> bool:
    return token.pos_ in _LIGHT or _is_aside(token) or (token.dep_ == "nsubj" and _is_aside(token.head))
