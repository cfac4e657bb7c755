"""Recognises a WAV file with PocketSphinx, and publishes its partials and finals for streamseg.

    pip install pocketsphinx
    python examples/pocketsphinx_bridge.py speech.wav --topic asr/room1

The file must be 16 kHz, 16-bit mono. It is sent at speaking pace, as a microphone would give it.
"""

import argparse
import asyncio
import json
import wave
from collections.abc import Iterator
from typing import Any

import aiomqtt
from pocketsphinx import Decoder, Endpointer

FRAMES_PER_SECOND = 100  # of the decoder


def hypothesis(decoder: Decoder, offset: float, final: bool) -> dict[str, Any]:
    """The utterance so far, as a native message."""
    words = [
        {
            "word": part.word.partition("(")[0],  # "the(2)" is a second pronunciation
            "start": round(offset + part.start_frame / FRAMES_PER_SECOND, 2),
            "end": round(offset + (part.end_frame + 1) / FRAMES_PER_SECOND, 2),
        }
        for part in decoder.seg() or ()
        if part.word[0] not in "<[("  # silence and noise
    ]
    return {"words": words, "final": final}


def recognise(audio: wave.Wave_read) -> Iterator[tuple[float, dict[str, Any]]]:
    """Each message, with the time in the audio at which it is known."""
    endpointer, decoder = Endpointer(), Decoder(loglevel="FATAL")
    samples, speaking, spoken = endpointer.frame_bytes // 2, False, 0
    while frame := audio.readframes(samples):
        spoken += len(frame) // 2
        now, last = spoken / audio.getframerate(), spoken == audio.getnframes()
        speech = endpointer.end_stream(frame) if last else endpointer.process(frame)
        if speech:
            if not speaking:
                decoder.start_utt()
            decoder.process_raw(speech)
            speaking = endpointer.in_speech and not last
            if not speaking:
                decoder.end_utt()
            yield now, hypothesis(decoder, endpointer.speech_start, final=not speaking)
    yield spoken / audio.getframerate(), {"end_of_turn": True}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wav")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--topic", default="asr/pocketsphinx")
    arguments = parser.parse_args()
    with wave.open(arguments.wav) as audio:
        if (audio.getframerate(), audio.getsampwidth(), audio.getnchannels()) != (16000, 2, 1):
            parser.error("the file must be 16 kHz, 16-bit mono")
        async with aiomqtt.Client(arguments.host, arguments.port) as client:
            clock = asyncio.get_running_loop().time
            began, previous, seq = clock(), None, 0
            for at, message in recognise(audio):
                if message != previous:
                    await asyncio.sleep(began + at - clock())
                    await client.publish(arguments.topic, json.dumps(message | {"seq": seq}), qos=1)
                    previous, seq = message, seq + 1


if __name__ == "__main__":
    asyncio.run(main())
