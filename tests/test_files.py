"""Regular files: their encodings, several at once, CSV, and as corpora."""

import csv
import gzip
import io
import os
import pty
import subprocess
import termios

import pytest
from helpers import COMMAND, DATA, run

from streamseg import InputError, Segmenter
from streamseg.inputs.encoding import as_utf8
from streamseg.inputs.finished import in_chunks
from streamseg.options import Options
from streamseg.output import make_writer
from streamseg.training.corpus import read_corpus

TEXT = "we met at the café and she said she’d pay the £5 – “naïve” as ever\r\n"
SRT = (DATA / "asr" / "subtitles.srt").read_text()


def decoded(data):
    return b"".join(as_utf8(in_chunks(data))).decode("utf-8-sig")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("before", [0, 32_767 - TEXT.index("é"), 300_000])
def test_every_encoding_reads_the_same_wherever_ascii_ends(encoding, before):
    text = ("so so " * before)[:before] + TEXT
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["é", "…and then", "€5", "it’s", "ça va être à côté", "今日は雨です", "♪ ♪", "😀"])
def test_a_short_file_is_not_guessed_wrong(text):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        if text.encode(encoding, "ignore").decode(encoding) == text:
            assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("привет как дела", "cp1251"),
        ("привет как дела", "koi8-r"),
        ("本日はあめです", "shift_jis"),
        ("ただ、思いついた", "shift_jis"),
        ("本日はあめです", "euc-jp"),
        ("今天下雨了", "gb18030"),
        ("我們明天再見面吧", "big5"),
        ("Wczoraj padał deszcz, więc zostałam w domu.", "cp1250"),
        ("Wczoraj padał deszcz, więc zostałam w domu.", "iso8859-2"),
    ],
)
def test_another_alphabet_is_not_read_as_windows_1252(text, encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        decoded(text.encode(encoding))


def test_several_files_and_a_bad_one_among_them(tmp_path):
    files = {"a.txt": TEXT.encode("utf-16"), "b.json": b'{"nothing": 1}', "c.srt": SRT.encode(), "c.txt": b"hello"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    result = run("a.txt", "b.json", "gone.txt", "c.srt", "c.txt", "--out-dir", "out/put", cwd=tmp_path)
    written = {path.name: path.read_text().split() for path in (tmp_path / "out/put").iterdir()}
    assert written == {
        "a.txt": TEXT.split(),
        "c.srt.txt": "We need four chairs, because the guests are early. Yes, yes, bring them upstairs.".split(),
        "c.txt.txt": ["hello"],
    }
    assert (result.returncode, result.stdout) == (1, b"")
    assert [line.split()[1] for line in result.stderr.splitlines()] == ["b.json,", "gone.txt:"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.txt", "b/a.txt"], "--out-dir"),
        (["a.txt", "--out-dir", "."], "overwritten"),
        (["a.txt", "b/a.txt", "--out-dir", "out"], "both"),
        (["--out-dir", "out"], "stdin"),
    ],
)
def test_nothing_is_overwritten(tmp_path, arguments, cause):
    (tmp_path / "b").mkdir()
    for name in ("a.txt", "b/a.txt"):
        (tmp_path / name).write_text("i called her but she was out")
    result = run(*arguments, cwd=tmp_path)
    assert (result.returncode, cause in result.stderr, (tmp_path / "out").exists()) == (2, True, False)
    assert (tmp_path / "a.txt").read_text() == "i called her but she was out"


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([*COMMAND, DATA / "speech.txt", "--out-dir", tmp_path], stderr=theirs, check=True, timeout=240)
    assert b"%|" in os.read(ours, 4096)


def test_csv_waits_for_finals_and_has_times_and_speakers():
    partial = '{"text": "so i cold her and she said that it was fine", "final": false, "speaker": "Lee, A"}\n'
    final = '{"text": "so i called her", "start": 1, "end": 2.5, "speaker": "Lee, A"}\n'
    rows = list(csv.reader(io.StringIO(run("--output", "csv", stdin=partial + final).stdout.decode("utf-8-sig"))))
    assert rows == [
        ["stream", "index", "start", "end", "speaker", "text"],
        ["default", "0", "1.0", "2.5", "Lee, A", "so i called her"],
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, "'" + text) for text in ("=1+1", "+cmd", "-5", "@SUM(A1)", "007", "1/2", "1e5", "TRUE")),
        ("a;=1+1", "a;'=1+1"),
        ('"hi",', '"hi",'),
        ("5th", "5th"),
    ],
)
def test_text_stays_text_in_a_spreadsheet(text, cell):
    segmenter = Segmenter()
    events = segmenter.feed({"text": text, "speaker": "=who", "stream": "@here", "end_of_turn": True})
    [_, row] = csv.reader(io.StringIO(make_writer("csv", Options())(events).decode()))
    assert row == ["'@here", "0", "", "", "'=who", cell]


@pytest.mark.parametrize("name", ["subtitles.srt", "whisper.json", "transcript-console.txt", "whisper-live.jsonl"])
@pytest.mark.parametrize("form", ["auto", "lines", "punctuated"])
def test_a_document_is_learnt_as_its_words_and_times(tmp_path, name, form):
    text = (DATA / "asr" / name).read_text()
    (tmp_path / "corpus.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    [turn] = read_corpus(tmp_path / "corpus.gz", form)
    assert (turn.words, turn.ends) == ((DATA / "two-turns.txt").read_text().split(), [8, 13])
    assert (turn.start[0], turn.start[9]) == (0.6, 7.5)


def test_a_transcripts_speakers_are_its_turns(tmp_path):
    (tmp_path / "call.txt").write_text("Ann: Hello. Is that you?\nBob: It is.\nAnn: Good.\n")
    turns = [(turn.speaker, turn.words, turn.ends) for turn in read_corpus(tmp_path / "call.txt")]
    assert turns == [
        ("Ann", ["hello", "is", "that", "you"], [0, 3]),
        ("Bob", ["it", "is"], [1]),
        ("Ann", ["good"], [0]),
    ]


def test_a_document_without_marks_has_nothing_to_learn():
    with pytest.raises(InputError, match="where its units end"):
        read_corpus(DATA / "asr" / "subtitles-rolling.vtt")


def test_a_corpus_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "corpus.gz").write_bytes(gzip.compress(b"a\n" * (1 << 20)) * 300)
    with pytest.raises(InputError, match="limit"):
        read_corpus(tmp_path / "corpus.gz")


def test_the_words_before_the_damage_in_a_long_file_come_out(tmp_path):
    (tmp_path / "cut.txt").write_bytes(("so we met " * 10_000).encode("utf-16") + b"x")
    result = run(tmp_path / "cut.txt")
    assert (result.returncode, len(result.stdout.split())) == (1, 30_000)
