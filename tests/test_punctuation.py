import pytest
from helpers import CLAUSES, pushed, texts

from streamseg import Segmenter, split
from streamseg.normalise import fold, normalise
from streamseg.writing.punctuation import ends_sentence


@pytest.mark.parametrize(
    "text", ["i spoke to Dr. Smith about it", "tell me a. joke", "she lives in the U.S. now", "open the. door"]
)
def test_a_stray_full_stop_does_not_cut(text):
    assert split(text) == [text]


def test_a_sentence_mark_is_honoured_unless_ignored():
    text = "I bought some milk. From the corner shop."
    assert split(text) == ["I bought some milk.", "From the corner shop."]
    assert split(text, ignore_punctuation=True) == [text]


def test_a_final_sentence_mark_needs_no_lookahead_but_a_partial_one_does():
    assert texts(Segmenter().feed("I will call you tomorrow.")) == ["I will call you tomorrow."]
    assert Segmenter().feed({"text": "I will call you tomorrow.", "final": False}) == []


@pytest.mark.parametrize(
    ("word", "ends"),
    [
        ("done.", True),
        ('said."', True),
        ("why?", True),
        ("I.", True),
        ("好。", True),
        ("Mr.", False),
        ("P.", False),
        ("p.m.", False),
        ("well...", False),
        ("yes,", False),
    ],
)
def test_which_marks_end_sentences(word, ends):
    assert ends_sentence(word) == ends


@pytest.mark.parametrize("options", [{}, {"window": 2}, {"window": 10}, {"eager": True}, {"unit": "sentence"}])
def test_punctuating_changes_only_marks_and_capitals(options):
    words = " ".join(CLAUSES).split()
    plain, marked = texts(pushed(words, **options)), texts(pushed(words, punctuate=True, **options))
    assert [" ".join(map(fold, text.split())) for text in marked] == plain
    assert {text[-1] for text in marked} >= {".", "?"}
    assert not {"i", "i'm", "i,"} & set(" ".join(marked).split())
    for before, after in zip([".", *marked], marked, strict=False):
        assert before[-1] not in ".?" or after[0].isupper()


@pytest.mark.parametrize("punctuate", [False, True])
def test_a_mark_set_apart_stays_with_its_word(punctuate):
    text = "I called her , but she was out . Where did she go ? I have no idea ."
    assert (
        " | ".join(split(text, punctuate=punctuate))
        == "I called her , | but she was out . | Where did she go ? | I have no idea ."
    )


def test_punctuated_text():
    assert split("where did you put my keys\n\ni think i lost them", punctuate=True) == [
        "Where did you put my keys?",
        "I think I lost them.",
    ]


@pytest.mark.parametrize("text", ["It works!", "Is it done?", 'He said "no."', "Well,", "iPhone sales fell."])
def test_an_existing_mark_is_never_doubled(text):
    assert split(text, punctuate=True) == [text]


@pytest.mark.parametrize(
    "spellings",
    [
        ("uh", "%HESITATION", "Uh,", "er"),
        ("uh-huh", "mhmm", "Mm-hmm.", "uhhuh", "mmhm"),
        ("okay", "OK", "O.K.", "ok"),
        ("don't", "DON’T", "\"Don't"),
        ("7", "42", "3.14", "1,000"),
        ("straße", "STRASSE"),
    ],
)
def test_spellings_of_one_word_share_a_key(spellings):
    assert len(set(map(normalise, spellings))) == 1


def test_real_words_keep_their_own_keys():
    words = ["hesitation", "him", "mum", "am", "her", "ha", "m", "привет"]
    assert list(map(normalise, words)) == words
