"""English words that belong with a neighbour, so that a line should not break between them."""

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

leans_forward = WordCache(lambda text: fold(text) in _LEANING).__getitem__
_half_leans_forward = WordCache(lambda text: text.lower() in _AUXILIARIES.split()).__getitem__
_leans_back = WordCache(lambda text: fold(text) in _FOLLOWERS.split()).__getitem__


def bond(text: str, following: str) -> float:
    """From 0 to 1: how closely two words belong together."""
    if leans_forward(text):
        return 1.0
    return 0.25 if _half_leans_forward(text) or (_leans_back(following) and text[-1].isalnum()) else 0.0
