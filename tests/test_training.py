import csv
import json
import lzma
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import CLAUSES, run, speech

import streamseg
from streamseg.events import Word
from streamseg.models import features
from streamseg.models.lexicon import Lexicon
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.holdout import hold_out


def toy_turns(count, seed=0):
    """A language whose clauses end in "stop", with everything that a corpus line can hold."""
    rng, vocabulary = random.Random(seed), sorted(set(speech(60)))
    for number in range(count):
        words = [word for _ in range(4) for word in [*rng.sample(vocabulary, rng.randint(2, 5)), "stop"]]
        starts = np.cumsum([rng.choice([0.2, 1.0]) for _ in words]).round(2)
        yield {
            "dialogue": number // 10,
            "speaker": "AB"[number % 2],
            "words": words,
            "ends": [index for index, word in enumerate(words) if word == "stop"],
            "pos": ["VB" if word == "stop" else "NN" for word in words],
            "punct": ["." if word == "stop" else "" for word in words],
            "start": starts.tolist(),
            "end": (starts + 0.2).tolist(),
        }


def write_corpus(path, count, seed=0):
    path.write_bytes(lzma.compress("\n".join(map(json.dumps, toy_turns(count, seed))).encode()))
    return path


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "toy.train.jsonl.xz", 150)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def trained(*arguments):
    result = run("train", *arguments)
    assert result.returncode == 0, result.stderr
    return float(re.search(r"inner F1 (\S+)", result.stdout.decode())[1])


@pytest.mark.parametrize(("separator", "tags"), [("\n", "none"), (". ", "bundled")])
def test_the_papers_network_learns_from_plain_text(tmp_path, separator, tags):
    text = " ".join(word for turn in toy_turns(150) for word in turn["words"]).replace("stop ", "stop" + separator)
    (tmp_path / "data.txt").write_text(text)
    assert trained(tmp_path / "data.txt", "--out", tmp_path / "m.ssm", "--tags", tags) > 0.95
    assert streamseg.split("we like it stop at first stop", tmp_path / "m.ssm") == ["we like it stop", "at first stop"]
    assert {path.name for path in tmp_path.iterdir()} == {"data.txt", "m.ssm"}


def test_training_is_seeded(corpus, tmp_path):
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        trained(corpus, "--out", tmp_path / name, "--seed", seed, "--kind", "paper")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


@pytest.mark.parametrize(
    ("text", "out", "cause"),
    [("\n".join(CLAUSES), "m", "at least 1000 words"), ("a", "data", "overwrite"), ("a", "no/m", "folder")],
)
def test_what_is_missing_is_named(tmp_path, text, out, cause):
    (tmp_path / "data").write_text(text)
    result = run("train", tmp_path / "data", "--out", tmp_path / out)
    assert (result.returncode != 0, cause in result.stderr, (tmp_path / "data").read_text()) == (True, True, text)


def test_holding_out_keeps_every_word_and_boundary_once():
    training, dev = hold_out([Turn(list(map(str, range(5000))), list(range(4, 5000, 5)))], seed=0)
    assert sorted(int(word) for turn in training + dev for word in turn.words) == list(range(5000))
    assert sorted(int(turn.words[end]) for turn in training + dev for end in turn.ends) == list(range(4, 5000, 5))
    assert 500 < sum(len(turn.words) for turn in dev) < 1000


@pytest.mark.parametrize("how", [("--kind", "recurrent", "--words", 500_000), ("--from", "en", "--words", 120_000)])
def test_the_recurrent_model_learns(torch, corpus, tmp_path, how):
    assert trained(corpus, "--out", tmp_path / "m.ssm", *how) > 0.9
    assert "comma" in streamseg.load_model(tmp_path / "m.ssm").outputs
    assert list(streamseg.load_model(tmp_path / "m.ssm").thresholds) == ["sentence"] + ["clause", "small-clause"] * (
        "en" in how
    )


def test_punctuated_text_in_a_new_language_teaches_marks_and_capitals(torch, tmp_path):
    rng, words = (
        random.Random(0),
        [first + second for first in ("zu", "ki", "vo", "xe") for second in ("lq", "rz", "pq")],
    )

    def sentence():
        middle = [*rng.sample(words, 3), rng.choice(["Qarl", "eZed", "zulq,"]), *rng.sample(words, 2)]
        return " ".join([rng.choice(words).title(), *middle, rng.choice(["finq.", "finq.", "askq?"])])

    (tmp_path / "data.txt").write_text("\n\n".join(" ".join(sentence() for _ in range(4)) for _ in range(200)))
    assert trained(tmp_path / "data.txt", "--out", tmp_path / "m.ssm", "--words", 250_000) > 0.95
    text = "kilq vorz xepq zurz qarl kirz volq finq zupq kipq xelq vopq ezed xerz kilq askq"
    assert streamseg.split(text, tmp_path / "m.ssm", punctuate=True) == [
        "Kilq vorz xepq zurz Qarl kirz volq finq.",
        "Zupq kipq xelq vopq eZed xerz kilq askq?",
    ]


def test_punctuated_english_starts_from_the_open_model(torch, corpus, tmp_path):
    result = run("train", corpus, "--out", tmp_path / "m.ssm", "--words", 15_000)
    assert b"en-open before" in result.stdout
    assert set(streamseg.load_model(tmp_path / "m.ssm").outputs) >= set(streamseg.load_model("en-open").outputs)


def toy_trainer(corpus, checkpoint, **changes):
    import torch

    from streamseg.training.recurrent.data import Use, commonest_words, tabulate
    from streamseg.training.recurrent.network import Network
    from streamseg.training.recurrent.trainer import Run, Schedule, Trainer

    tables = [
        tabulate(read_corpus(corpus), Use("toy", 1, "clause", trust=1, by_speaker=True, lends_times=1, edited=True))
    ]
    torch.manual_seed(0)
    network = Network(Lexicon(commonest_words(tables, 100)), 8, (8,), 8)
    return Trainer(network, tables, replace(Schedule(6000, 2, 1e-2), **changes), Run(checkpoint, device="cpu"))


def test_a_resumed_run_ends_where_an_unbroken_one_does(torch, corpus, tmp_path):
    unbroken, broken = toy_trainer(corpus, tmp_path / "none"), toy_trainer(corpus, tmp_path / "saved")
    unbroken.train()
    broken.train_one_draw()
    broken.save(tmp_path / "saved")
    resumed = toy_trainer(corpus, tmp_path / "saved")
    resumed.train()
    assert resumed.network.export([], False) == unbroken.network.export([], False)
    with pytest.raises(streamseg.InputError, match="other data or settings"):
        toy_trainer(corpus, tmp_path / "saved", rate=1).train()


def test_training_and_inference_bucket_times_alike(torch, corpus):
    from streamseg.training.recurrent.data import Use, tabulate

    turn = read_corpus(corpus)[0]
    words, model = turn.as_words(), streamseg.load_model("en")
    codes = [model.encode(word, previous) for word, previous in zip(words, [Word("x"), *words], strict=False)]
    assert tabulate([turn], Use("toy", 1)).timing()[:, :2].tolist() == [
        [code >> 32 & 0xF, code >> 36 & 0xF] for code in codes
    ]


def test_targets_line_up_with_their_words(torch, corpus, tmp_path):
    trainer = toy_trainer(corpus, tmp_path / "none")
    text = trainer.sampler.draw(5000, seed=0)
    targets = text.row_targets()[:, 0]
    known = ~targets.isnan()
    is_stop = text.inputs[:, 4] == trainer.sampler.lexicon.word_id("stop")
    for back in (0, 3):
        assert (is_stop.roll(back) == (targets[:, back] == 1))[known[:, back]].float().mean() > 0.96
        assert not known[text.position <= back, back].any()
    assert not known[text.inputs[:, 4] == features.END_ID, 0].any()


def test_a_teacher_labels_corpora_that_a_recipe_learns_from(torch, corpus, tmp_path):
    transformers = pytest.importorskip("transformers")
    from streamseg.training.recurrent.jobs import train_bundled
    from streamseg.training.recurrent.recipes import RECIPES, Base, Course, Use
    from streamseg.training.recurrent.trainer import Run, Schedule

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "st", "##op", *sorted(set(speech(60)))]
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder" / "vocab.txt").write_text("\n".join(vocabulary))
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(
        tmp_path / "encoder"
    )
    data = "--clauses", corpus, "--sentences", corpus, "--later-clauses", corpus
    toy = "--encoder", tmp_path / "encoder", "--steps", 120, "--batch", 8, "--rate", 0.02
    assert run("teacher", corpus, "--out", tmp_path / "teacher", *data, *toy).returncode == 0
    is_stop = np.array([word == "stop" for turn in toy_turns(150) for word in turn["words"]])
    with np.load(tmp_path / "teacher" / "toy.train.npz") as labels:
        assert all(((labels[name] > 50) == is_stop).mean() > 0.97 for name in ("unit", "unit_open", "period"))

    write_corpus(tmp_path / "toy.dev.jsonl.xz", 20, seed=1)
    course = Course(Schedule(60_000, 8, 2e-2))
    base = Base((Use("toy", 1, trust=0),), (course, course), course, width=16, layers=(16,), head=16)
    dev = {"clause_dev": ("toy",), "sentence_dev": ("toy",), "small_clause_dev": ("toy",), "written_dev": ("toy",)}
    uses = (Use("toy", 1, "small-clause", anchor=0.5, punctuated=True, shown=0.3),)
    recipe = replace(
        RECIPES["en"], base=base, uses=uses, hard_uses=uses, course=course, settling=(course,), head=24, **dev
    )
    from streamseg.models.recurrent import RecurrentModel

    model = RecurrentModel(train_bundled(recipe, tmp_path, tmp_path / "teacher", None, Run(tmp_path / "checkpoint")))
    assert streamseg.split("we like it stop at first stop", model) == ["we like it stop", "at first stop"]
    assert streamseg.split("we like it stop at first stop", model, unit="small-clause")[1] == "at first stop"


def test_the_open_recipe_touches_no_switchboard_data(torch):
    from streamseg.training.recurrent.recipes import RECIPES

    recipe = RECIPES["en-open"]
    names = [*(use.name for use in (*recipe.base.uses, *recipe.uses)), *recipe.clause_dev, *recipe.sentence_dev]
    assert (recipe.clause_array, [name for name in names if Path(name).name.startswith("sw")]) == ("unit_open", [])


def test_the_papers_study(tmp_path):
    result = run("paper", write_corpus(tmp_path / "toy.jsonl.xz", 100), "--out", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    with (tmp_path / "out" / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [sum(row["split"] == split for row in rows) for split in ("small", "large")] == [180, 30]
    assert max(float(row["inner_f"]) for row in rows) == 1
    assert (tmp_path / "out" / "triggers.csv").read_text().splitlines()[1].startswith("stop,")
    assert {"figure1.png", "figure2.png", "figure3.png", "errors.md", "results.md"} < {
        p.name for p in (tmp_path / "out").iterdir()
    }
