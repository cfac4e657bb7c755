"""The rule for every decoder: a message that carries words gives them once, or gives an error."""

import json
import math
import re
from collections import namedtuple
from dataclasses import dataclass
from itertools import groupby
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import readers
from helpers import DATA, fed, texts, words_of
from piping import piped
from reading import said, timed

from streamseg import InputError, OptionError, Segmenter
from streamseg.inputs import formats
from streamseg.inputs.encoding import as_utf8
from streamseg.inputs.framing import Framer
from streamseg.inputs.routing import Router
from streamseg.normalise import fold
from streamseg.options import Options

SHAPES = [json.loads(line) for line in (DATA / "shapes.jsonl").read_text(encoding="utf-8").splitlines()]
FILES = sorted([*(DATA / "asr").iterdir(), *(DATA / "shapes").iterdir()])
TRANSCRIPTION = "conversation.item.input_audio_transcription."


def maps_of(path):
    framer, data = Framer(None), path.read_bytes()
    frames = [*framer.read(data), *framer.read(b"")] if re.search(rb"""\{\s*["']""", data) else []
    return [(frame.content, frame.topic) for frame in frames if isinstance(frame.content, dict)]


RECORDINGS = {path.name: maps for path in FILES if (maps := maps_of(path)) and "error" not in path.name}
del RECORDINGS["unknown-partials.jsonl"]


def decode(messages):
    """The last decoder, and each message's updates."""
    router = Router(Options())
    decoder, results = router.new_decoder(), []
    for message, topic in messages:
        decoder, updates = router.decode(decoder, message, topic)
        results.append(updates)
    return decoder, results


def keys_of(updates):
    return [fold(word.text) for update in updates for word in update.words or ()]


def changed(value, change):
    """Every copy of a value in which `change` has been made to one key of one map, or of a list's first map."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield change(value, key)
            yield from ({**value, key: other} for other in changed(inner, change))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in changed(value[0], change))


def last_with_words(name):
    """The messages up to the last that gave words, and those words."""
    _, results = decode(RECORDINGS[name])
    last = max(index for index, updates in enumerate(results) if keys_of(updates[-1:]))
    return RECORDINGS[name][:last], RECORDINGS[name][last], keys_of(results[last])


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape["file"])
def test_a_shape_that_people_have(shape):
    data, options = (DATA / "shapes" / shape["file"]).read_bytes(), {"format": shape.get("args", [None])[-1]}
    try:
        events, problems = piped(b"".join(as_utf8([data])), corrections=False, **options)
    except InputError as error:
        events, problems = [], [str(error)]
    assert re.search(shape.get("stderr", r"\A\Z"), "".join(problems))
    assert shape.get("words") in (None, " ".join(texts(events)))
    assert shape.get("speakers") in (None, [who for who, _ in groupby(event.speaker for event in events)])
    assert not shape.get("timed") or all(event.end > event.start for event in events)


def test_the_rule_is_tried_on_every_decoder_of_maps():
    tried = {decode(messages)[0].name for messages in RECORDINGS.values()}
    assert tried == {name for name, kind in formats.decoders().items() if kind.layout == "maps"}


@pytest.mark.parametrize("name", RECORDINGS)
def test_words_under_a_changed_key_come_out_once_or_give_an_error(name):
    before, (message, topic), words = last_with_words(name)

    def renamed(parent, key):
        return {f"new_{other}" if other == key else other: value for other, value in parent.items()}

    silent = []
    for other in changed(message, renamed):
        try:
            decoder, results = decode([*before, (other, topic)])
        except InputError:
            continue
        given = keys_of(results[-1] + decoder.flush())
        if given.count(words[-1]) != words.count(words[-1]):
            silent.append(re.findall(r'"new_(\w+)":', json.dumps(other)))
    assert silent == []


@pytest.mark.parametrize("name", RECORDINGS)
def test_fields_that_are_not_used_cost_nothing(name):
    def padded(value):
        if isinstance(value, dict) and "[]" not in value:
            return {key: padded(inner) for key, inner in value.items()} | {"novel": math.nan, "unset": None}
        return list(map(padded, value)) if isinstance(value, list) else value

    router = Router(Options())
    messages = [(router.parse(json.dumps(padded(message)).encode()), topic) for message, topic in RECORDINGS[name]]
    assert decode(messages)[1] == decode(RECORDINGS[name])[1]


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("value", [1e308, 10**400, -math.inf, "\ud800", {"\ud800": 1}, [[]], np.float32(1)], ids=type)
def test_no_value_or_key_gives_a_traceback(name, value):
    before, (message, topic), _ = last_with_words(name)
    changes = (lambda parent, key: {**parent, key: value}, lambda parent, key: {**parent, "\ud800": parent[key]})
    for other in (other for change in changes for other in changed(message, change)):
        try:
            Router.address(other, topic)
            _, results = decode([*before[-3:], (other, topic)])
        except InputError as error:
            assert str(error).encode("utf-8", "backslashreplace")
        else:
            times = [time for u in results[-1] for word in u.words or () for time in (word.start, word.end) if time]
            assert all(abs(time) < 1e20 for time in times)


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_decoders_state_restores_after_any_message(name):
    router, (_, expected) = Router(Options()), decode(RECORDINGS[name])
    decoder = router.new_decoder()
    for (message, topic), updates in zip(RECORDINGS[name], expected, strict=True):
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(decoder))
        decoder, given = router.decode(router.restore_decoder(decoder.name, state), message, topic)
        assert given == updates


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("assemblyai", {"closed_turn": 3}),
        ("ctm", {"file": "f", "channels": {"f/A": 1.5}, "in_alternative": True}),
        ("openai", {"items": {"a": {"text": "so i", "expected": True, "done": False, "start": 1.0, "end": None}}}),
        ("sherpa-onnx", {"segment": 2, "guess": [["so", 1.0, 1.2, None, None, True]], "closed_text": "hi"}),
        *((name, {}) for name in ("aws", "azure", "deepgram", "deepgram-flux", "google", "hermes", "native", "text")),
        *((name, {}) for name in ("simulstreaming", "speechmatics", "vosk", "watson", "whisper", "whisper-streaming")),
    ],
)
def test_the_first_releases_state_restores_whole(name, state):
    def holds(restored, saved):
        if isinstance(saved, list):  # a word is an array, which may have gained fields
            return len(restored) >= len(saved) and all(map(holds, restored, saved, strict=False))
        return all(holds(restored[key], saved[key]) for key in saved) if isinstance(saved, dict) else restored == saved

    decoder = Router(Options()).restore_decoder(name, state)
    assert decoder.name == name
    assert holds(json.loads(msgspec.json.encode(decoder)), state)


@pytest.mark.parametrize(
    "messages",
    [
        [{"type": "Error", "error_code": 3007, "error": "no credit"}],
        [{"type": "Error", "code": "X", "description": "no credit", "sequence_id": 1}],
        [{"err_code": "X", "err_msg": "no credit", "request_id": "a"}],
        [{"type": "error", "event_id": "e", "error": {"type": "x", "message": "no credit"}}],
        [{"type": TRANSCRIPTION + "failed", "item_id": "a", "error": {"message": "no credit"}}],
        [{"message": "Error", "type": "quota_exceeded", "reason": "no credit"}],
        [{"state": "listening"}, {"error": "no credit"}],
        [{"error": {"code": 8, "message": "no credit"}, "speechEventType": 0}],
        [{"LimitExceededException": {"Message": "no credit"}}],
        [{"uid": "u", "status": "ERROR", "message": "no credit"}],
        [{"id": "a", "status": "error", "audio_url": "x", "text": None, "error": "no credit"}],
        [{"type": "error", "data": {"text": "no credit"}}],
        [{"type": "error", "data_length": 21}, {"text": "no credit"}],
        [{"error": "no credit", "siteId": "hall", "context": "x"}],
    ],
)
def test_a_providers_error_is_reported_with_its_text(messages):
    with pytest.raises(InputError, match="reports an error: no credit"):
        fed(messages)


@pytest.mark.parametrize(
    "message",
    [
        {"type": "Begin", "id": "b"},
        {"type": "Metadata", "request_id": "b"},
        {"type": "Connected", "request_id": "b"},
        {"message": "RecognitionStarted", "id": "b"},
        {"type": "session.created", "event_id": "e"},
        {"state": "listening"},
        {"uid": "b", "message": "SERVER_READY"},
    ],
)
def test_a_new_session_ends_the_turn(message):
    segmenter = Segmenter()
    assert texts(segmenter.feed({"text": "tell me a", "final": False}) + segmenter.feed(message)) == ["tell me a"]


@pytest.mark.parametrize("kind", ["session.updated", "conversation.item.created", "response.audio_transcript.delta"])
def test_an_event_in_mid_utterance_ends_nothing(kind):
    segmenter = Segmenter()
    segmenter.feed({"type": TRANSCRIPTION + "delta", "item_id": "a", "delta": "tell me a"})
    assert segmenter.feed({"type": kind, "event_id": "e", "delta": "I am the assistant"}) == []
    assert texts(segmenter.end_turn()) == ["tell me a"]


def deepgram(text, start, request="a"):
    words = [{"word": word, "start": start + i, "end": start + i + 1} for i, word in enumerate(text.split())]
    alternatives = [{"transcript": text, "words": words}]
    return {"type": "Results", "channel": {"alternatives": alternatives}, "metadata": {"request_id": request}}


def test_a_new_deepgram_request_is_a_new_session():
    _, results = decode([(deepgram("so i", 0, request), "") for request in "aab"])
    assert [update.new_session for [update] in results] == [False, False, True]


@pytest.mark.parametrize(("last_word_end", "ends"), [(7, True), (2, False), (-1, False)])
def test_only_an_utterance_end_after_the_latest_words_ends_the_turn(last_word_end, ends):
    _, results = decode([(deepgram("and then", 5), ""), ({"type": "UtteranceEnd", "last_word_end": last_word_end}, "")])
    assert any(update.end_of_turn for update in results[-1]) == ends


def test_the_same_offline_result_twice_was_said_twice():
    assert words_of(fed([{"text": "yes", "tokens": [" yes"], "timestamps": [0.0]}] * 2)) == ["yes", "yes"]


def item(step, name, **fields):
    return {"type": ("input_audio_buffer." if step == "committed" else TRANSCRIPTION) + step, "item_id": name, **fields}


def held_up(*opening):
    """A segmenter in which item b has completed and waits for item a."""
    segmenter = Segmenter()
    messages = [item("committed", "a"), item("committed", "b"), *opening, item("completed", "b", transcript="see you")]
    assert [event for message in messages for event in segmenter.feed(message, now=0)] == []
    return segmenter


@pytest.mark.parametrize(
    ("opening", "late", "expected"),
    [
        ("", [], "see you"),
        ("", [item("completed", "a", transcript="i rang")], "see you i rang"),
        ("i rang", [item("completed", "a", transcript="I rang.")], "i rang see you"),
        ("i rang", [item("completed", "a", transcript="I rang the shop")], "i rang see you the shop"),
        ("i rang", [item("delta", "a", delta=" the shop")], "i rang see you the shop"),
        ("i", [item("delta", "a", delta=" rang"), item("completed", "a", transcript="I rang up")], "i see you rang up"),
    ],
)
def test_an_item_that_is_late_holds_others_for_seconds_and_is_neither_lost_nor_doubled(opening, late, expected):
    segmenter = held_up(item("delta", "a", delta=opening))
    events = [event for tenth in range(100) for event in segmenter.tick(tenth / 10)]
    assert words_of(events)[-2:] == ["see", "you"]
    events += [event for message in late for event in segmenter.feed(message, now=10)] + segmenter.end_turn()
    assert " ".join(words_of(events)) == expected


@pytest.mark.parametrize("message", [{"type": "session.created"}, {"type": "Begin"}, {"partial": ""}])
def test_held_words_survive_a_new_session_or_another_format(message):
    segmenter = held_up()
    assert words_of(segmenter.feed(message, now=1) + segmenter.end_turn()) == ["see", "you"]


@pytest.mark.parametrize(
    "delta",
    [lambda text: item("delta", "a", delta=text), lambda text: {"type": "transcript-chunk", "data": {"text": text}}],
)
def test_a_long_utterance_of_deltas_costs_linear_work_and_is_all_given(delta):
    def work(count):
        decoder, results = decode([(delta(f" w{number % 10}"), "") for number in range(count)])
        updates = [update for updates in results for update in updates] + decoder.release()
        assert len(updates[-1].words) == count
        return sum(len(update.words) for update in updates)

    assert work(20_000) < 12 * work(2000)


def test_numbers_may_be_text_or_floats():
    message = {"type": "Results", "is_final": "true", "channel_index": [1.0, "2"]}
    message["channel"] = {"alternatives": [{"words": [{"word": "hi", "start": "1.5", "end": 2, "speaker": 0.0}]}]}
    [segment] = fed([message])
    assert (segment.stream, segment.start, segment.end, segment.speaker) == ("1", 1.5, 2, "0")


@pytest.mark.parametrize(
    "messages",
    [
        [{"text": "so i", "type": "interim_result"}],
        [{"text": "so i", "partial": True}],
        [{"text": "so i", "completed": False, "start": 0, "end": 1}],
        [{"event": "partial", "segments": [{"text": "so i"}]}],
        [{"text": "so i", "segment_id": 4}, {"text": "so i called", "segment_id": 4}],
        [{"text": "so i", "start": 3, "end": 4}, {"text": "so i called", "start": 3, "end": 5}],
        [{"type": "Results", "channel": {"alternatives": []}}, {"type": "Novel", "transcript": "so i"}],
        [{"transcript": "so i", "stream": "a"}],
    ],
)
def test_unknown_json_is_refused_rather_than_doubled_or_dropped(messages):
    with pytest.raises(InputError, match="--text-key"):
        fed(messages)


def test_a_text_key_and_meta_need_no_glue():
    [segment] = fed([{"transcript": "turn it on", "meta": {"device": "kitchen"}}], text_key="transcript")
    assert (segment.text, segment.meta) == ("turn it on", {"device": "kitchen"})


def test_a_text_key_may_be_a_path_and_its_partials_are_partials():
    def message(text, final):
        return {"stream": "s", "result": {"is_final": final, "best": [{"said": text}]}}

    events = fed([message("so i cold", False), message("so i called her", True)], text_key="result.best.0.said")
    assert [(event.stream, event.text) for event in events] == [("s", "so i called her")]


def test_a_text_key_leaves_a_known_recogniser_to_its_decoder():
    messages = [message for message, _ in RECORDINGS["deepgram-flux.jsonl"]]
    assert fed(messages, text_key="transcript") == fed(messages)


def test_a_wrong_text_key_is_not_silent():
    for message in ({"said": "hello"}, {"transcript": {"text": "hello"}}):
        with pytest.raises(InputError, match="--text-key"):
            fed([message], text_key="transcript")
    with pytest.raises(OptionError, match="--text-key"):
        Segmenter(text_key="transcript", format="vosk")


def test_a_recognisers_meta_is_copied_and_repeated():
    meta, segmenter = {"rooms": ["hall"]}, Segmenter()
    segmenter.feed({"partial": "tell me", "meta": meta})
    meta["rooms"].clear()
    assert [event.meta for event in segmenter.feed({"text": "tell me a"}) + segmenter.end_turn()] == [
        {"rooms": ["hall"]}
    ]


@pytest.mark.parametrize(
    "fields",
    [
        *({"meta": meta} for meta in ("a", [1], {"a": math.nan}, {"a": b"x"}, {1: 2}, {"a": 2**64}, {"a": "\ud800"})),
        {"meta": {"a": "x" * 5000}},
        {"meta": json.loads('{"a":' * 40 + "1" + "}" * 40)},
        {"words": [{"word": "hi", "pos": "N" * 300}]},
        {"start": 1e308, "end": 1e308},
        {"start": 0, "end": 10**400},
        {"\ud800": 1},
        {"stream": "\ud800"},
    ],
    ids=lambda fields: ascii(fields)[:40],
)
def test_what_no_output_could_write_is_refused(fields):
    segmenter = Segmenter()
    with pytest.raises(InputError):
        segmenter.feed({"text": "hi"} | fields)
    assert segmenter.end_turn() == []


@pytest.mark.parametrize("arguments", [(1e308, 1e308), (0, 10**400), (math.nan,), (0, 1, "N" * 300)], ids=len)
def test_push_has_the_same_limits(arguments):
    with pytest.raises(InputError, match="limit"):
        Segmenter().push("hi", *arguments)


def test_an_array_of_messages_is_taken_whole_or_not_at_all():
    assert said('[{"partial": "so i"}, {"text": "so i rang"}, {"text": "her"}]') == "so i rang her"
    segmenter = Segmenter()
    with pytest.raises(InputError, match="item 2"):
        segmenter.feed([{"text": "so i"}, {"text": 5}])
    assert segmenter.end_turn() == []


@pytest.mark.parametrize("key", ["stream", "siteId"])
def test_an_array_may_name_one_stream_but_not_two(key):
    events = fed([[{key: "a", "text": "so i"}, {key: "a", "text": "rang"}]])
    assert ({event.stream for event in events}, words_of(events)) == ({"a"}, ["so", "i", "rang"])
    with pytest.raises(InputError, match="several streams"):
        Segmenter().feed([{key: "a", "text": "so i"}, {key: "b", "text": "rang"}])


def test_a_ctm_start_has_the_limit_of_any_time():
    with pytest.raises(InputError, match="not a CTM line"):
        Segmenter(format="ctm").feed("call A 1e308 -1e308 hi")


def test_a_phrases_time_is_shared_and_a_date_is_no_time():
    assert timed([{"text": "ab cd", "start": 1, "duration": 2}]) == [("ab", 1, 2), ("cd", 2, 3)]
    assert timed([{"text": "ab", "start": "2026-01-01T10:00:00Z", "end": "later"}]) == [("ab", None, None)]


@dataclass
class Piece:
    word: str
    start: float
    end: float
    probability: float = 1.0


class Pydantic:
    def __init__(self, fields):
        self._fields = fields

    def model_dump(self, **options):
        return self._fields


def test_the_sdks_own_objects():
    pieces = [Piece(" $3", np.float64(0), np.float32(0.5)), Piece(".50", np.float64(0.5), np.float64(1))]
    segment = namedtuple("Segment", "start end text words avg_logprob")(0, 1, " $3.50", pieces, math.nan)
    item = SimpleNamespace(content="$3.50", item_type="pronunciation", start_time=0, end_time=1, speaker=None)
    result = SimpleNamespace(is_partial=False, alternatives=[SimpleNamespace(transcript=None, items=[item])])
    event = SimpleNamespace(transcript=SimpleNamespace(results=[result]))
    flux = Pydantic({"type": "TurnInfo", "event": "EndOfTurn", "transcript": None, "words": pieces[:1]})
    for given in (segment, [segment], iter([segment]), event, result):
        assert [(event.text, event.start, event.end) for event in fed([given])] == [("$3.50", 0, 1)]
    assert texts(fed([flux])) == ["$3"]


def test_a_completion_adds_only_what_its_segments_lacked():
    segment = item("segment", "a", text="i rang", speaker="A", start=0, end=1)
    assert said([segment, item("completed", "a", transcript="A: I rang the shop")]) == "i rang the shop"
    assert said([item("completed", "a", transcript="I rang"), segment]) == "I rang"


def test_held_words_survive_a_restart_with_another_format():
    router = Router(Options(format="vosk"))
    decoder = router.restore_decoder("openai", {"items": {"a": {}, "b": {"text": "see you", "done": True}}})
    decoder, updates = router.decode(decoder, {"partial": "so"}, "")
    assert (decoder.name, keys_of(updates)) == ("vosk", ["see", "you", "so"])


def test_the_benchmark_times_every_reader_on_input_that_it_reads_right():
    phrases = readers.speech(200)
    assert {name.partition(",")[0] for name in readers.WRITERS} == formats.decoders().keys()
    for name in readers.WRITERS:
        words = readers.final_words(name, readers.written(name, phrases))
        assert " ".join(map(fold, words)) == " ".join(phrase.text for phrase in phrases), name


def test_a_familiar_shape_with_another_value_is_looked_at_again():
    assert (
        said([{"text": "so", "sent": 1.5}, {"text": "on", "sent": 2.5}, {"text": "it", "kind": "final"}]) == "so on it"
    )
    with pytest.raises(InputError, match="partial"):
        said([{"text": "so", "kind": "partial"}])


def test_whisper_live_may_start_its_clock_again():
    def message(start, text):
        return {"uid": "u", "segments": [{"start": start, "end": start + 1, "text": text, "completed": True}]}

    assert said([message(9, "one"), message(9, "one"), message(0, "two")]) == "one two"


def test_an_opening_mark_goes_with_the_next_word():
    items = [
        {"Content": text, "Type": "pronunciation", "StartTime": n, "EndTime": n + 1}
        if text.isalpha()
        else {"Content": text, "Type": "punctuation"}
        for n, text in enumerate(["Hola", ".", "¿", "Vienes", "?"])
    ]
    message = {"IsPartial": False, "Alternatives": [{"Items": items}]}
    assert timed([message]) == [("Hola.", 0, 1), ("¿Vienes?", 3, 4)]
