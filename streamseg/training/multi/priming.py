"""Gives the network a head start: each word's row is its own part plus a projection of a pretrained embedding.

The projection is shared, so what common words teach it serves rare ones too. The model file holds only the sum.
"""

from itertools import islice

import torch
from torch import Tensor, nn

from streamseg.models import features
from streamseg.models.lexicon import Lexicon
from streamseg.training.recurrent.network import Network
from streamseg.writing.capitals import ALWAYS, Spellings

SOURCE, REVISION = "FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"
COMPONENTS = 384
AVERAGED_WORDS = 400_000  # a stem or suffix starts from the mean of those among them that have it


class PrimedNetwork(Network):
    prior: Tensor

    def __init__(self, lexicon: Lexicon, prior: Tensor, width: int, layers: tuple[int, ...], head: int) -> None:
        super().__init__(lexicon, width, layers, head)
        self.register_buffer("prior", prior, persistent=False)
        self.projection = nn.Linear(prior.shape[1], width, bias=False)
        self.table.data[lexicon.suffix_rows + features.RESERVED_IDS :] = 0

    def look_up(self, rows: Tensor) -> Tensor:
        distinct, places = rows.unique(return_inverse=True)
        return nn.functional.embedding(places, super().look_up(distinct) + self.projection(self.prior[distinct]))


def pretrained_rows(lexicon: Lexicon, keys: list[str], spellings: Spellings) -> Tensor:
    """[lexicon.rows, COMPONENTS]. `keys` begins with the vocabulary's words."""
    keys = keys[:AVERAGED_WORDS]
    vectors = _embed([key.capitalize() if spellings.habit(key) == ALWAYS else key for key in keys])
    vectors = _whiten(vectors, vectors[: len(lexicon.vocabulary)])
    prior = torch.zeros(lexicon.rows, vectors.shape[1])
    for first, find in ((0, lexicon.suffix_id), (lexicon.suffix_rows, lexicon.stem_id)):
        rows = first + torch.tensor(list(map(find, keys)))
        prior += (
            torch.zeros_like(prior).index_add_(0, rows, vectors) / (1 + rows.bincount(minlength=len(prior)))[:, None]
        )
    words, first = sum(key in lexicon for key in keys), lexicon.suffix_rows + features.RESERVED_IDS
    prior[first : first + words] = vectors[:words]
    return prior


def _embed(words: list[str]) -> Tensor:
    """The mean of each word's pieces."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(SOURCE, "tokenizer.json", revision=REVISION))
    with safe_open(hf_hub_download(SOURCE, "model.safetensors", revision=REVISION), "pt") as weights:
        table = weights.get_tensor("roberta.embeddings.word_embeddings.weight")
    space = tokenizer.get_vocab()["▁"]
    pieces = [
        [piece for piece in encoding.ids if piece != space] or [space]
        for encoding in tokenizer.encode_batch_fast(words, add_special_tokens=False)
    ]
    firsts = torch.tensor([0, *map(len, islice(pieces, len(pieces) - 1))]).cumsum(0)
    return nn.functional.embedding_bag(torch.tensor([piece for word in pieces for piece in word]), table, firsts)


def _whiten(vectors: Tensor, sample: Tensor) -> Tensor:
    """The main components, with their variances brought closer together, at a length of about ten."""
    mean = sample.mean(0)
    variances, directions = torch.linalg.eigh(torch.cov((sample - mean).T))
    vectors = (vectors - mean) @ (directions / variances.clamp(min=1e-9) ** 0.35)[:, -COMPONENTS:]
    return 10 * nn.functional.normalize(vectors)
