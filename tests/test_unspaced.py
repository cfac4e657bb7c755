"""Chinese, Japanese, Thai and other text without spaces, through every interface."""

import json
import pickle
import random
import unicodedata
from itertools import pairwise

import pytest
import regex
from helpers import LivePipe, fed, partial, pushed, texts
from reading import spoken

from streamseg import Segmenter, segment_stream, spans, split
from streamseg.options import Options
from streamseg.output import make_writer
from streamseg.training.corpus import read_corpus
from streamseg.writing.joining import join_words
from streamseg.writing.spacing import split_words

WHOLE = {"threshold": 1.0}  # no cut but at `max_words` and the end of the turn
THAI = "วันนี้อากาศดีมากเลยนะครับ เราไปเที่ยวทะเลกันไหม น้ำใสและคนไม่เยอะ"
TEXTS = [
    "我用 iPhone 打电话，涨了3.5%。他说：“好（的）。”然后就走了……",
    "昨日iPhoneを買った。「コーヒー、１，０００円です」　ありがとう",
    "今天 下雨 了 我们 用 iphone 看 天气 吧",
    "the word 你好 means hello",
    THAI,
    "ខ្ញុំស្រឡាញ់ប្រទេសកម្ពុជា។ សួស្តី",
    "ကျွန်တော်မြန်မာစကားပြောတတ်ပါတယ်။ မင်္ဂလာပါ",
    "བཀྲ་ཤིས་བདེ་ལེགས། ང་བོད་པ་ཡིན།",
    "안녕하세요, 「여러분」 반갑습니다",
]


def in_pieces(text, seed):
    cuts = sorted(random.Random(seed).sample(range(len(text)), len(text) // 2))
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def written(fragments, **options):
    segmenter, events = Segmenter(**options), []
    for fragment in fragments:
        events += segmenter.write(fragment)
        segmenter = pickle.loads(pickle.dumps(segmenter))
    return events + segmenter.end_turn()


def standing(events):
    return "".join({event.index: event.text for event in events if event.type in ("segment", "correction")}.values())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我用 iPhone 打电话", "我 用 iPhone 打 电 话"),
        ("iPhoneを買った。", "iPhone を 買 っ た。"),
        ("涨了3.5%，他说：“好。”", "涨 了 3.5%， 他 说： “好。”"),
        ("iPhone，iPad和$5的e-mail", "iPhone， iPad 和 $5 的 e-mail"),
        ("１，０００円か\u3099𠮷", "１，０００ 円 か\u3099 𠮷"),
        ("안녕하세요, 여러분", "안녕하세요, 여러분"),
    ],
)
def test_what_counts_as_a_word(text, words):
    assert split_words(text) == words.split()


@pytest.mark.parametrize("text", TEXTS)
def test_text_keeps_its_spacing(text):
    assert split(text, **WHOLE) == texts(fed([{"text": text}], **WHOLE)) == texts(pushed([text], **WHOLE)) == [text]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("seed", range(3))
def test_fragments_change_nothing(text, seed):
    options = {"max_words": 4, "details": True}
    assert written(in_pieces(text, seed), **options) == fed([text], **options)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("size", [1, 4, 7, 20])
def test_a_pipe_may_be_cut_anywhere(text, size):
    words, at_once = (spoken(f"{text}\n{text} {text}\n" * 2, each) for each in (size, 1 << 15))
    assert [(word.text, word.bound) for word in words] == [(word.text, word.bound) for word in at_once]
    assert join_words(words) == join_words(at_once)
    assert join_words(words[: len(split_words(text))]) == text


@pytest.mark.parametrize("text", TEXTS)
def test_offsets_point_into_the_text(text):
    segments = [event for event in fed([text], max_words=3) if event.type == "segment"]
    assert [text[start:end] for start, end in spans(text, max_words=3)] == texts(segments)
    assert [split_words(text)[s.first : s.last + 1] for s in segments] == [split_words(s.text) for s in segments]
    clusters = {found.start() for found in regex.finditer(r"\X", text)}
    assert all(start in clusters for start, _ in spans(text, max_words=1))


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("今 天 下 雨 了 ， 我 们 走", "今天下雨了，我们走"),
        ("我们 用 iPhone 15 看 天气", "我们用iPhone 15看天气"),
        ("彼 は 「 はい 」 と 言った 。", "彼は「はい」と言った。"),
        ("the word 你好 means hello", "the word 你好 means hello"),
        ("วันนี้ ใช้ iPhone ถ่าย รูป", "วันนี้ใช้ iPhone ถ่ายรูป"),
    ],
)
async def test_separate_words_are_joined_as_their_script_is_written(words, text):
    one_by_one, listed = pushed(words.split(), **WHOLE), fed([{"words": words.split()}], **WHOLE)
    assert one_by_one == listed == [event async for event in segment_stream(words.split(), **WHOLE)]
    assert texts(listed) == [text]


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["今天下雨了", "我们走吧"], "今天下雨了我们走吧"),
        (["今天 下雨 了", "我们 走"], "今天 下雨 了 我们 走"),
        (["今天下雨了", " OK 走吧"], "今天下雨了 OK 走吧"),
    ],
)
def test_lines_are_joined_as_their_words_are(lines, text):
    assert texts(fed(lines, **WHOLE)) == split("\n".join(lines).replace("\n ", " "), **WHOLE) == [text]


@pytest.mark.parametrize("phrase", ["今天下雨了我们走吧", THAI.replace(" ", "")])
def test_a_long_paragraph_comes_out_in_bounded_pieces(phrase):
    text = phrase * 600
    segments = split(text, max_words=10)
    assert "".join(segments) == join_words(spoken(text)) == text
    assert max(len(split_words(segment)) for segment in segments) <= 20


def test_two_characters_count_as_a_word():
    text = "今天下雨了我们走吧" * 20
    assert {len(segment) for segment in split(text, max_words=5, min_words=5, **WHOLE)} == {10}
    assert {len(segment) for segment in split(text, min_words=3, threshold=0.0)} == {6}


def test_no_cut_falls_inside_a_recognisers_word():
    words = ["今天", "下雨", "了", "我们", "看", "天气预报"]
    assert texts(pushed(words, threshold=0.0)) == split(" ".join(words), threshold=0.0) == words
    assert texts(pushed(words, max_words=2, **WHOLE))[-1] == "天气预报"


def test_thai_is_cut_at_its_spaces():
    assert " ".join(split(THAI, max_words=6)) == THAI


def test_a_final_corrects_its_partials():
    said = "今天下雨了我们用iPhone看天气吧然后再决定要不要出门"
    guess = said.replace("下雨", "夏雨").replace("天气", "天")
    events = fed([*(partial(guess[:stop]) for stop in range(1, len(guess))), {"text": said}], max_words=3)
    assert standing(events) == said
    assert any(event.type == "correction" for event in events)


def test_the_first_few_characters_may_change_wholesale():
    assert (
        standing(fed([partial("金田夏玉乐"), partial("今天下雨了我"), {"text": "今天下雨了我们走"}]))
        == "今天下雨了我们走"
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_stream_that_is_saved_and_restored_goes_on_the_same(seed):
    text = random.Random(seed).choice(TEXTS[:5]) * 3
    messages = [*(partial(text[:stop]) for stop in range(1, len(text), 3)), {"text": text}]
    segmenter, events = Segmenter(max_words=5), []
    for message in messages:
        events += segmenter.feed(message)
        segmenter = pickle.loads(pickle.dumps(segmenter))
    assert events + segmenter.end_turn() == fed(messages, max_words=5)
    assert "".join(standing(fed(messages, max_words=5)).split()) == "".join(text.split())


def test_a_live_pipe_needs_no_line_end():
    with LivePipe("--unit", "sentence") as pipe:
        pipe.write("我给她打了电话。但是她不在。")
        assert [pipe.line(), pipe.line()] == ["我给她打了电话。", "但是她不在。"]


def test_open_text_keeps_its_spacing():
    segmenter = Segmenter(**WHOLE)
    segmenter.write("我用 iPhone 打电话给她，她不")
    assert segmenter.open_text == "我用 iPhone 打电话给她，她不"


SAID, ENTRIES = "今天下雨了。我们用 iPhone 看吧。", ["今天", "下雨", "了", "我们", "用", "iPhone", "看", "吧"]


def entries(key="word", start="start", end="end", unit=1, words=ENTRIES):
    return [{key: word, start: unit * n, end: unit * (n + 1)} for n, word in enumerate(words)]


def speechmatics():
    results = entries("content", "start_time", "end_time")
    return [result | {"alternatives": [{"content": result["content"]}]} for result in results]


@pytest.mark.parametrize(
    "message",
    [
        {"text": SAID, "words": entries()},
        {"segments": [{"text": SAID, "start": 0, "end": 8, "words": entries()}]},
        {"type": "Results", "is_final": True, "channel": {"alternatives": [{"transcript": SAID, "words": entries()}]}},
        {"type": "Turn", "turn_order": 0, "end_of_turn": True, "transcript": SAID, "words": entries("text", unit=1000)},
        {"IsPartial": False, "Alternatives": [
            {"Transcript": SAID, "Items": entries("Content", "StartTime", "EndTime")}
        ]},
        {"isFinal": True, "alternatives": [{"transcript": SAID, "words": [
            {"word": f"{word}|ヨミ" if n < 3 else word, "startTime": f"{n}s", "endTime": f"{n + 1}s"}
            for n, word in enumerate(ENTRIES)
        ]}]},
        {"RecognitionStatus": "Success", "NBest": [{"Display": SAID, "Words": [
            {"Word": word, "Offset": n * 10**7, "Duration": 10**7} for n, word in enumerate(ENTRIES)
        ]}]},
        {"message": "AddTranscript", "metadata": {"transcript": SAID}, "results": speechmatics()},
        {"uid": "a", "segments": [{"text": SAID, "start": 0, "end": 8, "completed": True, "words": entries()}]},
        {"siteId": "a", "text": SAID, "tokens": [{"value": entry["word"], "time": entry} for entry in entries()]},
    ],
)  # fmt: skip
def test_the_transcript_gives_the_spacing_and_the_list_the_times(message):
    words = spoken([message])
    assert join_words(words) == SAID
    assert [word.start for word in words] == [0, 0.5, 1, 1.5, 2, 3, 3.5, 4, 5, 6, 7]
    assert [word.text for word in words if word.bound] == ["今", "下", "我"]


SPELT = "国際的なinternational会議"  # WhisperX lists even its Latin letters one by one


def deltas(text):
    return [{"type": "session.input_transcript.delta", "delta": piece} for piece in text.split("|")]


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        ([{"text": "今天 下雨", "result": entries(words=["今天", "下雨"])}, {"text": "了"}], "今天 下雨 了"),
        ([{"segments": [{"text": SPELT, "words": entries(words=SPELT)}]}], SPELT),
        ([{"segments": entries(words=["今天", "下雨", "，", "走"])}], "今天下雨，走"),
        ([{"text": "用 OK 走", "tokens": ["用", " OK", "走"], "timestamps": [0, 1, 2]}], "用 OK 走"),
        (deltas("我用|iPh|one|打电|话，|用 |iPad| 看"), "我用iPhone打电话，用 iPad 看"),
        (deltas("so |i cal|led"), "so i called"),
        ([{"type": "transcript.text.done", "text": SAID}], SAID),
        (["1\n00:00:01,000 --> 00:00:03,000\n今天下雨了\n我们用 iPhone 看\n\n"
          "2\n00:00:03,000 --> 00:00:04,000\n天气\n"], "今天下雨了我们用 iPhone 看天气"),
        (["WEBVTT\n\n00:01.000 --> 00:03.000\n<ruby>今日<rt>きょう</rt></ruby>は<00:02.000><c>雨</c>\n"], "今日は雨"),
        (["[00:00.000 --> 00:01.000] 今天下雨了\n[00:01.000 --> 00:02.000] 我们走吧\n"], "今天下雨了我们走吧"),
    ],
)  # fmt: skip
def test_formats_keep_their_spacing(messages, text):
    assert texts(fed(messages, **WHOLE)) == [text]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    ("text", "speakers", "said"),
    [
        ("说话人1：你好吗？\n说话人2：很好。\n", ["说话人1", "说话人2"], "你好吗？很好。"),
        ("1\n00:00:01,000 --> 00:00:03,000\nA：はい\nB：いいえ\n", ["A", "B"], "はいいいえ"),
        ("他说：好。\n她说：不好。\n", [None], "他说：好。她说：不好。"),
    ],
)
def test_only_a_plain_label_before_a_wide_colon_is_a_speaker(text, speakers, said, size):
    words = spoken(text, size)
    assert (list(dict.fromkeys(word.speaker for word in words)), join_words(words)) == (speakers, said)


def test_ctm_keeps_every_character():
    assert join_words(spoken("a 1 0.0 0.4 今天\na 1 0.4 0.4 下雨\n", format="ctm")) == "今天下雨"


def test_googles_speakers_do_not_replace_earlier_results():
    def result(words):
        listed = [{"word": word, "speakerLabel": "1"} for word in words]
        return {"alternatives": [{"transcript": "".join(words), "words": listed}]}

    job = {"results": [result(["今天", "下雨"]), result(["我们", "一起", "走", "吧"])]}
    assert join_words(spoken([job])) == "今天下雨我们一起走吧"


@pytest.mark.parametrize("width", [10, 13, 32])
def test_captions_fill_their_lines_by_the_rules(width):
    text = "「ちょっと待って」と言って、コーヒーを飲んだ。iPhone で写真を撮ったけれど、あまりきれいじゃなかった。" * 3
    options = {"details": True, "line_width": width}
    events = fed([{"text": text, "start": 0, "end": 24}], **options)
    cues = make_writer("vtt", Options(**options))(events).decode().split("\n\n")[1:]
    lines = [line for cue in cues for line in cue.split("\n")[1:]]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(line in text and line[0] not in "、。」っょゃー" and line[-1] != "「" for line in lines)
    widths = [sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line) for line in lines]
    assert width / 2 < max(widths) <= width


@pytest.mark.parametrize(
    "content",
    [
        "今天下雨了。我们用iPhone吧？\n",
        "今天下雨了。\n我们用iPhone吧？\n",
        "1\n00:00:01,000 --> 00:00:03,000\n今天下雨了。我们\n\n2\n00:00:03,000 --> 00:00:04,000\n用iPhone吧？\n",
        json.dumps(
            {"words": ["今天", "下雨", "了", "我们", "用", "iphone", "吧"], "ends": [2, 6], "start": [*range(7)]}
        ),
    ],
)
def test_corpora_are_read_by_character(content, tmp_path):
    (path := tmp_path / "corpus.txt").write_text(content, encoding="utf-8")
    [turn] = read_corpus(path)
    assert (turn.words, turn.ends) == ([*"今天下雨了我们用", "iphone", "吧"], [4, 9])


def test_the_service_joins_what_comes_word_by_word(broker, peer, start_service):
    start_service(broker.url, "--unit", "sentence")
    peer.send("asr/room", "我用", " iPhone 打", "电话", "。", "她不在。", {"end_of_turn": True})
    assert peer.texts("asr/room") == ["我用 iPhone 打电话。", "她不在。"]
