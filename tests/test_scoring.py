import gzip
import json

import numpy as np
import pytest
from helpers import CLAUSES, TURNS, run

from streamseg import InputError
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.report import errors_in_context
from streamseg.training.scoring import Counts, Outcome, bootstrap_f1, truth

LINES = "\n\n".join("\n".join(turn) for turn in TURNS)

#  truth  a b | c d | e f ||  g | h i ||
#  cuts   a b | c | d e f ||  g | h i ||
BY_HAND = [Turn(list("abcdef"), [1, 3, 5]), Turn(list("ghi"), [0, 2])]
SCORES = np.array([0.1, 0.9, 0.6, 0.3, 0.1, 1, 0.8, 0.2, 1])
OUTCOME = Outcome(*truth(BY_HAND), SCORES > 0.5, SCORES, np.array([0, 3, 3, 0, 0, 0, 0, 0, 0]), np.zeros(9))


def test_metrics_worked_by_hand():
    inner, whole = OUTCOME.counts(), OUTCOME.counts(turn_ends=True)
    assert (inner, whole) == (Counts(2, 1, 1), Counts(4, 1, 1))
    assert (inner.precision, inner.recall, inner.f1, inner.su_error) == pytest.approx([2 / 3] * 4)
    assert (whole.f1, whole.su_error) == pytest.approx((0.8, 0.4))
    assert OUTCOME.segment_error_rate() == pytest.approx(2 / 5)
    assert OUTCOME.mean_wait == 2
    low = OUTCOME.counts(threshold=0.25)
    assert (low.precision, low.recall, low.f1) == pytest.approx((3 / 4, 1, 6 / 7))


def test_the_interval_resamples_whole_dialogues():
    assert bootstrap_f1(OUTCOME, np.repeat([0, 1], [6, 3])) == (0.5, 1.0)


def test_errors_in_context():
    errors = errors_in_context(BY_HAND, OUTCOME.ends, OUTCOME.cuts, 10)
    assert sorted(map(tuple, map(dict.values, errors))) == [
        ("false negative", "a b <b> c d <b> * e f <b>"),
        ("false positive", "a b <b> c * d <b> e f <b>"),
    ]


def test_eval_agrees_with_scoring_the_pipe(tmp_path, model):
    (tmp_path / "corpus.txt").write_text(LINES)
    report = json.loads(
        run("eval", tmp_path / "corpus.txt", "--model", model, "--json", "--plot", tmp_path / "sweep.png").stdout
    )
    lasts = np.cumsum([len(line.split()) for line in run("--model", model, stdin=LINES).lines])
    turn_ends = set(np.cumsum([len(" ".join(turn).split()) for turn in TURNS]))
    cuts, ends = set(lasts) - turn_ends, set(np.cumsum([len(clause.split()) for clause in CLAUSES])) - turn_ends
    assert report["f1"] == pytest.approx(2 * len(cuts & ends) / (len(cuts) + len(ends)))
    assert report["f1_interval"][0] <= report["f1"] <= report["f1_interval"][1]
    assert (len(report["sweep"]), (tmp_path / "sweep.png").read_bytes()[1:4]) == (19, b"PNG")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("lines.txt", b"hello there\nhow are you\n\nfine"),
        ("windows.txt", b"\xef\xbb\xbf\r\nHello\tthere \r\nHow are you\r\n \r\n\r\nFINE\r\n"),
        ("prose.txt", b"Hello, there. How\nare you?\n\nFine."),
        ("lines.txt.gz", gzip.compress(b"hello there\nhow are you\n\nfine", mtime=0)),
        (
            "corpus.jsonl",
            b'{"words": ["hello", "there", "how", "are", "you"], "ends": [1, 4]}\n\n{"words": ["fine"], "ends": [0]}',
        ),
    ],
)
def test_every_form_of_corpus_gives_the_same_turns(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    turns = [(" ".join(turn.words), turn.ends) for turn in read_corpus(tmp_path / name)]
    assert turns == [("hello there how are you", [1, 4]), ("fine", [0])]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", b"", "no words"),
        ("a.txt", b"RIFF\0\0\0\0\xe9", "UTF-8"),
        ("a.jsonl", b'# my corpus\n{"words": ["a"], "ends": [0]}', "line 1"),
        ("a.xz", b"plain", "cannot be read"),
        ("a.jsonl", b'{"words": ["a"], "ends": [0]}\n{"text": "a"}', "line 2.*words"),
        ("a.jsonl", b'{"words": ["a"], "ends": [1]}', "outside"),
        ("a.jsonl", b'{"words": ["a"], "ends": [0], "start": []}', "one entry per word"),
    ],
)
def test_a_wrong_corpus_is_explained(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_corpus(tmp_path / name)
