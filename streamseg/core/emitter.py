"""Builds one stream's events."""

from typing import Any

from msgspec import structs

from streamseg.core.ledger import UNKNOWN_INDEX, Ledger, Record
from streamseg.core.settings import Settings
from streamseg.core.window import Slot
from streamseg.events import Correction, Decision, Event, OpenWords, Origin, Reason, Segment, TurnEnd, Word
from streamseg.writing.fillers import without_fillers
from streamseg.writing.joining import join_words
from streamseg.writing.prose import Prose
from streamseg.writing.spacing import has_unspaced
from streamseg.writing.spelling import letters


class Emitter:
    __slots__ = ("index", "ledger", "options", "origin", "out", "prose", "settings", "speaker", "spoken_until")

    def __init__(self, settings: Settings, origin: Origin, out: list[Event]) -> None:
        self.options, self.settings, self.origin, self.out = settings.options, settings, origin, out
        self.ledger = Ledger()
        self.index = 0
        self.speaker: str | None = None
        self.prose = Prose()
        self.spoken_until: float | None = None  # when the last word that is out ended

    def label(self, **labels: Any) -> None:
        """Sets fields that every later event repeats."""
        self.origin = structs.replace(self.origin, labels=self.origin.labels | labels)

    def segment(self, first: int, slots: list[Slot], reason: Reason) -> None:
        record = Record(self.index, first, first + len(slots) - 1, slots, self.speaker, reason, self.prose)
        segment, self.prose = self._write(Segment, record)
        if record.last >= self.ledger.guess_first:
            self.ledger.keep(record)
        self._send_new(segment)
        self.spoken_until = slots[-1].word.end

    def correct(self, before: Record, after: Record) -> bool:
        """Sends a correction if the segment reads otherwise now. Returns whether its words are other words."""
        if after.slots and before.guessed == len(before.slots):  # its speaker was a guess too
            after.speaker = after.slots[0].word.speaker or self.speaker
        if (after.slots is before.slots and after.speaker == before.speaker) or before.index == UNKNOWN_INDEX:
            return False
        if before.index == self.index:  # it held only fillers, so it has not gone out
            self._send_new(self._write(Segment, after)[0])
            return False
        (old, _), (new, _) = self._write(Correction, before), self._write(Correction, after)
        if (old.text, old.speaker) == (new.text, new.speaker):
            return False
        old_letters, new_letters = (letters([slot.word for slot in record.slots]) for record in (before, after))
        new.minor = old_letters == new_letters
        self._send(new)
        return not new.minor

    def text_of(self, words: list[Word], language: str) -> str:
        if self.options.drop_fillers:
            kept = without_fillers([word.text for word in words], language)
            words = [structs.replace(words[place], text=text) for place, text in kept.items()]
        return join_words(words)

    def open_words(self, text: str, first: int, finished: float | None) -> None:
        shown = None if finished is None else _shown(finished)
        self._send(OpenWords(stream=self.origin.stream, run=self.origin.run, text=text, first=first, finished=shown))

    def decision(self, index: int, slot: Slot) -> None:
        stream, run = self.origin.stream, self.origin.run
        self._send(
            Decision(stream=stream, run=run, word=index, boundary=slot.cut is not None, score=_shown(slot.score))
        )

    def turn_end(self, last: int) -> None:
        if not self.prose.starts_sentence:
            self.prose = structs.replace(self.prose, starts_sentence=True)
        if self.options.turn_ends:
            self._send(TurnEnd(stream=self.origin.stream, run=self.origin.run, last=last))

    def _write[Written: (Segment, Correction)](self, kind: type[Written], record: Record) -> tuple[Written, Prose]:
        """The event, and where the writing stands after it."""
        slots: list[Slot] = record.slots
        prose = record.prose
        texts = [slot.word.text for slot in slots]
        if self.options.punctuate and slots:
            settings = self.settings.in_language(slots[-1].language)
            texts, prose = settings.writer.write(slots, prose) if settings.model.adds_marks else (texts, prose)
        if self.options.drop_fillers and slots:
            kept = without_fillers(texts, slots[-1].language)
            slots, texts = [slots[place] for place in kept], list(kept.values())
        if has_unspaced(text := " ".join(texts)):
            text = join_words(_as_written(slots, texts))
        event = kind(
            stream=self.origin.stream,
            run=self.origin.run,
            index=record.index,
            text=text,
            first=record.first,
            last=record.last,
            start=slots[0].word.start if slots else None,
            end=slots[-1].word.end if slots else None,
            speaker=record.speaker,
            score=_shown(record.slots[-1].score) if slots else 0.0,
            reason=record.reason,
        )
        if self.options.details:
            event.words = _as_written(slots, texts)
            event.scores = [slot.score for slot in slots]
            # Fillers that are dropped from the end leave their gap to the last word.
            event.breaks = [slot.breaks for slot in (*slots[:-1], record.slots[-1])] if slots else []
        return event, prose

    def _send_new(self, segment: Segment) -> None:
        if segment.text:
            self._send(segment)
            self.index += 1

    def _send(self, event: Event) -> None:
        if self.origin.labels:
            for name, value in self.origin.labels.items():
                setattr(event, name, value)
        self.out.append(event)


def _as_written(slots: list[Slot], texts: list[str]) -> list[Word]:
    return [structs.replace(slot.word, text=text) for slot, text in zip(slots, texts, strict=True)]


def _shown(score: float) -> float:
    """Six decimals: more would be float32 noise. Five times as quick as `round(score, 6)`."""
    return (score * 1e6 + 0.5) // 1 / 1e6
