import io
import json
import os
import pty
import signal
import subprocess
import threading
import time

import msgpack
import pytest
from helpers import COMMAND, DATA, LivePipe, pushed, run, speech, texts

import streamseg


def test_stdin_a_redirected_file_and_a_named_file_agree(tmp_path, model):
    path = tmp_path / "words.txt"
    path.write_text("\n".join(speech(3000)))
    expected = texts(pushed(speech(3000), model=model))
    assert run("--model", model, stdin=path.read_bytes()).lines == expected
    assert run("--model", model, path).lines == expected
    with path.open() as file:
        assert subprocess.check_output([*COMMAND, "--model", model], stdin=file, text=True).splitlines() == expected


def test_jsonl_and_msgpack_hold_the_same_events():
    message = {"words": [{"word": "hello", "start": 1, "end": 1.5}], "speaker": "A", "stream": "s"}
    events = [json.loads(line) for line in run("--decisions", stdin=json.dumps(message)).lines]
    fields = {"index": 0, "text": "hello", "first": 0, "last": 0, "start": 1, "end": 1.5, "speaker": "A"}
    assert events == [
        {"type": "decision", "stream": "s", "word": 0, "boundary": True, "score": 1},
        {"type": "segment", "stream": "s", **fields, "score": 1, "reason": "turn_end"},
        {"type": "turn_end", "stream": "s", "last": 0},
    ]
    packed = run("--decisions", "--output", "msgpack", stdin=msgpack.packb(message)).stdout
    assert list(msgpack.Unpacker(io.BytesIO(packed))) == events


def test_output_comes_without_a_newline_or_the_end_of_input():
    with LivePipe("--turn-timeout", "0") as pipe:
        pipe.write("i called her but she was ")
        assert pipe.line() == "i called her"


def test_silence_brings_out_a_last_word_with_nothing_after_it():
    with LivePipe("--turn-timeout", "600") as pipe:
        pipe.write("i will call you back tomorrow")
        assert pipe.line() == "i will call you back tomorrow"


@pytest.mark.parametrize(
    ("start", "rest"), [("put it on the tabl", "e"), ("put it on the tab".rjust(505), "le"), ("put it in the", "re")]
)
def test_a_word_that_goes_on_after_a_pause_stays_whole(start, rest):
    with LivePipe("--turn-timeout", "600") as pipe:
        pipe.write("hello\n\n" + start)
        assert pipe.line() == "hello"
        time.sleep(1)
        pipe.write(rest + "\n\n")
        assert pipe.line() == start.strip() + rest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_the_open_words(number):
    with LivePipe("--turn-timeout", "0") as pipe:
        pipe.write("hello\n\ntell me a")
        assert pipe.line() == "hello"
        pipe.process.send_signal(number)
        assert pipe.line() == "tell me a"
        assert (pipe.process.wait(30), pipe.process.stderr.read()) == (128 + number, b"")


def test_head_ends_it_quietly():
    script = 'yes "i called her but she was out" | "$@" | head -1; exit "${PIPESTATUS[1]}"'
    result = subprocess.run(["bash", "-c", script, "-", *COMMAND], capture_output=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"i called her\n", b"")


def test_a_terminal_gets_control_characters_as_text():
    ours, theirs = pty.openpty()
    with subprocess.Popen(COMMAND, stdin=theirs, stdout=theirs) as process:
        os.write(ours, b"red \x1b[31m\n\x04")
        assert process.wait(60) == 0
    assert b"\\x1b[31m\r\n" in os.read(ours, 4096)


def test_a_bad_message_gets_one_line_and_a_failing_status():
    result = run(stdin='{"text": "tell me"}\n{"text": oops}\n{"text": "a joke"}\n')
    assert (result.returncode, result.lines) == (1, ["tell me a joke"])
    assert result.stderr.startswith("streamseg: stdin, line 2: malformed JSON")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.txt"], "nowhere.txt"),
        (["--model", "english"], "en-open"),
        (["--model", DATA / "speech.txt"], "not a streamseg model"),
        (["--model", "paper", "--window", "4"], "window 6"),
        (["--decisions", "--output", "text"], "jsonl"),
        (["--windw", "4"], "--window"),
        (["--output", "srt"], "word times"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause):
    result = run(*arguments, stdin="hello")
    assert result.returncode != 0
    assert cause in result.stderr
    assert (result.stderr.count("\n"), result.stdout) == (1, b"")


def test_options_come_from_the_environment_too():
    result = run(stdin="a b c", env=os.environ | {"STREAMSEG_MAX_WORDS": "1", "STREAMSEG_PUNCTUATE": "true"})
    assert result.lines == streamseg.split("a b c", max_words=1, punctuate=True)


def test_help_lists_every_command():
    shown = run("--help").stdout.decode()
    assert all(f"streamseg {name}" in shown for name in ("mqtt", "eval", "demo", "bench", "train", "paper"))


def test_bench_refuses_eager_as_a_wrong_option():
    result = run("bench", "--eager")
    assert (result.returncode, "--replay" in result.stderr) == (2, True)


def test_the_teacher_refuses_corpora_whose_labels_would_share_a_file(tmp_path):
    corpora = [tmp_path / "talk.jsonl", tmp_path / "talk.jsonl.xz"]
    for path in corpora:
        path.touch()
    result = run("teacher", *corpora, "--clauses", corpora[0], "--sentences", corpora[0], "--out", tmp_path / "out")
    assert (result.returncode, "same name" in result.stderr) == (2, True)


def test_the_demo_plays_its_whole_conversation():
    from streamseg.demo import conversation

    result = run("demo", "--speed", "50")
    assert (result.returncode, result.stderr) == (0, "")
    assert [word for line in result.lines[2:] for word in line.split()[1:]] == [
        w for _, words in conversation() for w in words
    ]


def test_bench_measures_every_path(broker):
    rows = json.loads(run("bench", "--json", "--words", "600", "--seconds", "0.1", "--broker", broker.url).stdout)
    assert [row["path"] for row in rows] == ["library", "pipe", "mqtt"]
    assert all(0 <= row["compute_p50_ms"] <= row["compute_p99_ms"] <= row["compute_max_ms"] for row in rows)
    assert all(row["wait_words"] == 3 and row["words_per_second"] > 0 for row in rows)


def test_a_replay_counts_from_the_last_word_to_the_emission(tmp_path):
    words = [{"word": word, "start": i / 2, "end": (i + 1) / 2} for i, word in enumerate(speech(8))]
    messages = [{"words": words[:size], "final": size == 8} for size in range(1, 9)]
    (tmp_path / "capture").write_text("\n".join(map(json.dumps, messages)))
    early, late = json.loads(run("bench", "--replay", tmp_path / "capture", "--json", "--max-words", "1").stdout)
    assert (early["delay_max_s"], early["delay_max_words"]) == (1.5, 3)
    assert (late["delay_max_s"], late["delay_max_words"]) == (3.5, 7)


def test_a_consumer_that_stalls_is_not_the_speakers_silence():
    words = speech(30_000)
    command = [*COMMAND, "--output", "jsonl", "--turn-timeout", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        feeding = threading.Thread(
            target=lambda: (process.stdin.write(" ".join(words).encode()), process.stdin.close())
        )
        feeding.start()
        first = process.stdout.readline()
        time.sleep(2.5)
        events = list(map(json.loads, [first, *process.stdout]))
        feeding.join()
    assert [event["text"] for event in events if event["type"] == "segment"] == texts(pushed(words))


def test_a_device_that_cannot_be_watched_is_still_read():
    assert subprocess.run(COMMAND, stdin=subprocess.DEVNULL, timeout=120).returncode == 0
