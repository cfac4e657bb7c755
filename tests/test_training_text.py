"""The text that the recurrent model is trained on: made turns, the spelling list, and the ways of writing."""

import numpy as np
import pytest
from helpers import CLAUSES

from streamseg.events import Word
from streamseg.models import features
from streamseg.models.lexicon import Lexicon
from streamseg.normalise import fold
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.folder import write_corpus
from streamseg.writing.capitals import ALWAYS, Spellings
from streamseg.writing.marks import PUNCTUATION, Ending

torch = pytest.importorskip("torch")

from streamseg.training.muon import Muon  # noqa: E402
from streamseg.training.recurrent import text as columns  # noqa: E402
from streamseg.training.recurrent.commands import join_requests  # noqa: E402
from streamseg.training.recurrent.data import Use, commonest_words, tabulate  # noqa: E402
from streamseg.training.recurrent.mentors import Mentors  # noqa: E402
from streamseg.training.recurrent.sampler import Sampler  # noqa: E402
from streamseg.training.recurrent.spelling import label_capitals, list_spellings  # noqa: E402
from streamseg.training.recurrent.typography import typeset  # noqa: E402

TEXT = "We met Susan's team at NASA, and it went well. Is the iPhone in May or may it wait? Susan told us."


@pytest.fixture
def turns(tmp_path):
    (tmp_path / "text").write_text("\n\n".join([TEXT] * 40))
    return read_corpus(tmp_path / "text", "punctuated")


def test_the_spelling_list_counts_only_capitals_inside_sentences(turns):
    table = tabulate(turns, Use("text", 1))
    spellings = Spellings(list_spellings([table]))
    assert [spellings.habit(word) for word in ("it", "may", "susan", "NASA", "we")] == [1, 3, ALWAYS, ALWAYS, 0]
    assert list(map(spellings.as_name, ["nasa's", "(iphone),", "susan"])) == ["NASA's", "(iPhone),", "Susan"]
    label_capitals(table, spellings)
    named = [word for word, label in zip(turns[0].words, table.labels[:, columns.CAPITAL], strict=False) if label == 1]
    assert named == ["susan's", "nasa", "iphone", "may", "susan"]


def drawn(turns, shown):
    tables = [tabulate(turns, Use("text", 1, trust=1, shown=shown))]
    vocabulary = commonest_words(tables, 100)
    return Sampler(tables, Lexicon(vocabulary), Spellings([]), torch.device("cpu"), 0.0).draw(
        30_000, seed=0
    ), vocabulary


@pytest.mark.parametrize(("shown", "least", "most"), [(0, 0, 0), (1, 0.85, 0.99)])
def test_marks_are_hidden_or_shown_under_noise(turns, shown, least, most):
    text, _ = drawn(turns, shown)
    endings = text.inputs[text.targets[:, columns.SENTENCE] == 1, columns.ENDING]
    assert least <= ((endings == Ending.STOP) | (endings == Ending.QUESTION)).float().mean() <= most


def test_training_remembers_marks_as_the_kernel_does(turns):
    text, _ = drawn(turns, 0.5)
    left = 0
    for inputs, position in zip(text.inputs.tolist(), text.position.tolist(), strict=True):
        if position == 1:
            left = features.MARK_MEMORY * inputs[columns.MARKED]
        assert not position or inputs[columns.MARKED] == (left > 0)
        left = features.MARK_MEMORY if inputs[columns.ENDING] in PUNCTUATION else left - 1


def test_a_mentor_gives_the_scores_of_its_model():
    from streamseg import load_model
    from streamseg.training.recurrent.jobs import read_weights

    words = " ".join(CLAUSES[:3]).split()
    text, vocabulary = drawn([Turn(words, [len(words) - 1])] * 3, 0)
    context, spellings = load_model("en").open(), load_model("en").spellings
    wanted = [context.append(Word(word)).gap("clause", 0) for word in words[:6]]
    text.inputs[1:7] = 0
    for at, word in enumerate(words[:6], 1):
        identity = features.suffix_id(word), features.RESERVED_IDS + vocabulary.index(word), spellings.habit(word)
        text.inputs[at, [columns.SUFFIX, columns.WORD, columns.HABIT]] = torch.tensor(identity)
    scores = Mentors([read_weights("en")], vocabulary).advise(text)
    assert not text.targets[text.inputs[:, columns.WORD] > features.START_ID, columns.CLAUSE].isnan().any()
    np.testing.assert_allclose(scores[1:7, columns.CLAUSE, 0], wanted, atol=1e-6)


def test_joined_requests_end_where_the_requests_do():
    requests = [Turn(words.split(), [0]) for words in ("play some jazz", "what is salt and pepper")]
    for turn in join_requests(requests, 50):
        assert [index for index, word in enumerate(turn.words) if word in ("jazz", "pepper")] == turn.ends
        assert turn.punct[-1] == (".", "?")[turn.words[-1] == "pepper"]


def test_typeset_text_has_marks_that_end_no_sentence(turns):
    made = typeset(turns, 200)
    assert all(list(map(fold, turn.as_written())) == turn.words for turn in made)
    inner = {word for turn in made for index, word in enumerate(turn.as_written()) if index not in turn.ends}
    assert {"Dr.", "1.", "al."} < inner
    assert all(turn.punct[end] in ".?," for turn in made for end in turn.ends)


def test_muon_steps_equally_far_in_every_direction():
    matrix = torch.nn.Parameter(torch.zeros(6, 4))
    matrix.grad = torch.eye(6, 4) * torch.tensor([5.0, 2, 1, 0.5])
    Muon([{"params": [matrix]}], rate=1.0, decay=0.0).step()
    lengths = -matrix.detach().diagonal() / (0.2 * 6**0.5)
    assert ((lengths > 0.6) & (lengths < 1.3)).all()


@pytest.mark.parametrize("suffix", ["", ".xz", ".gz", ".BZ2"])
def test_a_written_corpus_reads_back(suffix, tmp_path):
    turns = [Turn(["yes", "i", "did"], [0, 2])]
    write_corpus(path := tmp_path / f"out.jsonl{suffix}", turns)
    assert read_corpus(path) == turns
