"""Recognises live English speech with Whisper, and prints its partials and finals for streamseg.

    pip install torch transformers pocketsphinx
    python examples/whisper_captions.py speech.wav | streamseg --output vtt
    arecord -q -t raw -f S16_LE -r 16000 | python examples/whisper_captions.py | streamseg --output vtt

The sound must be 16 kHz, 16-bit mono. A file is played at speaking pace, as a microphone would give it.
The first run downloads the model from Hugging Face.
"""

import argparse
import json
import queue
import signal
import sys
import threading
import time
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np
from pocketsphinx import Endpointer

RATE = 16000
BYTES_PER_SECOND = 2 * RATE
PARTIAL_SECONDS = 1.0  # of new speech between guesses
LONGEST_SECONDS = 20.0  # Whisper hears at most 30 s at once
UNSURE_SECONDS = 2.0  # at the end of speech that goes on, where a word may be cut in two
TOKENS_PER_SECOND = 10  # more than anyone says; stops Whisper when it falls into repeating itself


def play(audio: wave.Wave_read, frame_bytes: int) -> Iterator[bytes]:
    began = time.monotonic()
    while frame := audio.readframes(frame_bytes // 2):
        time.sleep(max(0, began + audio.tell() / RATE - time.monotonic()))
        yield frame


def listen(frames: Iterator[bytes]) -> queue.Queue[bytes]:
    """Reads on a thread, so that no sound is lost while Whisper works. An empty frame ends the sound."""
    heard: queue.Queue[bytes] = queue.Queue()

    def read() -> None:
        try:
            for frame in frames:
                heard.put(frame)
        finally:
            heard.put(b"")

    threading.Thread(target=read, daemon=True).start()
    return heard


def transcribe(whisper: Any, sound: bytes, offset: float) -> list[dict[str, Any]]:
    """The words of a native message, for sound that begins `offset` seconds in."""
    samples = np.frombuffer(sound, "<i2").astype(np.float32) / 32768
    seconds, words = len(samples) / RATE, []
    limits = {"language": "en", "num_beams": 1, "max_new_tokens": round((seconds + 1) * TOKENS_PER_SECOND)}
    for chunk in whisper(samples, return_timestamps="word", generate_kwargs=limits)["chunks"]:
        start, end = (round(offset + min(seconds if at is None else at, seconds), 2) for at in chunk["timestamp"])
        words.append({"word": chunk["text"].strip(), "start": start, "end": end})
    return words


def recognise(whisper: Any, heard: queue.Queue[bytes]) -> Iterator[dict[str, Any]]:
    """Whisper cannot stream, so it reads the growing utterance again and again, and once more when it ends."""
    endpointer = Endpointer()  # Whisper makes up words for silence, so it is given only speech
    sound, offset, guessed = b"", 0.0, 0
    following = heard.get()
    while frame := following:
        following = heard.get()
        speech = endpointer.process(frame) if following else endpointer.end_stream(frame)
        if speech:
            offset = offset if sound else endpointer.speech_start
            sound += speech
        if sound and not (endpointer.in_speech and following):
            yield {"words": transcribe(whisper, sound, offset)}
            sound, guessed = b"", 0
        elif len(sound) > LONGEST_SECONDS * BYTES_PER_SECOND:
            sure_until = offset + LONGEST_SECONDS - UNSURE_SECONDS
            words = [word for word in transcribe(whisper, sound, offset) if word["end"] <= sure_until]
            yield {"words": words}
            rest = max(words[-1]["end"] if words else 0, sure_until - UNSURE_SECONDS)
            sound, offset, guessed = sound[2 * round((rest - offset) * RATE) :], rest, 0
        elif len(sound) - guessed > PARTIAL_SECONDS * BYTES_PER_SECOND and heard.empty():  # no guesses while behind
            yield {"words": transcribe(whisper, sound, offset), "final": False}
            guessed = len(sound)
    yield {"end_of_turn": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wav", nargs="?", help="without it, raw sound is read from stdin")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a name on Hugging Face, or a folder")
    arguments = parser.parse_args()
    frame_bytes = Endpointer().frame_bytes
    if arguments.wav is None:
        frames = iter(lambda: sys.stdin.buffer.read(frame_bytes), b"")
    else:
        try:
            audio = wave.open(arguments.wav)  # noqa: SIM115 - read until the program ends
        except (OSError, EOFError, wave.Error) as error:
            parser.error(f"cannot read {arguments.wav} as a WAV file: {error}")
        if (audio.getframerate(), audio.getsampwidth(), audio.getnchannels()) != (RATE, 2, 1):
            parser.error("the file must be 16 kHz, 16-bit mono")
        frames = play(audio, frame_bytes)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is how a microphone ends
    import transformers  # slow, so only once the arguments are good

    transformers.logging.set_verbosity_error()
    whisper = transformers.pipeline("automatic-speech-recognition", arguments.model)
    for message in recognise(whisper, listen(frames)):
        print(json.dumps(message), flush=True)


if __name__ == "__main__":
    main()
