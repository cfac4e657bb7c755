"""Builds one stream's events."""

from msgspec import structs

from streamseg.core.window import Slot
from streamseg.events import Decision, DetailedSegment, Event, Origin, Reason, Segment, TurnEnd
from streamseg.options import Options
from streamseg.writing.punctuation import ends_sentence, punctuate


class Emitter:
    __slots__ = ("index", "options", "origin", "out", "speaker", "spoken_until", "starts_sentence")

    def __init__(self, options: Options, origin: Origin, out: list[Event]) -> None:
        self.options, self.origin, self.out = options, origin, out
        self.index = 0
        self.speaker: str | None = None
        self.starts_sentence = True
        self.spoken_until: float | None = None

    def segment(self, first: int, slots: list[Slot], reason: Reason) -> None:
        origin, options, last = self.origin, self.options, slots[-1]
        texts = self._punctuated(slots) if options.punctuate else [slot.word.text for slot in slots]
        segment = Segment(
            stream=origin.stream,
            run=origin.run,
            index=self.index,
            text=" ".join(texts),
            first=first,
            last=first + len(slots) - 1,
            start=slots[0].word.start,
            end=last.word.end,
            speaker=self.speaker,
            score=_shown(last.score),
            reason=reason,
            siteId=origin.site,
            sessionId=origin.session,
        )
        if options.details:
            words = [structs.replace(slot.word, text=text) for slot, text in zip(slots, texts, strict=True)]
            segment = DetailedSegment(**structs.asdict(segment), words=words, scores=[slot.score for slot in slots])
        self.out.append(segment)
        self.index, self.spoken_until = self.index + 1, last.word.end

    def decision(self, index: int, slot: Slot) -> None:
        origin = self.origin
        self.out.append(
            Decision(
                stream=origin.stream,
                run=origin.run,
                word=index,
                boundary=slot.cut is not None,
                score=_shown(slot.score),
                siteId=origin.site,
                sessionId=origin.session,
            )
        )

    def turn_end(self, last: int) -> None:
        origin = self.origin
        self.starts_sentence = True
        if self.options.turn_ends:
            self.out.append(
                TurnEnd(stream=origin.stream, run=origin.run, last=last, siteId=origin.site, sessionId=origin.session)
            )

    def _punctuated(self, slots: list[Slot]) -> list[str]:
        texts = []
        for slot in slots:
            text = punctuate(slot.word.text, slot.mark, self.starts_sentence)
            # "plan b" and a full stop of our own is no initial.
            self.starts_sentence = not text[-1].isalnum() and (
                (slot.mark in (".", "?") and len(text) > len(slot.word.text)) or ends_sentence(text)
            )
            texts.append(text)
        return texts


def _shown(score: float) -> float:
    """Six decimals: more would be float32 noise. Five times as quick as `round(score, 6)`."""
    return (score * 1e6 + 0.5) // 1 / 1e6
