"""Every reader's CPU time, without a model, at the usual size and ten times it.  Usage: python benchmarks/readers.py"""

import json
import random
from collections.abc import Callable, Iterable
from itertools import accumulate
from time import process_time
from typing import Any, NamedTuple

import msgpack
from common import machine, show

from streamseg.inputs.encoding import as_utf8
from streamseg.inputs.finished import in_chunks, read_updates

USUAL_WORDS = 5000  # half an hour of speech
PHRASE_WORDS = 10
VOCABULARY = "so i called her but she was out and we can try again on monday if you like the café".split()  # noqa: SIM905
FORMATS_TO_NAME = ("ctm", "whisper-streaming")


class Said(NamedTuple):
    text: str
    start: float
    end: float
    words: list[Said]

    @property
    def ms(self) -> tuple[int, int]:
        return round(1000 * self.start), round(1000 * self.end)

    def entries(self, key: str = "word", space: str = "", **more: Any) -> list[dict[str, Any]]:
        return [{key: space + word.text, "start": word.start, "end": word.end, **more} for word in self.words]


def joined(words: list[Said]) -> Said:
    return Said(" ".join(word.text for word in words), words[0].start, words[-1].end, words)


def speech(count: int) -> list[Said]:
    texts = random.Random(0).choices(VOCABULARY, k=count)
    words = [Said(text, number / 4, (number + 1) / 4, []) for number, text in enumerate(texts)]
    return [joined(words[first : first + PHRASE_WORDS]) for first in range(0, count, PHRASE_WORDS)]


def clock(seconds: float, mark: str = ".") -> str:
    return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def span(said: Said, mark: str = ".") -> str:
    return f"{clock(said.start, mark)} --> {clock(said.end, mark)}"


def lines(messages: Iterable[object]) -> str:
    return "".join(json.dumps(message) + "\n" for message in messages)


def live(message: Callable[[Said, bool], object]) -> Callable[[list[Said]], str]:
    """Each phrase as a partial of half its words, and then a final."""
    return lambda phrases: lines(
        message(part, part is whole) for whole in phrases for part in (joined(whole.words[: PHRASE_WORDS // 2]), whole)
    )


def whole(document: Callable[[Said, list[Said]], object]) -> Callable[[list[Said]], str]:
    """One printed document, from all the speech and its phrases."""
    return lambda phrases: json.dumps(document(joined([w for p in phrases for w in p.words]), phrases), indent=2)


def deltas(delta: Callable[[str], object], done: Callable[[str], object]) -> Callable[[list[Said]], str]:
    """All the speech as one utterance."""
    return lambda phrases: lines(
        [*(delta(" " + w.text) for p in phrases for w in p.words), done(" ".join(p.text for p in phrases))]
    )


def rolling(phrases: list[Said]) -> str:
    timed = ["".join(f"<{clock(word.start)}><c> {word.text}</c>" for word in p.words) for p in phrases]
    before = [" ", *(p.text for p in phrases)]
    return "WEBVTT\n" + "".join(f"\n{span(p)}\n{before[n]}\n{timed[n]}\n" for n, p in enumerate(phrases))


def whisper_live(phrases: list[Said]) -> str:
    parts = [{"start": str(p.start), "end": str(p.end), "text": p.text, "completed": True} for p in phrases]
    return lines({"uid": "u", "segments": last} for last in accumulate(parts, lambda a, b: [*a[-9:], b], initial=[]))


def assemblyai(said: Said) -> list[object]:
    return [{"text": word.text, "start": word.ms[0], "end": word.ms[1]} for word in said.words]


def aws_item(word: Said) -> object:
    return {"Type": "pronunciation", "Content": word.text, "StartTime": word.start, "EndTime": word.end}


def aws_job(said: Said, _: object) -> object:
    times = [{"start_time": str(word.start), "end_time": str(word.end)} for word in said.words]
    items = [time | {"alternatives": [{"content": w.text}]} for time, w in zip(times, said.words, strict=True)]
    return {"results": {"transcripts": [{"transcript": said.text}], "items": items}}


def azure(said: Said, final: bool) -> object:
    text = {"RecognitionStatus": "Success", "DisplayText": said.text} if final else {"Text": said.text}
    return text | {"Offset": said.start * 1e7, "Duration": (said.end - said.start) * 1e7}


def azure_phrase(said: Said) -> object:
    words = [{"word": word.text, "offsetInTicks": word.start * 1e7, "durationInTicks": 25e5} for word in said.words]
    return {"offsetInTicks": said.start * 1e7, "nBest": [{"display": said.text + ".", "words": words}]}


def deepgram(said: Said) -> object:
    return {"alternatives": [{"transcript": said.text, "words": said.entries()}]}


def google(said: Said) -> dict[str, object]:
    words = [{"word": word.text, "startTime": f"{word.start}s", "endTime": f"{word.end}s"} for word in said.words]
    return {"alternatives": [{"transcript": said.text, "words": words}]}


def sherpa(said: Said, final: bool) -> object:
    tokens = {"tokens": [" " + word.text for word in said.words], "timestamps": [word.start for word in said.words]}
    return tokens | {"text": said.text, "segment": said.ms[0], "is_final": final}


def speechmatics(said: Said) -> list[object]:
    return [{"start_time": w.start, "end_time": w.end, "alternatives": [{"content": w.text}]} for w in said.words]


def watson(said: Said, final: bool) -> object:
    return {"final": final, "alternatives": [{"timestamps": [word[:3] for word in said.words]}]}


def whisper(said: Said) -> object:
    return {"text": " " + said.text, "start": said.start, "end": said.end, "words": said.entries(space=" ")}


def whisper_cpp(said: Said) -> dict[str, object]:
    tokens = {"tokens": list(map(whisper_cpp, said.words))} if said.words else {}
    return {"text": " " + said.text, "offsets": {"from": said.ms[0], "to": said.ms[1]}} | tokens


def youtube(said: Said) -> object:
    segs = [{"utf8": " " + word.text, "tOffsetMs": word.ms[0] - said.ms[0]} for word in said.words]
    return {"tStartMs": said.ms[0], "dDurationMs": 5000, "segs": segs}


_TRANSCRIPTION = "conversation.item.input_audio_transcription."
# Each name starts with its format's.
WRITERS: dict[str, Callable[[list[Said]], str | bytes]] = {
    "text": lambda phrases: "\n".join(p.text for p in phrases),
    "text, UTF-16": lambda phrases: "\n".join(p.text for p in phrases).encode("utf-16"),
    "text, Windows-1252": lambda phrases: "\n".join(p.text for p in phrases).encode("cp1252"),
    "native": live(lambda said, final: {"words": said.entries(), "final": final}),
    "native, msgpack": lambda phrases: b"".join(msgpack.packb({"words": p.entries()}) for p in phrases),
    "subtitles, SRT": lambda phrases: "".join(f"{n}\n{span(p, ',')}\n{p.text}\n\n" for n, p in enumerate(phrases, 1)),
    "subtitles, rolling WebVTT": rolling,
    "transcript": lambda ps: "".join(f"[{clock(p.start)}] Speaker {n % 2}: {p.text}\n" for n, p in enumerate(ps)),
    "transcript, console": lambda phrases: "".join(f"[{span(p)}]   {p.text}\n" for p in phrases),
    "youtube": whole(lambda _, phrases: {"wireMagic": "pb3", "events": list(map(youtube, phrases))}),
    "whisper": whole(lambda said, phrases: {"text": said.text, "segments": list(map(whisper, phrases))}),
    "whisper, hosted": whole(
        lambda said, _: {"language": "en", "duration": 1, "text": said.text.title(), "words": said.entries()}
    ),
    "whisper, whisper.cpp": whole(lambda _, phrases: {"transcription": list(map(whisper_cpp, phrases))}),
    "whisper, an array": whole(lambda _, ps: [{"text": p.text, "start": p.start, "duration": 5} for p in ps]),
    "assemblyai": live(
        lambda said, final: {"type": "Turn", "turn_order": said.ms[0], "end_of_turn": final, "words": assemblyai(said)}
    ),
    "assemblyai, a job": whole(lambda said, _: {"status": "completed", "audio_duration": 1, "words": assemblyai(said)}),
    "aws": live(
        lambda said, final: {"IsPartial": not final, "Alternatives": [{"Items": list(map(aws_item, said.words))}]}
    ),
    "aws, a job": whole(aws_job),
    "azure": live(azure),
    "azure, a job": whole(lambda _, phrases: {"recognizedPhrases": list(map(azure_phrase, phrases))}),
    "deepgram": live(lambda said, final: {"type": "Results", "is_final": final, "channel": deepgram(said)}),
    "deepgram, a job": whole(lambda said, _: {"results": {"channels": [deepgram(said)]}}),
    "deepgram-flux": live(
        lambda said, final: {"type": "TurnInfo", "event": "EndOfTurn" if final else "Update", "words": said.entries()}
    ),
    "google": live(lambda said, final: {"results": [google(said) | {"isFinal": final}]}),
    "google, a job": whole(lambda _, phrases: {"results": list(map(google, phrases))}),
    "speechmatics": live(
        lambda said, final: {"message": f"Add{'' if final else 'Partial'}Transcript", "results": speechmatics(said)}
    ),
    "speechmatics, a job": whole(lambda said, _: {"job": {}, "results": speechmatics(said)}),
    "watson": live(lambda said, final: {"result_index": said.ms[0], "results": [watson(said, final)]}),
    "watson, a job": whole(lambda _, phrases: {"result_index": 0, "results": [watson(p, True) for p in phrases]}),
    "hermes": lambda phrases: lines({"siteId": "hall", "text": p.text} for p in phrases),
    "openai, one item": deltas(
        lambda text: {"type": _TRANSCRIPTION + "delta", "item_id": "a", "delta": text},
        lambda text: {"type": _TRANSCRIPTION + "completed", "item_id": "a", "transcript": text},
    ),
    "wyoming, one utterance": deltas(
        lambda text: {"type": "transcript-chunk", "data": {"text": text}},
        lambda text: {"type": "transcript", "data": {"text": text}},
    ),
    "sherpa-onnx": live(sherpa),
    "vosk": live(
        lambda said, final: {"text": said.text, "result": said.entries()} if final else {"partial": said.text}
    ),
    "whisper-live": whisper_live,
    "simulstreaming": lambda phrases: lines({"emission_time": p.end, "words": p.entries("text", " ")} for p in phrases),
    "whisper-streaming": lambda phrases: "".join(f"{p.ms[0]} {p.ms[1]}  {p.text}\n" for p in phrases),
    "ctm": lambda phrases: "".join(f"call A {w.start:.2f} 0.25 {w.text}\n" for p in phrases for w in p.words),
}


def written(name: str, phrases: list[Said]) -> bytes:
    data = WRITERS[name](phrases)
    return data.encode() if isinstance(data, str) else data


def final_words(name: str, data: bytes) -> list[str]:
    updates = read_updates(as_utf8(in_chunks(data)), name if name in FORMATS_TO_NAME else None)
    return [word.text for _, update in updates if update.final for word in update.words or ()]


def milliseconds(name: str, phrases: list[Said], rounds: int) -> float:
    data, times = written(name, phrases), []
    for _ in range(rounds):
        began = process_time()
        count = len(final_words(name, data))
        times.append(process_time() - began)
        assert count == PHRASE_WORDS * len(phrases), name
    return 1000 * min(times)


def main() -> None:
    usual, large, rows = speech(USUAL_WORDS), speech(10 * USUAL_WORDS), []
    for name in WRITERS:
        small, big = milliseconds(name, usual, rounds=3), milliseconds(name, large, rounds=1)
        rows.append(
            {"reader": name, "usual_ms": round(small, 1), "ten_times_ms": round(big), "growth": round(big / small, 1)}
        )
    show(f"CPU time for {USUAL_WORDS:,} words and for ten times as many ({machine()})", rows)


if __name__ == "__main__":
    main()
