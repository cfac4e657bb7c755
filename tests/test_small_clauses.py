"""The rule that labels small clauses, on parses written out here so that no parser need be installed."""

import pytest
from helpers import run

from streamseg import InputError
from streamseg.training import small_clauses
from streamseg.training.corpus import Turn, read_corpus
from streamseg.training.folder import first_words, read_with_spellings, write_corpus

spacy = pytest.importorskip("spacy")

PARTS_OF_SPEECH = {"V": "VERB", "M": "AUX", "C": "CCONJ", "R": "ADV", "U": "INTJ", "N": "NOUN"}
# word:tag:relation:head, and "/" where a clause ends
PARSES = [
    "most:JJ:amod:1 people:NN:nsubj:4 / that:WDT:nsubj:3 move:VBP:relcl:1 / die:VBP:ROOT:4 quickly:RB:advmod:4",
    "lock:VB:ROOT:0 it:PRP:dobj:0 / and:CC:cc:0 close:VB:conj:0 that:DT:dobj:3",
    "they:PRP:nsubj:1 trip:VBP:ROOT:1 and:CC:cc:1 fall:VBP:conj:1",
    "i:PRP:nsubj:1 want:VBP:ROOT:1 to:TO:aux:3 go:VB:xcomp:1",
    "and:CC:cc:5 when:WRB:advmod:3 i:PRP:nsubj:3 left:VBD:advcl:5 / she:PRP:nsubj:5 cried:VBD:ROOT:5",
    "it:PRP:nsubj:1 was:VBD:ROOT:1 you:PRP:nsubj:3 know:VBP:parataxis:1 fine:JJ:acomp:1",
    "i:PRP:nsubj:1 think:VBP:ROOT:1 / he:PRP:nsubj:4 will:MD:aux:4 go:VB:ccomp:1",
]


def parsed(text):
    words, tags, relations, heads = zip(*(part.split(":") for part in text.split() if part != "/"), strict=True)
    kinds = [PARTS_OF_SPEECH.get(tag[0], "X") for tag in tags]
    vocabulary = spacy.vocab.Vocab(lex_attr_getters={spacy.attrs.LOWER: str.lower})
    return spacy.tokens.Doc(vocabulary, words, tags=tags, pos=kinds, deps=relations, heads=list(map(int, heads)))


@pytest.mark.parametrize("text", PARSES)
def test_the_rule(text):
    doc, sizes = parsed(text), [len(clause.split()) for clause in text.split("/")]
    ends = [sum(sizes[: number + 1]) - 1 for number in range(len(sizes))]
    assert small_clauses.clause_ends(doc, [token.text for token in doc]) == ends


def test_labelling_keeps_the_words_and_their_spellings(tmp_path):
    class Parser:
        def pipe(self, texts, batch_size):
            assert list(texts) == ["Lock it and close that.", "They trip and fall!"]
            return iter([parsed(PARSES[1].replace("that:", "that.:")), parsed(PARSES[2])])

    (tmp_path / "in.txt").write_text("Lock it and close that. They trip and fall!")
    write_corpus(tmp_path / "out.jsonl.xz", small_clauses.label(read_corpus(tmp_path / "in.txt"), Parser()))
    (turn,) = read_corpus(tmp_path / "out.jsonl.xz")
    assert (turn.ends, " ".join(turn.as_written())) == ([1, 4, 8], (tmp_path / "in.txt").read_text())


def test_a_missing_parser_is_named(tmp_path):
    (tmp_path / "in.txt").write_text("It rains. We stay.")
    result = run("label", tmp_path / "in.txt", "--out", tmp_path / "out.jsonl", "--parser", "no_such_parser")
    assert (result.returncode, "spacy download no_such_parser" in result.stderr) == (2, True)


def test_spellings_may_lie_beside_a_corpus(tmp_path):
    (tmp_path / "written").mkdir()
    write_corpus(tmp_path / "a.jsonl", [Turn(["dr", "who"], [1], punct=["", "?"]), Turn(["yes"], [0])])
    (tmp_path / "written" / "a.jsonl").write_text('{"0": "Dr."}\n{}\n')
    turns = read_with_spellings(tmp_path / "a.jsonl")
    assert [turn.as_written() for turn in turns] == [["Dr.", "who?"], ["yes"]]
    assert [len(first_words(turns, words)) for words in (2, 3, None)] == [1, 2, 2]
    (tmp_path / "written" / "a.jsonl").write_text("{}\n")
    with pytest.raises(InputError, match="one map of spellings for each turn"):
        read_with_spellings(tmp_path / "a.jsonl")
