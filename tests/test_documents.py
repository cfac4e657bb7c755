"""Subtitles, transcripts and finished jobs: their words, times and speakers."""

import json
import random

import pytest
from helpers import DATA, fed, texts
from reading import by_speaker, said, spoken, timed

import streamseg
from streamseg import InputError
from streamseg.inputs.finished import read_updates
from streamseg.inputs.framing import Framer


def cues(*texts, header="", mark=","):
    blocks = (f"{i + 1}\n00:00:0{i}{mark}000 --> 00:00:0{i + 1}{mark}000\n{text}\n" for i, text in enumerate(texts))
    return header + "\n".join(blocks)


def vtt(*texts):
    return cues(*texts, header="WEBVTT - a talk\n\nNOTE by hand\n\nSTYLE\n::cue { color: red }\n\n", mark=".")


@pytest.fixture(params=[cues, vtt])
def subtitles(request):
    return request.param


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: "\n\n  " + text.replace("\n", "\n  ") + "\n\n\n",
        lambda text: text.replace("\n\n2", "\n2").replace("\n\n3", "\n3"),
        lambda text: text.replace("left\n", "left\n\n").rstrip(),
        lambda text: text.replace(" --> ", "\t-->\t").replace("WEBVTT", "webvtt"),
        lambda text: text.replace(" ", "\xa0"),
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_subtitles_as_people_save_them(subtitles, saved, size):
    text = subtitles("we left\nat noon", "42", "and came back")
    assert said(text) == "we left at noon 42 and came back"
    assert spoken(saved(text), size) == spoken(text)


def test_markup_is_dropped_and_text_is_kept(subtitles):
    text = subtitles('{\\an8}<i>Tom</i> &amp; <font color="red">R&D</font><br>1 < 2 <laughs> un<b>believ</b>able')
    assert said(text) == "Tom & R&D 1 < 2 <laughs> unbelievable"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["<v Ann Lee>hi</v>", "<v.loud Bob>so <v Ann Lee>no"], [("Ann Lee", "hi"), ("Bob", "so"), ("Ann Lee", "no")]),
        (["Ann: hi", "there", "Bob Ray: so\nNote: no"], [("Ann", "hi there"), ("Bob Ray", "so Note: no")]),
        (["MAN 2:\nhi", ">> JO: so"], [("MAN 2", "hi"), ("JO", "so")]),
        (["[SPEAKER_00]: hi", "(speaker 1) so"], [("SPEAKER_00", "hi"), ("speaker 1", "so")]),
        (["hi", "Honestly: no", "one\nthing: go"], [(None, "hi Honestly: no one thing: go")]),
        (["[Music]", "10:30 suits me"], [(None, "[Music] 10:30 suits me")]),
    ],
)
def test_who_speaks_in_subtitles(subtitles, lines, expected):
    assert by_speaker(subtitles(*lines)) == expected


def test_dashes_and_arrows_end_the_turn(subtitles):
    assert texts(fed([subtitles("- tell me a\n-no", ">> yes >> -5")])) == ["tell me a", "no", "yes", "-5"]


def test_rolling_cues_are_read_once_and_a_line_said_twice_twice(subtitles):
    assert said(subtitles("one", "one\ntwo", "one\ntwo\nthree", "two\nthree\nfour")) == "one two three four"
    assert said(subtitles("No.", "No.", "No.", "No.\nI said no.")) == "No. No. No. No. I said no."
    assert timed(subtitles("<u>so</u> on", "so on", "so <u>on</u>")) == [("so", 0, 1.5), ("on", 1.5, 3)]


def test_youtubes_words_keep_their_own_starts():
    for name in ("subtitles-rolling.vtt", "youtube.json3"):
        words = timed((DATA / "asr" / name).read_bytes())
        assert words[1] == ("need", 0.81, 1.08)
        assert words[8] == ("early", 3.06, 4.06)  # a pause follows, though its cue stays on screen


@pytest.mark.parametrize("damage", ["00:00:0x{}000 --> 00:00:02{}000", "00:01 => 00:02 --> soon"])
def test_a_broken_cue_is_named(subtitles, damage):
    mark = "," if subtitles is cues else "."
    text = subtitles("we", "left", "early").replace(
        f"00:00:01{mark}000 --> 00:00:02{mark}000", damage.format(mark, mark)
    )
    with pytest.raises(InputError, match=damage[:5]):
        spoken(text)
    assert salvaged(text) == ([("we", 0, 1), ("left", 1, 2), ("early", 2, 3)], [damage.format(mark, mark)])


@pytest.mark.parametrize(
    ("text", "words", "named"),
    [
        (cues("we", "left", "early").replace("00:00:01,000 --> 00:00:02,000\n", ""), "we left early", "left"),
        (cues("we", "left") + "\n3\n00:00:0", "we left", "00:00:0"),
        ("My film\n\n" + cues("we", "left"), "we left", "My film"),
    ],
)
def test_a_damaged_file_loses_no_other_cue(text, words, named):
    kept, lines = salvaged(text)
    assert ([word for word, _, _ in kept], lines) == (words.split(), [named])


def salvaged(text):
    """The words that the command line reads, and the lines that it reports."""
    framer = Framer(None)
    *problems, whole = [*framer.read(text.encode()), *framer.read(b"")]
    return timed(whole.content), [text.split("\n")[int(frame.place.split()[1]) - 1] for frame in problems]


def test_subtitles_fed_line_by_line_are_refused():
    with pytest.raises(InputError, match="whole file"):
        fed(cues("hello").splitlines())


@pytest.mark.parametrize(
    "layout",
    [
        "{name}: {text}\n",
        "{name}:\t{text}\r\n\r\n",
        "  {name} : {text}\n",
        "\x1b[32m{name}:\x1b[0m\xa0{text}\n",
        "**{name}:** {text}\n",
        "[{name}]: {text}\n",
        "{name}:\n{text}\n",
        "[00:01:0{second}] {name}: {text}\n",
        "00:01:0{second} {name}: {text}\n",
        "{name} (01:0{second}): {text}\n",
        "{name} [00:01:0{second}]:\n{text}\n\n",
        "{name}: [00:01:0{second}] {text}\n",
        "{name}  1:0{second}\n{text}\n\n",
        "[{name}] 00:01:0{second}\n{text}\n\n",
        "[01:0{second}.000 --> 01:0{second}.900] {name}: {text}\n",
    ],
)
@pytest.mark.parametrize(
    "names",
    [("A", "B"), ("Speaker 1", "Speaker 2"), ("Dr. Ann Lee", "Zoë van Dam"), ("agent", "bob"), ("JO", "E\u0301VA")],
)
def test_a_transcript_however_it_is_typed(layout, names):
    turns = [(names[0], "so did you go"), (names[1], "yes at 10:30 i said: no"), (names[0], "oh")]
    text = "".join(layout.format(name=name, text=text, second=3 * i) for i, (name, text) in enumerate(turns))
    assert by_speaker(text) == by_speaker(text, size=1) == turns
    assert spoken(text)[4].start == (63 if "second" in layout else None)


@pytest.mark.parametrize(
    "text",
    [
        "Note: this is speech\nand so is this",
        "Honestly: this is speech\nand so is this\nand this",
        "Step 1: unplug it\nStep 2: wait\nWarning: it is hot",
        "10:30 suits me\nif it suits you",
        "he said one thing: go\nshe said another: stay",
        "{laughs} that was funny",
        "{F uh } well",
        "i said 2.5 3.5 percent",
        "[ ] buy milk",
        "1\n2\n3",
        "see http://example.org\nor mailto:jo",
        "time, text and tide wait for no one",
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_speech_that_only_resembles_a_format(text, size):
    assert by_speaker(text, size=size) == [(None, " ".join(text.split()))]
    assert " ".join(texts(fed([text]))) == " ".join(text.split())


def test_within_a_transcript_headings_and_times_of_day_are_speech():
    text = "Our call\n\nAnn: we meet at\n10:30 sharp\nNote: be there\nwell: yes\nBob: fine\nAnn: good"
    assert by_speaker(text)[:2] == [(None, "Our call"), ("Ann", "we meet at 10:30 sharp Note: be there well: yes")]


def test_a_stamps_words_end_by_the_next_stamp():
    assert timed("0:01\nab cd ef gh\n0:02\nij\n0:30\nkl")[3:] == [("gh", 1.75, 2), ("ij", 2, 2.5), ("kl", 30, 30.5)]


def test_a_console_has_log_lines_word_pieces_and_speaker_turns():
    text = "Detecting language using up to the first 30 seconds.\nDetected language: English\n"
    text += "[00:00.000 --> 00:01.000]   It is $3\n[00:01.000 --> 00:02.000]  .50 [SPEAKER_TURN]\n"
    text += "[00:02.000 --> 00:03.000]   Honestly: no\nwhisper_print_timings: total time = 5 ms\n"
    assert said(text) == "It is $3.50 Honestly: no"
    assert said("[0.00s -> 2.50s]  We left.\n") == "We left."


@pytest.mark.parametrize(
    "text",
    [
        "start\tend\ttext\n0\t900\thello\n",
        'start,end,text\r\n0,900,"hello"\r\n',
        "hello there,0.38,2.76\n",
        '<?xml version="1.0"?><transcript><text start="1">hello</text></transcript>',
        "[Script Info]\nTitle: a\n",
        "{\\rtf1\\ansi hello}",
        "[Start speaking]\n\x1b[2K\r hello",
        "{text: 'hello'}",
    ],
)
def test_what_cannot_be_read_is_not_taken_for_speech(text):
    with pytest.raises(InputError):
        spoken(text)
    with pytest.raises(InputError):
        fed([text])
    assert said(text, format="text") == " ".join(streamseg.split(text)) == " ".join(text.split())


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    "document",
    [
        [{"text": " ab cd", "start": 1, "end": 2}, {"text": " ef", "start": "00:00:02,000", "end": "2.5"}],
        [{"text": "ab cd", "start": 1, "duration": 5}, {"text": "ef", "start": 2, "duration": 0.5}],
        [{"text": "ab cd", "offset": 1000, "duration": 1000}, {"text": "ef", "offset": 2000, "duration": 500}],
        [{"word": word, "start": 1 + i / 2, "end": 1.5 + i / 2} for i, word in enumerate(("ab", "cd", "ef"))],
        {"chunks": [{"text": " ab cd", "timestamp": [1, 2]}, {"text": " ef", "timestamp": [2, None]}]},
        {"segments": [{"text": "ab cd ef", "start": 1, "end": 2.5, "words": [{"word": "cd", "start": 1.5, "end": 2}]}]},
        {
            "transcription": [
                {"text": text, "offsets": {"from": start, "to": end}}
                for text, start, end in [("", 0, 1000), (" a", 1000, 1200), ("b", 1200, 1500), (" cd ef", 1500, 2500)]
            ]
        },
    ],
)
def test_lists_of_segments(document, indent):
    text = json.dumps(document, indent=indent)
    assert timed(text) == [("ab", 1, 1.5), ("cd", 1.5, 2), ("ef", 2, 2.5)]
    assert spoken(text, size=1) == spoken(text)


def test_whisper_cpps_tokens_time_its_words():
    spans = [("[_BEG_]", 0, 0), (" $", 0, 100), ("3", 100, 200), (".50", 200, 400), (" now", 900, 1000)]
    tokens = [{"text": text, "offsets": {"from": start, "to": end}} for text, start, end in spans]
    part = {"text": " $3.50 now", "offsets": {"from": 0, "to": 1000}, "tokens": tokens}
    assert timed([{"transcription": [part]}]) == [("$3.50", 0, 0.4), ("now", 0.9, 1)]


def test_a_word_without_a_speaker_takes_its_segments():
    words = [{"word": "so"}, {"word": "no", "speaker": "B"}]
    segments = [{"text": "hi", "speaker": "A"}, {"text": "so no", "words": words}, {"text": "bye"}]
    assert by_speaker([{"segments": segments}]) == [("A", "hi"), ("B", "so no bye")]


def test_the_text_keeps_every_word_whatever_the_timed_list_lacks_or_adds():
    rng = random.Random(0)
    for _ in range(200):
        text = [f"w{rng.randrange(30)}" for _ in range(rng.randint(1, 60))]
        heard = [other for word in text for other in rng.choices([[word], [], ["x", "y"]], [8, 1, 1])[0]]
        entries = [{"word": word, "start": i, "end": i + 1} for i, word in enumerate(heard)]
        words = spoken([{"segments": [{"text": " ".join(text), "start": 0, "end": len(heard), "words": entries}]}])
        times = [time for word in words for time in (word.start, word.end)]
        assert ([word.text for word in words], times) == (text, sorted(times))


def test_azures_numbers_take_the_time_of_the_words_spoken():
    lexical = ["it", "is", "twenty", "five", "dollars", "now"]
    words = [{"word": word, "offsetInTicks": i * 1e7, "durationInTicks": 1e7} for i, word in enumerate(lexical)]
    phrase = {"speaker": 2, "offsetInTicks": 0, "nBest": [{"display": "It is $25 now.", "words": words}]}
    assert timed([{"recognizedPhrases": [phrase]}])[2:] == [("$25", 2, 5), ("now.", 5, 6)]
    fast = {"offsetMilliseconds": 500, "durationMilliseconds": 500, "text": "Hi.", "speaker": 1}
    assert timed([{"combinedPhrases": [], "phrases": [fast]}]) == [("Hi.", 0.5, 1)]


def google(text, tags=None):
    words = [{"word": word, "startTime": "1s", "endTime": "2s", "speakerTag": tag} for word, tag in tags or ()]
    return {"alternatives": [{"transcript": text, "words": words, "confidence": 0.9}]}


def aws(content, start=None):
    kind = "punctuation" if start is None else "pronunciation"
    return {"type": kind, "start_time": start, "end_time": start, "alternatives": [{"content": content}]}


TAGS = [("hi", 0), ("there.", 0), ("so", 1)]
JOBS = {
    "aws": {
        "results": {
            "items": [aws("hi", "0"), aws("there", "1"), aws("."), aws("so", "2")],
            "speaker_labels": {
                "segments": [
                    {
                        "items": [
                            {"start_time": str(i), "speaker_label": str(who + 1)} for i, (_, who) in enumerate(TAGS)
                        ]
                    }
                ]
            },
        }
    },
    "google": {
        "name": "1",
        "response": {"results": [google("hi there."), google(" so"), google("", [(w, who + 1) for w, who in TAGS])]},
    },
    "watson": {
        "result_index": 0,
        "results": [{"final": True, "alternatives": [{"timestamps": [[w, i, i] for i, (w, _) in enumerate(TAGS)]}]}],
        "speaker_labels": [{"from": i, "speaker": who + 1} for i, (_, who) in enumerate(TAGS)],
    },
    "speechmatics": {
        "job": {},
        "speakers": [{"name": "1", "time": "0"}, {"name": "2", "time": "3"}],
        "words": [{"name": word, "time": str(i)} for i, word in enumerate(["hi", "there", ".", "so"])],
    },
}


@pytest.mark.parametrize("name", JOBS)
def test_a_jobs_speakers_stand_apart_from_its_words(name):
    assert by_speaker([JOBS[name]]) == [("1", "hi there."), ("2", "so")]


def test_a_jobs_channels_come_out_in_the_order_spoken():
    def channel(**starts):
        return {"alternatives": [{"words": [{"word": w, "start": at, "end": at + 0.5} for w, at in starts.items()]}]}

    job = {"results": {"channels": [channel(hello=0, there=0.5, good=5), channel(fine=2)]}}
    assert [(event.stream, event.text) for event in fed([job])] == [("0", "hello there"), ("1", "fine"), ("0", "good")]


def test_an_unfinished_job_is_named():
    with pytest.raises(InputError, match="processing"):
        list(read_updates([b'{"id": "a", "status": "processing", "audio_url": "x", "text": null}']))


def test_speech_may_follow_a_document(subtitles):
    assert " ".join(texts(fed([subtitles("we left"), "system_status: fine"]))) == "we left system_status: fine"


def test_an_empty_segment_costs_nothing_but_words_under_another_key_are_named():
    assert said([{"segments": [{"text": None, "start": None}, {"text": "hello"}]}]) == "hello"
    with pytest.raises(InputError, match="segment 1"):
        spoken([{"segments": [{"content": "well"}, {"text": "hello"}]}])
