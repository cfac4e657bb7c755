import json
import random
import re

import pytest
from helpers import DATA, fed, texts, words_of
from piping import piped

from streamseg import InputError, Segmenter
from streamseg.inputs import formats
from streamseg.normalise import fold

EXAMPLES = sorted((DATA / "asr").iterdir())
TWO_TURNS = [line.split() for line in (DATA / "two-turns.txt").read_text().splitlines()]
ENDS_TURNS = ("assemblyai", "ctm", "deepgram", "hermes", "speechmatics", "wyoming")
UNTIMED = ("deepgram-flux", "wyoming", "wyoming-delta", "sherpa-onnx-python", "vosk-mqtt", "vosk-multiline")


def format_of(example):
    return max((name for name in formats.decoders() if example.name.startswith(name)), key=len)


def needed_options(example):
    return {"format": format_of(example)} if format_of(example) in ("ctm", "whisper-streaming") else {}


def messages_of(name):
    return [json.loads(line) for line in (DATA / "asr" / name).read_text().splitlines() if line.startswith("{")]


def test_every_decoder_has_an_example():
    assert set(map(format_of, EXAMPLES)) == formats.decoders().keys() - {"native", "text"}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
@pytest.mark.parametrize("options", [{}, {"finals_only": True}, {"eager": True}, {"model": "paper"}, "forced"])
def test_an_example_gives_its_words(example, options):
    options = {"format": format_of(example)} if options == "forced" else options | needed_options(example)
    events, problems = piped(example.read_bytes(), turn_ends=True, **options)
    assert problems == []
    assert list(map(fold, words_of(events))) == TWO_TURNS[0] + TWO_TURNS[1]
    assert sum(event.type == "turn_end" for event in events) == (2 if example.name.startswith(ENDS_TURNS) else 1)


@pytest.mark.parametrize("example", [path for path in EXAMPLES if path.stem not in UNTIMED], ids=lambda path: path.name)
def test_times_become_seconds(example):
    events, _ = piped(example.read_bytes(), details=True, **needed_options(example))
    assert 0.29 <= events[0].start <= 0.61
    assert events[-1].end == pytest.approx(2.13 if "hermes" in example.name else 9.33, abs=0.51)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_how_the_bytes_arrive_or_are_saved_changes_nothing(example):
    data, options, rng = example.read_bytes(), needed_options(example), random.Random(0)
    expected = piped(data, **options)
    assert piped(data, sizes=lambda: rng.randint(1, 9), **options) == expected
    assert piped(b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"), sizes=lambda: 1, **options) == expected


@pytest.mark.parametrize(
    "example",
    [path for path in EXAMPLES if not re.search("multiline|subtitles|wyoming", path.name)],
    ids=lambda path: path.name,
)
def test_python_reads_an_example_line_by_line_as_the_pipe_does(example):
    options = needed_options(example)
    assert fed(example.read_text().splitlines(), **options) == piped(example.read_bytes(), **options)[0]


@pytest.mark.parametrize("name", ["ctm.txt", "whisper-streaming.txt", "whisper-streaming-server.txt"])
def test_columns_are_not_segmented_as_speech(name):
    data = (DATA / "asr" / name).read_bytes()
    with pytest.raises(InputError, match=f"--format {name[:3]}"):
        piped(data)
    with pytest.raises(InputError, match="--format"):
        Segmenter().feed(data.splitlines()[-1])


def test_speech_that_starts_with_numbers_is_speech():
    assert words_of(fed(["10 20 30 go\n1 2 3 go"])) == ["10", "20", "30", "go", "1", "2", "3", "go"]


@pytest.mark.parametrize(
    "message", [{"transcript": "hello"}, {"text": "hi", "is_final": False}, {"partial": "hi", "segments": []}]
)
def test_an_unknown_or_ambiguous_message_names_the_option(message):
    with pytest.raises(InputError, match="--format"):
        Segmenter().feed(message)


@pytest.mark.parametrize("name", ["aws.jsonl", "google-v1.jsonl", "google-v2.jsonl"])
def test_the_python_sdks_snake_case(name):
    text = (DATA / "asr" / name).read_text().replace('"Type"', '"ItemType"')
    snake = re.sub(r'"(\w+)":', lambda key: re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key[0]).lower(), text)
    assert piped(snake.encode()) == piped((DATA / "asr" / name).read_bytes())


def test_interleaved_channels_stay_apart():
    def on_channel(message, index):
        key = "channel_index" if message["type"] == "Results" else "channel"
        return message | {key: [index, 2]}

    messages = messages_of("deepgram.jsonl")
    events = fed([on_channel(message, index) for message in messages for index in (0, 1)])
    for channel in "01":
        assert texts([event for event in events if event.stream == channel]) == texts(fed(messages))


def test_speakers_are_carried_over():
    assert {event.speaker for event in fed(messages_of("speechmatics.jsonl"))} == {"S1", "S2"}


def test_hermes_sites_share_a_topic_and_other_topics_are_not_input():
    segmenter, events = Segmenter(), []
    for topic, site, text in [
        ("asr/partialTextCaptured", "hall", "open the"),
        ("asr/partialTextCaptured", "den", "tell me"),
        ("tts/say", "den", "this is the assistant"),
        ("asr/textCaptured", "hall", "open the door"),
        ("asr/textCaptured", "den", "tell me a joke"),
    ]:
        events += segmenter.feed({"text": text, "siteId": site, "sessionId": None}, f"hermes/{topic}")
    assert [(event.siteId, event.text) for event in events] == [("hall", "open the door"), ("den", "tell me a joke")]


def test_google_diarisation_repeats_every_earlier_word():
    def final(transcript, said):
        words = [{"word": word, "speakerTag": 1 + (word == "hi"), "endTime": "1s"} for word in said.split()]
        return {"results": [{"isFinal": True, "alternatives": [{"transcript": transcript, "words": words}]}]}

    events = fed([final("good morning", "good morning"), final(" hi", "good morning hi")])
    assert [(event.speaker, event.text) for event in events] == [("1", "good morning"), ("2", "hi")]


def test_watson_rejected_noise_clears_the_partial():
    def result(final, **alternative):
        return {"result_index": 0, "results": [{"final": final, "alternatives": [alternative]}]}

    assert (
        fed([result(False, transcript="i ", timestamps=[["i", 0, 1]]), result(True, transcript="i ", timestamps=[])])
        == []
    )


def test_openai_items_that_never_complete_still_come_out_in_order():
    messages = [
        message for message in messages_of("openai-reordered.jsonl") if "We need" not in message.get("transcript", "")
    ]
    assert [fold(word) for word in words_of(fed(messages))][3:] == (TWO_TURNS[0] + TWO_TURNS[1])[3:]


def test_ctm_channels_that_overlap_and_alternatives():
    lines = ["f A 0.0 0.2 tell", "f B 0.1 0.2 open", "f A 0.3 0.2 me", "f B 0.4 0.2 it", "g A * * <ALT_BEGIN>"]
    lines += ["g A 0.0 0.2 yes", "g A * * <ALT>", "g A 0.0 0.2 yeah", "g A * * <ALT_END>"]
    assert [(e.stream, e.text) for e in fed(lines, format="ctm")] == [
        ("f/A", "tell me"),
        ("f/B", "open it"),
        ("g/A", "yes"),
    ]


def test_a_recognisers_stream_still_takes_a_native_end_of_turn():
    segmenter = Segmenter()
    segmenter.feed({"partial": "tell me a"})
    assert texts(segmenter.feed({"end_of_turn": True})) == ["tell me a"]
