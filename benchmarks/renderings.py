"""A phrase as each format's final message, with the fields that the recogniser sends for every word."""

from collections.abc import Callable
from typing import Any

import msgpack

TimedWord = tuple[str, float, float]
Phrase = list[TimedWord]


def text(phrase: Phrase) -> str:
    return " ".join(word for word, _, _ in phrase)


def entries(phrase: Phrase, keys: str, time: Callable[[float], Any] = float, space: str = "", **more: Any) -> list[Any]:
    return [dict(zip(keys.split(), (space + w, time(a), time(b)), strict=True), **more) for w, a, b in phrase]


def ms(seconds: float) -> int:
    return round(seconds * 1000)


RENDERINGS: dict[str, Callable[[Phrase, int], Any]] = {
    "text": lambda p, n: text(p),
    "native": lambda p, n: {"words": entries(p, "word start end"), "seq": n},
    "native, msgpack": lambda p, n: msgpack.packb({"words": entries(p, "word start end"), "seq": n}),
    "assemblyai": lambda p, n: {
        "type": "Turn",
        "turn_order": n,
        "end_of_turn": True,
        "transcript": text(p),
        "words": entries(p, "text start end", ms, confidence=0.9, word_is_final=True),
    },
    "aws": lambda p, n: {
        "Transcript": {
            "Results": [
                {
                    "IsPartial": False,
                    "Alternatives": [
                        {"Transcript": text(p), "Items": entries(p, "Content StartTime EndTime", Type="pronunciation")}
                    ],
                }
            ]
        }
    },
    "azure": lambda p, n: {
        "RecognitionStatus": "Success",
        "DisplayText": text(p),
        "NBest": [{"Words": [{"Word": w, "Offset": ms(a) * 10_000, "Duration": ms(b - a) * 10_000} for w, a, b in p]}],
    },
    "ctm": lambda p, n: "\n".join(f"call A {a:.2f} {b - a:.2f} {w} 0.9" for w, a, b in p),
    "deepgram": lambda p, n: {
        "type": "Results",
        "is_final": True,
        "channel": {"alternatives": [{"transcript": text(p), "words": entries(p, "word start end", speaker=0)}]},
    },
    "deepgram-flux": lambda p, n: {"type": "TurnInfo", "event": "EndOfTurn", "words": entries(p, "word start end")},
    "google": lambda p, n: {
        "results": [
            {
                "isFinal": True,
                "alternatives": [
                    {"transcript": text(p), "words": entries(p, "word startTime endTime", "{:.3f}s".format)}
                ],
            }
        ]
    },
    "hermes": lambda p, n: {
        "text": text(p),
        "siteId": "hall",
        "sessionId": str(n),
        "tokens": [{"value": w, "time": {"start": a, "end": b}} for w, a, b in p],
    },
    "openai": lambda p, n: {
        "type": "conversation.item.input_audio_transcription.completed",
        "item_id": str(n),
        "transcript": text(p),
    },
    "sherpa-onnx": lambda p, n: {
        "text": text(p),
        "segment": n,
        "is_final": True,
        "tokens": [" " + w for w, _, _ in p],
        "timestamps": [a for _, a, _ in p],
    },
    "simulstreaming": lambda p, n: {"emission_time": 0, "words": entries(p, "text start end", space=" ", tokens=[1])},
    "speechmatics": lambda p, n: {
        "message": "AddTranscript",
        "results": [
            {"start_time": a, "end_time": b, "alternatives": [{"content": w, "speaker": "S1"}]} for w, a, b in p
        ],
    },
    "vosk": lambda p, n: {"text": text(p), "result": entries(p, "word start end", conf=1.0)},
    "watson": lambda p, n: {
        "result_index": n,
        "results": [{"final": True, "alternatives": [{"transcript": text(p), "timestamps": p}]}],
    },
    "whisper": lambda p, n: {"segments": [{"text": text(p), "words": entries(p, "word start end", space=" ")}]},
    "whisper-streaming": lambda p, n: f"{ms(p[0][1])} {ms(p[-1][2])}  {text(p)}",
}
