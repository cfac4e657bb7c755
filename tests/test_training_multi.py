"""The parts of the recipe for `multi` that need no pretrained model."""

import random

import numpy as np
import pytest
from helpers import run

from streamseg import split

torch = pytest.importorskip("torch")

from streamseg.events import Word  # noqa: E402
from streamseg.languages.codes import LANGUAGES  # noqa: E402
from streamseg.languages.evidence import Witness  # noqa: E402
from streamseg.models.recurrent import RecurrentModel  # noqa: E402
from streamseg.training.multi.evidence import build_evidence  # noqa: E402
from streamseg.training.multi.jobs import OUTPUTS  # noqa: E402
from streamseg.training.multi.priming import PrimedNetwork  # noqa: E402
from streamseg.training.multi.speech import OPENERS, with_casual_forms, with_openers, with_soft_stops  # noqa: E402
from streamseg.training.multi.text import read_table, read_turns  # noqa: E402
from streamseg.training.multi.vocabulary import choose_lexicon, weigh_words  # noqa: E402
from streamseg.training.recurrent.data import Use  # noqa: E402
from streamseg.training.recurrent.spelling import label_capitals, list_spellings  # noqa: E402
from streamseg.training.recurrent.text import COMMA, SENTENCE  # noqa: E402
from streamseg.training.recurrent.trainer import Run, Schedule, Trainer  # noqa: E402
from streamseg.writing.capitals import Spellings  # noqa: E402

FRENCH = "Oui, je crois que oui, mais il ne viendra pas, lui.\nEst-ce vrai ?\n\nNon.\n"


@pytest.fixture
def french(tmp_path):
    (tmp_path / "fr.txt").write_text(FRENCH, "utf-8")
    return tmp_path / "fr.txt"


def test_a_clause_ends_at_a_mark_between_long_stretches(french, tmp_path):
    first, second = read_turns(french, "clause")
    assert [first.words[end] for end in first.ends] == ["oui", "lui", "vrai"]
    assert (first.punct[-1], first.as_written()[-1], second.words) == ("?", "vrai?", ["non"])
    (tmp_path / "zh.txt").write_text("对了今天，我们去了公园，可是没有看到他。\n", "utf-8")
    assert read_turns(tmp_path / "zh.txt", "clause")[0].ends == [9, 16]


def test_a_colon_is_mostly_a_full_stop_in_speech(tmp_path):
    (tmp_path / "fr.txt").write_text("Oui, je crois ; non.\n", "utf-8")
    table = read_table(tmp_path / "fr.txt", Use("fr", 1.0))
    assert with_soft_stops(table).teacher[:, SENTENCE].tolist() == pytest.approx([0, 0, 0.6, 1], abs=0.001)
    assert with_soft_stops(table).teacher[:, COMMA].tolist() == pytest.approx([1, 0, 0.4, 0], abs=0.001)
    assert table.labels[:, SENTENCE].tolist() == [0, 0, 0, 1]


def test_sentences_get_the_openers_and_casual_words_of_speech(tmp_path, monkeypatch):
    monkeypatch.setitem(OPENERS, "nl", {"En": 100})
    (tmp_path / "nl.txt").write_text("Dat zegt Jan.\nJan weet dat.\nEn u ook.\n\nDat klopt.\n" * 2, "utf-8")
    table = read_table(tmp_path / "nl.txt", Use("nl", 1.0))
    label_capitals(table, Spellings(list_spellings([table])))
    table = with_openers(table, "nl")
    words = [table.spellings[number] for number in table.spelling]
    assert " ".join(words[:14]) == "En dat zegt Jan. En Jan weet dat. En u ook. En dat klopt."
    assert table.turn_sizes.tolist() == [11, 14, 3]
    assert table.labels[:, SENTENCE].tolist() == [word.endswith(".") for word in words]

    monkeypatch.setattr("streamseg.training.multi.speech.CASUAL_SHARE", 1)
    casual = with_casual_forms(table, "nl")
    assert [casual.spellings[number] for number in casual.spelling] == ["je" if word == "u" else word for word in words]


def test_a_primed_network_learns_and_exports_the_sum_of_its_parts(french, tmp_path):
    tables = [read_table(french, Use("fr", 1.0, trust=1, borrows=0))]
    lexicon = choose_lexicon(weigh_words(tables))
    torch.manual_seed(0)
    network = PrimedNetwork(lexicon, torch.randn(lexicon.rows, 6), 16, (16,), 16)
    network.sparse = True
    Trainer(network, tables, Schedule(40_000, rows=4, rate=1e-2, dropout=0, forget=0), Run(tmp_path / "ck")).train()
    context = RecurrentModel(network.export(OUTPUTS, True)).open()
    scores = [context.append(Word(word)).gap("sentence", 1) for word in read_turns(french, "clause")[0].words]
    assert np.argmax(scores[1:]) == 10  # after "lui"


def test_a_new_language_starts_from_multi(tmp_path):
    rng = random.Random(0)

    def clause():
        return " ".join(["kiu", *rng.choices(["hundo", "ŝipo", "ĝardeno", "ĉevalo"], k=rng.randint(3, 6)), "estas"])

    text = " ".join(f"{clause().capitalize()}, {clause().replace('kiu', 'sed')} ĉi." for _ in range(200))
    (tmp_path / "text.txt").write_text(text, "utf-8")
    assert "multi before" in run("train", tmp_path / "text.txt", "--out", tmp_path / "new.ssm").stdout.decode()
    said = "kiu ŝipo hundo ŝipo estas sed hundo ĉevalo ŝipo estas ĉi kiu hundo ĝardeno hundo estas"
    assert split(said, tmp_path / "new.ssm", unit="clause", punctuate=True)[:2] == [
        "Kiu ŝipo hundo ŝipo estas,",
        "sed hundo ĉevalo ŝipo estas ĉi.",
    ]


def test_evidence_points_to_the_language_that_has_the_word():
    shares = {code: {f"word{'abcdefghijk'[at]}": 0.5, "shared": 0.5} for at, code in enumerate(LANGUAGES[:-1])}
    evidence = Witness(build_evidence(shares, Spellings([]))).evidence
    assert [np.argmin(list(evidence[word].costs)) for word in ("wordb", "wordd", "नमस्ते")] == [1, 3, 11]
    assert not any(evidence["shared"].costs[:-1])
