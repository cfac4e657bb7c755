"""English, Chinese and Japanese words that belong with a neighbour, so that a line should not break between them."""

import re

from streamseg.cache import WordCache
from streamseg.normalise import fold

_ARTICLES = "a an the this these those some any each every no"
_PREPOSITIONS = (
    "about above across after against along among around as at before behind below between beyond by during for from "
    "in inside into like near of off on onto out over per since than through to toward towards under until up upon "
    "with within without"
)
_CONJUNCTIONS = "although and because but if nor or so that though unless when where whereas whether while yet"
_PRONOUNS = (
    "i you he she it we they me him her us them my your his its our their who whom whose which what "
    "i'm i've i'd i'll you're you've it's that's there's he's she's we're we've we'll they're they've"
)
_TITLES = "mr mrs ms dr"
_AUXILIARIES = "am is are was were be been has have had will would can could shall should may might must not very"
_FOLLOWERS = "it me him us them up of"
_LEANING = frozenset(" ".join([_ARTICLES, _PREPOSITIONS, _CONJUNCTIONS, _PRONOUNS, _TITLES]).split())
# The rules of Chinese and Japanese typesetting: closing marks, small kana, and the signs that lengthen or repeat.
_NO_LINE_START = re.compile(
    "[，。、．：；？！）］｝〕〉》」』】〗ぁぃぅぇぉっゃゅょゎゕゖァィゥェォッャュョヮヵヶーｧ-ｰ々ゝゞヽヾ]"
)
# Two characters that are probably in one word or phrase, and how closely they belong together.
_UNSPACED_BONDS = {
    re.compile("[ァ-ー]{2}|[一-鿿ァ-ー][ぁ-ゖ]|\\w[的地得了着著过過们們吗嗎呢吧啊]"): 0.5,
    re.compile("[ぁ-ゖ]{2}|[一-鿿]{2}"): 0.125,
}

leans_forward = WordCache(lambda text: fold(text) in _LEANING).__getitem__
_half_leans_forward = WordCache(lambda text: text.lower() in _AUXILIARIES.split()).__getitem__
_leans_back = WordCache(lambda text: fold(text) in _FOLLOWERS.split()).__getitem__


def cannot_start_line(text: str) -> bool:
    return not text.isascii() and _NO_LINE_START.match(text) is not None


def bond(text: str, following: str) -> float:
    """From 0 to 1: how closely two words belong together."""
    if leans_forward(text):
        return 1.0
    if not following.isascii():
        pair = text[-1] + following[0]
        if strength := next((strength for pairs, strength in _UNSPACED_BONDS.items() if pairs.match(pair)), 0.0):
            return strength
    return 0.25 if _half_leans_forward(text) or (_leans_back(following) and text[-1].isalnum()) else 0.0
