import json

import msgpack
import pytest
from helpers import texts, words_of
from piping import piped

from streamseg import InputError


@pytest.fixture(params=[1, 3, 1 << 15], ids=["bytes", "threes", "whole"])
def read(request):
    return lambda data, **options: piped(
        data.encode() if isinstance(data, str) else data, lambda: request.param, **options
    )


@pytest.mark.parametrize(
    "data",
    [
        "tell me a\n\nopen the café",
        "\ufefftell me a\r\n\r\nopen the café\r\n",
        "\n\n tell\tme\na \n \t\n\n\nopen\u00a0the   café\n\n",
        "tell\rme\ra\r\ropen the café",
    ],
)
def test_text_as_people_save_it(read, data):
    events, problems = read(data)
    assert (texts(events), problems) == (["tell me a", "open the café"], [])


def test_turn_per_line(read):
    assert texts(read("tell me a\nopen the\r\nbig", turn_per_line=True)[0]) == ["tell me a", "open the", "big"]


@pytest.mark.parametrize("text", ["[music] hello", "and/or that", "x", "a {b} c", "ހ letter", "[ inaudible ] yes"])
def test_text_that_only_resembles_something_else(read, text):
    events, problems = read(text)
    assert (words_of(events), problems) == (text.split(), [])


@pytest.mark.parametrize("join", ["\n", "", " ", "\n\n"])
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_json_laid_out_in_any_way(read, join, indent):
    messages = [{"text": 'say "}{" it\'s \\'}, {"words": [{"word": "two"}, {"word": "words"}]}, {}]
    events, problems = read(join.join(json.dumps(message, indent=indent) for message in messages))
    assert (words_of(events), problems) == (["say", '"}{"', "it's", "\\", "two", "words"], [])


@pytest.mark.parametrize(
    "bad",
    [
        b'{"text": "cut sho',
        b'{"words": ["a",',
        b'{"text": 5}',
        b'{"text": "caf\xe9"}',
        b'{"text": "\\ud800"}',
        b"plain words",
        b"[1, 2]",
        b'{"nothing": 1}',
        b'{"text":' + b"[" * 3000 + b"]" * 3000 + b"}",
    ],
)
def test_a_bad_json_line_is_named_and_takes_no_other_with_it(read, bad):
    events, problems = read(b'{"text": "tell me"}\n' + bad + b'\n{"text": "a joke"}\n')
    assert texts(events) == ["tell me a joke"]
    assert [problem[:7] for problem in problems] == ["line 2:"]


@pytest.mark.parametrize(
    "bad", [b"\xc1", b"\x05", msgpack.packb({"text": 5}), b"\x81\xa4text\xa2\xff\xfe", b"\x91" * 3000]
)
def test_bad_msgpack_is_named_and_takes_no_other_with_it(read, bad):
    events, problems = read(msgpack.packb({"text": "tell me"}) + bad + msgpack.packb({"text": "a joke"}))
    assert texts(events) == ["tell me a joke"]
    assert [problem[:8] for problem in problems] == ["byte 14:"]


def test_msgpack_cut_short(read):
    events, problems = read(msgpack.packb({"text": "hello"}) + msgpack.packb({"text": "there"})[:-2])
    assert (texts(events), problems) == (["hello"], ["byte 12: a msgpack message is cut short"])


def test_bytes_that_are_not_utf8_are_reported_and_their_word_kept(read):
    events, problems = read(b"we sat\nin the caf\xe9 all day\n")
    assert " ".join(texts(events)) == "we sat in the caf\ufffd all day"
    assert [problem[:7] for problem in problems] == ["line 2:"]


@pytest.mark.parametrize("message", ['{"text": "a"}', '{\n  "text" : "a"\n}', '{"text": "a"}\n{"text": ""}'])
def test_json_after_text_is_reported_and_read_as_messages(read, message):
    events, problems = read(f"tell me\n{message}\njoke\n")
    assert texts(events) == ["tell me a joke"]
    assert [problem[:12] for problem in problems] == ["line 2: JSON"]


def test_an_overlong_word_is_refused_alone(read):
    events, problems = read("tell me " + "x" * 9000 + " a joke")
    assert texts(events) == ["tell me a joke"]
    assert len(problems) == 1


@pytest.mark.parametrize(("data", "cause"), [("hello".encode("utf-16"), "UTF-16"), (b"RIFF\0\0\0\0WAVE", "audio")])
def test_input_of_the_wrong_kind_is_refused_whole(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_format_text_takes_anything_as_speech(read):
    assert words_of(read('{"a": 1}', format="text")[0]) == ['{"a":', "1}"]


def test_a_message_cut_anywhere_takes_no_other_with_it(read):
    whole = json.dumps({"words": [{"word": "it's", "start": 1}, "a"], "final": True})
    for length in range(1, len(whole)):
        events, problems = read(f'{{"text": "tell me"}}\n{whole[:length]}\n{{"text": "a"}}\n{{"text": "joke"}}\n')
        assert (words_of(events), len(problems)) == (["tell", "me", "a", "joke"], 1), whole[:length]
