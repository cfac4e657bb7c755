"""The life of a partial: the recogniser's guess at every word since its last final.

The guess's first words may already be out in segments, which the ledger keeps. The rest may still be replaced.
A `Hypothesis` takes the recogniser's texts and answers with edits, which the stream carries out.

state       the guess...
empty       does not exist
open        is being revised
contested   stands, but a later text, the rival, was too short to tell whether it is a revision or new speech
flushed     is all out, because the turn ended on it; its final may still come
left over   is words that are out but that a final did not reach; the next text may bring them back

RULES says what each input does in each state. judgement.py decides which input a text is.
"""

from collections.abc import Iterator
from math import inf
from typing import Literal

from msgspec import Struct

from streamseg.core import judgement
from streamseg.core.alignment import Alignment
from streamseg.core.ledger import Ledger, Record
from streamseg.events import Update, Word

State = Literal["empty", "open", "contested", "flushed", "left over"]
Input = Literal[
    "partial",  # a revision that may change again
    "final",  # one that will not
    "scrap",  # a partial that is too short to tell
    "silence",  # the turn has ended, but the recogniser has not said so of this guess
    "over",  # nothing will revise the guess: new speech, the end of the input, or its lifetime has passed
]
Action = Literal[
    "revise",  # replace the words that are not out
    "settle",  # the same for good, and correct those that are
    "wait",  # note the rival
    "flush",  # send every word out, and remember them
    "close",  # send every word out, and let them stand as the last partial had them
    "retract",  # correct the words away
    "ignore",
]

RULES: dict[tuple[State, Input], tuple[Action, State]] = {
    ("empty", "partial"): ("revise", "open"),
    ("empty", "final"): ("settle", "empty"),
    ("empty", "scrap"): ("ignore", "empty"),
    ("empty", "silence"): ("ignore", "empty"),
    ("empty", "over"): ("ignore", "empty"),
    #
    ("open", "partial"): ("revise", "open"),
    ("open", "final"): ("settle", "left over"),
    ("open", "scrap"): ("wait", "contested"),
    ("open", "silence"): ("flush", "flushed"),
    ("open", "over"): ("close", "empty"),
    #
    ("contested", "partial"): ("revise", "open"),
    ("contested", "final"): ("settle", "left over"),
    ("contested", "scrap"): ("wait", "contested"),
    ("contested", "silence"): ("flush", "flushed"),
    ("contested", "over"): ("close", "empty"),
    #
    ("flushed", "partial"): ("revise", "open"),
    ("flushed", "final"): ("settle", "left over"),
    ("flushed", "scrap"): ("ignore", "flushed"),
    ("flushed", "silence"): ("ignore", "flushed"),
    ("flushed", "over"): ("close", "empty"),
    #
    ("left over", "partial"): ("revise", "open"),
    ("left over", "final"): ("settle", "left over"),
    ("left over", "scrap"): ("ignore", "left over"),
    ("left over", "silence"): ("ignore", "left over"),
    ("left over", "over"): ("retract", "empty"),
}
# Whatever the table says, a guess that has no words left is "empty".

LIFETIMES: dict[State, float] = {"flushed": judgement.FORGET_SECONDS, "left over": 3.0}


class Edit(Struct, gc=False):
    """What the stream must do. `words` take the place of every guessed word that is not yet out."""

    words: list[Word]
    # The words are a guess; are final; are a guess that ends the turn; or end it and will never be revised.
    kind: Literal["guess", "final", "flush", "close"]
    changes: list[tuple[Record, Record]] = []  # segments that are out, before and after


class Hypothesis(Struct, array_like=True):
    ledger: Ledger
    state: State = "empty"
    words: list[Word] = []  # those that are out, as they went out, and then the latest guess at the rest
    rival: list[Word] = []
    utterance: str | None = None  # the recogniser's own name for this guess, if it gives one
    heard_at: float = 0.0  # when the recogniser last sent this guess
    latest: list[Word] = []  # the last partial as it came
    shift: int | None = None  # how many more words than are out stand for them in `latest`, if it reaches so far

    @property
    def is_open(self) -> bool:
        return self.state == "open" or self.state == "contested"

    @property
    def unsent(self) -> int:
        """Words that the recogniser has sent and that are not out."""
        return len(self.words) - self.ledger.guessed + len(self.rival)

    @property
    def expires_at(self) -> float:
        return self.heard_at + LIFETIMES.get(self.state, inf)

    def is_revised_by(self, update: Update, now: float) -> bool:
        """Whether there is a guess, and the update's words are plainly another version of it."""
        if not (self.words and update.words):
            return False
        verdict = self._proven(update, now) or judgement.against_closed_guess(Alignment(self.words, update.words))
        return verdict == "revision"

    # `hear` and `end` yield their edits one by one, and the stream carries each out before it asks for the next.

    def hear(self, update: Update, now: float) -> Iterator[Edit]:
        """Takes a partial or a final."""
        words = update.words or []
        texts = Alignment([], words, [])
        if self.words:
            verdict = self._proven(update, now)
            if verdict != "new speech" and not update.final and (covered := self._covered_as_before(words)) is not None:
                self.heard_at = now
                yield self._revised(words, covered)
                return
            against_guess = Alignment(self.words, words)
            verdict = verdict or self._judge(against_guess, update.final, now - self.heard_at)
            if verdict == "new speech" and (words or update.final):
                yield from self._step("over")
            elif verdict == "revision" and (words or update.final):
                texts = against_guess
            else:
                yield from self._step("scrap", against_guess)
                return
        if self.words or words:
            self.heard_at, self.utterance = now, update.utterance
            yield from self._step("final" if update.final else "partial", texts)

    def end(self, why: Literal["silence", "over"]) -> Iterator[Edit]:
        """Takes the end of the turn. A rival that is unlike the guess was new speech after all."""
        rival = self.rival
        if rival and judgement.against_closed_guess(Alignment(self.words, rival)) == "new speech":
            yield from self._step("over")
            yield from self._step("partial", Alignment([], rival, []))
        yield from self._step(why)

    def _covered_as_before(self, words: list[Word]) -> int | None:
        """The usual partial changes only its last few words, and needs no alignment."""
        latest = self.latest
        if self.state != "open" or self.shift is None or len(words) < len(latest) - 1:
            return None
        covered = self.ledger.guessed + self.shift
        opening = max(covered, (len(latest) + 1) // 2)
        return covered if words[:opening] == latest[:opening] else None

    def _proven(self, update: Update, now: float) -> judgement.Verdict | None:
        named = self.utterance is not None and update.utterance is not None and self.state != "left over"
        if named and update.utterance != self.utterance:
            return "new speech"
        words = update.words or []
        if named and judgement.clock_ran_on(self.words, words):  # else a new session may be using the name again
            return "revision"
        return judgement.by_the_clocks(self.words, words, update.final, now - self.heard_at)

    def _judge(self, texts: Alignment, final: bool, waited: float) -> judgement.Verdict:
        if self.state == "open":
            return judgement.against_open_guess(texts, final, waited)
        if self.state == "contested":
            return judgement.against_contested_guess(texts, final, self.rival)
        return judgement.against_closed_guess(texts)

    def _step(self, given: Input, texts: Alignment | None = None) -> Iterator[Edit]:
        texts = texts or Alignment(self.words, [], [])
        action, self.state = RULES[self.state, given]
        out = self.ledger.guessed
        if action == "revise":
            # A partial neither drops the guess's opening nor puts words before it: that is left to the final.
            moved = judgement.moved_opening(texts)
            if moved < 0:
                texts = Alignment(self.words, self.words[:-moved] + texts.new)
            yield self._revised(texts.new, max(texts.place(out), moved))
        elif action == "settle":
            yield self._settled(texts)
        elif action == "wait":
            self.rival = texts.new
        elif action == "flush":
            self.rival = []
            yield Edit(self.words[out:], "flush")
        elif action == "close":
            yield self._closed()
            self.ledger.clear()
        elif action == "retract":
            self._forget()
            yield Edit([], "final", self.ledger.replace(out, [], texts))

    def _revised(self, words: list[Word], covered: int) -> Edit:
        """The first `covered` of the words stand for those that are out."""
        out, rest = self.ledger.guessed, words[covered:]
        self.words[out:] = rest
        self.rival, self.latest, self.shift = [], words, covered - out if rest else None
        return Edit(rest, "guess")

    def _settled(self, texts: Alignment) -> Edit:
        out = self.ledger.guessed
        passed = -judgement.moved_opening(texts)
        if passed > 0 and self.utterance is None and _spoken_before(self.words[passed - 1], texts.new[0]):
            texts = Alignment(self.words, self.words[:passed] + texts.new)  # their own final was lost
        covered, reached = _overlap(texts, out)
        # If the speaker had stopped, a final that is a word or two short has simply dropped them.
        if out == len(self.words) and (not texts.new or out - reached < judgement.FEW_WORDS):
            reached = out
        changes = self.ledger.replace(reached, texts.new[:covered], texts)
        if left_over := self._forget()[reached:out]:
            self.state, self.words = "left over", left_over
        return Edit(texts.new[covered:], "final", changes)

    def _closed(self) -> Edit:
        """With no final to come, the last partial is the best version. Words beyond its end stand too."""
        texts = Alignment(self.words, self.latest)
        covered, reached = _overlap(texts, self.ledger.guessed)
        changes = self.ledger.replace(reached, texts.new[:covered], texts)
        self._forget()
        return Edit(texts.new[covered:], "close", changes)

    def _forget(self) -> list[Word]:
        words = self.words
        self.state, self.words, self.rival, self.latest = "empty", [], [], []
        return words


def _overlap(texts: Alignment, out: int) -> tuple[int, int]:
    """How many new words stand for words that are out, and how many of those they reach."""
    covered = texts.place(out)
    return covered, out if covered < len(texts.new) else min(out, texts.reversed().place(covered))


def _spoken_before(word: Word, other: Word) -> bool:
    return word.start is not None and other.start is not None and word.start < other.start and not word.rough
