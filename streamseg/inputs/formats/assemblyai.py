"""AssemblyAI: streaming v3, and finished jobs."""

from typing import ClassVar

from msgspec import Struct, structs

from streamseg.errors import InputError
from streamseg.events import Update, Word
from streamseg.inputs.base import Count, Decoder, Message, Name, Time, label, load
from streamseg.inputs.phrases import finished_job, listed
from streamseg.inputs.words import tidy

# The last two repeat the words of earlier turns.
_TYPES = ("Turn", "Begin", "Termination", "Heartbeat", "Silence", "SpeakerRevision", "LLMGatewayResponse")
_NOBODY = (None, "UNKNOWN", "PENDING")


class Entry(Struct, gc=False):
    text: str
    start: Time
    end: Time
    speaker: Name = None
    channel: Name = None

    def as_word(self, speaker: Name = None) -> Word:
        name = next((label(name) for name in (self.speaker, speaker) if name not in _NOBODY), None)
        return Word(self.text, self.start / 1000, self.end / 1000, None, name)


class Turn(Struct):
    turn_order: Count
    end_of_turn: bool = False
    transcript: str = ""
    words: list[Entry] = []
    speaker_label: Name = None


class Job(Struct):
    status: str = "completed"
    text: str = ""
    words: list[Entry] = []


class AssemblyAI(Decoder):
    name: ClassVar[str] = "assemblyai"
    language_at: ClassVar[tuple[str, ...]] = ("language_code",)
    envelope: ClassVar[tuple[str, ...]] = ("type",)
    closed_turn: int | None = None

    @staticmethod
    def claims(message: Message) -> bool:
        kind = message.get("type")
        return kind in _TYPES or (kind == "SpeechStarted" and "channel" not in message) or is_job(message)

    def decode(self, message: Message, topic: str) -> list[Update]:
        if (kind := message.get("type")) == "Turn":
            return self._turn(load(message, Turn))
        if kind in ("Begin", "Termination"):  # a new session counts its turns from 0 again
            self.closed_turn = None
            return [Update(new_session=True)]
        return _job(load(message, Job)) if is_job(message) else []

    def _turn(self, turn: Turn) -> list[Update]:
        if turn.end_of_turn and turn.turn_order == self.closed_turn:
            return []  # the formatted copy of a turn that is already out
        words = listed([entry.as_word(turn.speaker_label) for entry in turn.words], turn.transcript)
        if words and not turn.end_of_turn:
            words[-1] = structs.replace(words[-1], text=words[-1].text.removesuffix("—"))  # its sign for "unfinished"
        # Even words marked final may be reformatted when the turn ends, so the turn is one hypothesis.
        update = Update(
            tidy(words), final=turn.end_of_turn, end_of_turn=turn.end_of_turn, utterance=str(turn.turn_order)
        )
        self.closed_turn = turn.turn_order if turn.end_of_turn else None
        return [update]


def is_job(message: Message) -> bool:
    return "status" in message and ("audio_duration" in message or ("audio_url" in message and "id" in message))


def _job(job: Job) -> list[Update]:
    if job.status != "completed":
        raise InputError(f"the AssemblyAI job is {job.status:.24}; fetch it again once it has completed")
    channels: dict[str | None, list[Word]] = {}
    for entry in job.words:
        channels.setdefault(label(entry.channel), []).append(entry.as_word())
    return finished_job({name: listed(words, job.text) for name, words in (channels or {None: []}).items()})
