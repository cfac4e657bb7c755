"""The segments that went out with guessed words in them, kept until a final confirms or corrects them."""

import sys

from msgspec import Struct, structs

from streamseg.core.alignment import Alignment
from streamseg.core.window import Slot
from streamseg.events import Reason, Word
from streamseg.writing.prose import Prose
from streamseg.writing.spelling import spellings

NO_GUESS = sys.maxsize
UNKNOWN_INDEX = -1  # a version 1 journal kept the words that were out, but not which segments held them


class Record(Struct, gc=False, array_like=True):
    """All that is needed to write a segment, or to write it again."""

    index: int
    first: int
    last: int
    slots: list[Slot]
    speaker: str | None
    reason: Reason
    prose: Prose  # before its first word
    guessed: int = 0  # how many of its words, counted from the end, no final has confirmed


class Ledger(Struct, array_like=True):
    guess_first: int = NO_GUESS  # the stream's words from this one on are guesses
    records: list[Record] = []
    guessed: int = 0  # words, over all the records

    def keep(self, record: Record) -> None:
        record.guessed = record.last + 1 - max(record.first, self.guess_first)
        self.guessed += record.guessed
        if self.records and self.records[-1].index == record.index:  # fillers, which went out as nothing
            unsent = self.records.pop()
            record.slots, record.guessed = unsent.slots + record.slots, unsent.guessed + record.guessed
            record.prose = unsent.prose
        self.records.append(record)

    def clear(self) -> None:
        """Its segments stand as they are."""
        self.records, self.guessed = [], 0

    def replace(self, count: int, words: list[Word], alignment: Alignment) -> list[tuple[Record, Record]]:
        """Puts final words in the place of the first `count` guessed ones. Returns each record before and after."""
        changes, old_first, new_first = [], 0, 0
        for record in self.records:
            if old_first == count:
                break
            old_stop = min(count, old_first + record.guessed)
            new_stop = len(words) if old_stop == count else min(max(new_first, alignment.place(old_stop)), len(words))
            changes.append((record, _replaced(record, old_stop - old_first, words[new_first:new_stop])))
            old_first, new_first = old_stop, new_stop
        self.records[: len(changes)] = [after for _, after in changes if after.guessed]
        self.guessed -= count
        return changes


def _replaced(record: Record, count: int, words: list[Word]) -> Record:
    """A word that stays keeps its verdict, and the segment's last gap keeps its own."""
    first = len(record.slots) - record.guessed
    old = record.slots[first : first + count]
    if [slot.word for slot in old] == words:
        slots = record.slots
    else:
        ending = record.slots[-1]
        inner = [structs.replace(slot, score=0.0, cut=None, mark="") if slot is ending else slot for slot in old]
        known = dict(zip(spellings([slot.word for slot in old]), inner, strict=True))
        new = [
            structs.replace(known[key], word=word) if key in known else Slot(word)
            for key, word in zip(spellings(words), words, strict=True)
        ]
        slots = record.slots[:first] + new + record.slots[first + count :]
        if slots:
            slots[-1] = structs.replace(
                slots[-1], score=ending.score, cut=ending.cut, mark=ending.mark, language=ending.language
            )
    return structs.replace(record, slots=slots, guessed=record.guessed - count)
