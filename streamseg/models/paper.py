"""The paper's model: POS tags and trigger words in a sliding window, into a c x W -> h -> 1 network."""

import re
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamseg.cache import WordCache
from streamseg.errors import ModelError
from streamseg.events import Unit, Word
from streamseg.models import features
from streamseg.models import paper_kernel as kernel
from streamseg.models.base import Probability, Thresholds
from streamseg.models.file import Array
from streamseg.models.jit import bound
from streamseg.models.stepping import SteppingModel
from streamseg.normalise import normalise

UNKNOWN_ID, FIRST_WORD_ID = 1, 2
MAX_VOCABULARY = (1 << kernel.WORD_BITS) - FIRST_WORD_ID

# "'s" stays as it is: it may be "is", "has", "us" or a possessive, and the tag tells which.
_CLITICS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'s": "'s"}
_STEMS = {"ca": "can", "wo": "will", "sha": "shall"}
_CONTRACTION = re.compile(f"(.+?)({'|'.join(_CLITICS)})")
_FUSED = {"cannot": ["can", "not"], "gonna": ["going", "to"], "wanna": ["want", "to"], "gotta": ["got", "to"]}


def expand(text: str) -> list[str]:
    """The one or two tokens of a word: "I'm" -> i, am. Treebank tokens ("ca", "n't") give the same ones."""
    key = normalise(text)
    if text[:1] in "'’" and "'" + key in _CLITICS:
        key = "'" + key
    if contraction := _CONTRACTION.fullmatch(key):
        return [_STEMS.get(contraction[1], contraction[1]), _CLITICS[contraction[2]]]
    return _FUSED.get(key) or [_CLITICS.get(key) or _STEMS.get(key, key)]


def suffix_id(token: str) -> int:
    return features.suffix_id(token) % kernel.SUFFIXES


class Tagger(Struct):
    """An averaged perceptron that reads left to right, so it adds no lookahead."""

    tags: Annotated[list[str], Meta(min_length=1, max_length=kernel.MAX_TAGS)]
    vocabulary: Annotated[list[str], Meta(max_length=MAX_VOCABULARY)]
    weights: Array


class Encoding(Struct):
    """What each block of the window holds."""

    window: Annotated[int, Meta(ge=2, le=kernel.MAX_WINDOW, multiple_of=2)]
    tagger: Tagger
    uses_tags: bool
    triggers: Annotated[list[str], Meta(max_length=1000)]
    marks_repeats: bool = False
    marks_phrasal_and: bool = False


class PaperWeights(Struct):
    """The body of a paper model file."""

    encoding: Encoding
    hidden: Array
    output: Array
    threshold: Probability
    unit: Unit = "clause"


class Encoder:
    """Words -> codes, and the arrays with which the kernel turns codes into inputs."""

    def __init__(self, encoding: Encoding) -> None:
        tagger = encoding.tagger
        weights = tagger.weights.read(
            "i2", kernel.FIRST_WORD_ROW + 2 * (FIRST_WORD_ID + len(tagger.vocabulary)), len(tagger.tags)
        )
        vocabulary = tagger.vocabulary + sorted(set(encoding.triggers) - set(tagger.vocabulary))
        if len(vocabulary) > MAX_VOCABULARY:
            raise ModelError(f"more than {MAX_VOCABULARY} words")
        self._ids = {key: number for number, key in enumerate(vocabulary, FIRST_WORD_ID)}
        self._tags = {tag.upper(): number for number, tag in enumerate(tagger.tags, 1)}
        self.codes = WordCache(self._code)

        # Triggers that the tagger never saw get its weights for an unknown word.
        known = FIRST_WORD_ID + len(tagger.vocabulary)
        words = np.r_[0:known, np.full(len(vocabulary) - len(tagger.vocabulary), UNKNOWN_ID)] + kernel.FIRST_WORD_ROW
        weights = weights[np.r_[0 : kernel.FIRST_WORD_ROW, words, words + known]]

        self.block = len(tagger.tags) * encoding.uses_tags
        inputs = np.full(FIRST_WORD_ID + len(vocabulary), -1, np.int16)
        for trigger in encoding.triggers:
            inputs[self._ids[trigger]] = self._next_input(True)
        extras = self._next_input(encoding.marks_repeats), self._next_input(encoding.marks_phrasal_and)
        layout = np.array(
            [encoding.window, self.block, encoding.uses_tags, *extras, self._ids.get("and", -1)], np.int64
        )
        self.arrays = weights, inputs, layout

    def _next_input(self, wanted: bool) -> int:
        self.block += wanted
        return self.block - 1 if wanted else -1

    def _code(self, text: str) -> int:
        code = 0
        for token in reversed(expand(text)):
            code = code << kernel.TOKEN_BITS | suffix_id(token) << kernel.WORD_BITS | self._ids.get(token, UNKNOWN_ID)
        return code

    def encode(self, text: str, pos: str | None) -> int:
        """A contraction may carry two tags, as in "PRP+VBP". A tag outside the set is left to the tagger."""
        code, shift = self.codes[text], 0
        for tag in pos.upper().split("+")[: 1 + (code >> kernel.TOKEN_BITS > 0)] if pos else ():
            code |= self._tags.get(tag, 0) << shift + kernel.WORD_BITS + kernel.SUFFIX_BITS
            shift += kernel.TOKEN_BITS
        return code


class PaperModel(SteppingModel):
    scores_early = False

    def __init__(self, weights: PaperWeights) -> None:
        self._encoder = encoder = Encoder(weights.encoding)
        self.outputs, self.columns = (weights.unit,), {weights.unit: 0}
        self.window = weights.encoding.window
        self.windows = (self.window,)
        self.thresholds = {weights.unit: Thresholds(weights.threshold)}
        self.initial_state = kernel.dummy_state()
        self.codes = encoder.codes
        hidden = weights.hidden.read("f4", None, encoder.block * self.window + 1)
        resting = np.empty(len(hidden), np.float32)
        kernel.rest(hidden, resting)
        arrays = *encoder.arrays, hidden, np.concatenate([resting, weights.output.read("f4", len(hidden) + 1)])
        self.step = bound(kernel.step, *arrays)
        self.run = bound(kernel.run, *arrays)

    def knows(self, text: str) -> bool:
        return self.codes[text] % (1 << kernel.WORD_BITS) != UNKNOWN_ID

    def encode(self, word: Word, previous: Word | None) -> int:
        return self._encoder.encode(word.text, word.pos)
