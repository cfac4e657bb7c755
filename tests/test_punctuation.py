import pytest
from helpers import CLAUSES, fed, pushed, speech, texts

from streamseg import Segmenter, split
from streamseg.core import cutter
from streamseg.normalise import fold, normalise
from streamseg.writing.marks import BRACKET, LONE, QUOTE, TAG, Ending, read_form
from streamseg.writing.punctuation import ends_sentence


@pytest.mark.parametrize(
    "text", ["i spoke to Dr. Smith about it", "tell me a. joke", "she lives in the U.S. now", "open the. door"]
)
def test_a_stray_full_stop_does_not_cut(text):
    assert split(text) == [text]


def test_the_last_words_of_a_punctuated_sentence_stay_with_it(monkeypatch):
    texts = ["Thanks. It's about politics in general I think.", "Good. We were running in Texas right."]
    assert [len(split(text)) for text in texts] == [2, 2]
    monkeypatch.setattr(cutter, "TAIL_ODDS", 1.0)
    assert 3 in [len(split(text)) for text in texts]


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


@pytest.mark.parametrize(
    ("word", "form"),
    [
        ("word", (Ending.NONE, 0, False)),
        ("Word,", (Ending.COMMA, 0, True)),
        ("NASA.", (Ending.STOP, 0, False)),
        ("p.m.", (Ending.DOTTED, 0, False)),
        ('"Why?"', (Ending.QUESTION, QUOTE + 3 * QUOTE, True)),
        ("said.)", (Ending.STOP, 3 * BRACKET, False)),
        ("so...", (Ending.ELLIPSIS, 0, False)),
        ("kids'", (Ending.NONE, 0, False)),
        ("th-", (Ending.NONE, 0, False)),
        ("¿Qué", (Ending.NONE, 0, True)),
        ("है।", (Ending.STOP, 0, False)),
        ("吗？", (Ending.QUESTION, 0, False)),
        ("好、", (Ending.COMMA, 0, False)),
        ("ماذا؟", (Ending.QUESTION, 0, False)),
        ("[Music]", (Ending.NONE, TAG, True)),
        ("!", (Ending.EXCLAMATION, LONE, False)),
    ],
)
def test_how_a_word_is_written(word, form):
    assert read_form(word) == form


@pytest.mark.parametrize(
    "sentences",
    [
        ["Strange as it sounds, the bridge is made of paper.", "Trucks use it daily."],
        ["Turn to p. 40 and ask Prof. Okoro about the U.K. figures.", "She has them."],
        ["The code is 9 0 2 1.", "Type it in twice."],
        ["Follow these steps.", "1. Open the lid.", "2. Take out the filter."],
        ['He yelled "Watch out!" and ran across the road.', "Nobody was hurt."],
        ["Das weiß ich nicht.", "Wir fragen morgen den Lehrer.", "Kommst du mit?"],
    ],
)
def test_punctuated_text_is_trusted_and_left_alone(sentences):
    assert split(" ".join(sentences), unit="sentence") == sentences
    assert " ".join(split(" ".join(sentences), punctuate=True)) == " ".join(sentences)


def test_a_recognisers_full_stop_at_a_pause_is_not_trusted():
    words = "We expect strong growth in. Revenue for the rest of the year.".split()
    starts = [0.3 * index + 0.8 * (index > 4) for index in range(len(words))]
    timed = [{"word": word, "start": at, "end": at + 0.28} for word, at in zip(words, starts, strict=True)]
    assert texts(fed([{"words": timed}], unit="sentence")) == [" ".join(words)]


def test_ignoring_punctuation_hides_marks_and_case():
    words = [word.title() + "." * (index % 7 == 3) for index, word in enumerate(speech(200))]
    hidden, bare = pushed(words, ignore_punctuation=True, decisions=True), pushed(speech(200), decisions=True)
    assert [event.score for event in hidden] == [event.score for event in bare]


@pytest.mark.parametrize("model", ["en", "en-open"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_names_get_their_capitals(model, case):
    text = "On Friday I showed my iPhone to David at NASA in Texas."
    assert split(case(text[:-1]), model, unit="sentence", punctuate=True)[0].replace(",", "") == text


@pytest.mark.parametrize("word", ["ann@example.org", "https://example.org/a", "example.com", "[music]", "<unk>"])
def test_addresses_and_tags_are_never_touched(word):
    assert split(word, punctuate=True) == [word]
    assert word in " ".join(split(f"you can find it at {word} we hope that you like it", punctuate=True)).split()


def test_a_sentence_starts_after_a_tag():
    assert " ".join(split("[Music] thanks for watching [Music]", punctuate=True)).startswith("[Music] Thanks for")


def test_an_acronym_among_small_letters_stays_one():
    assert "XQZ" in " ".join(split("we sent the XQZ form to them", punctuate=True))


def test_a_stream_that_marks_its_sentences_is_expected_to_go_on_doing_so(monkeypatch):
    def scores(opening):
        events = pushed([*opening.split(), *speech(50)], unit="sentence", decisions=True)
        return [event.score for event in events if event.type == "decision"][2:-1]

    doubted = scores("Good morning.")
    monkeypatch.setattr(cutter, "MARKED_WORDS", 0)
    assert sum(doubted) < sum(scores("Good morning."))
