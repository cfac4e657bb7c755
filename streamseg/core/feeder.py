"""Carries a hypothesis's edits out on the cutter, and ends a turn wherever the speaker changes.

Guessed words stand in one of three places: out in segments (the ledger), pending in the cutter's window, or
held back because they may not enter it yet.
"""

from msgspec import Struct, structs

from streamseg.core.cutter import Cutter
from streamseg.core.hypothesis import Edit
from streamseg.core.ledger import NO_GUESS
from streamseg.events import Word
from streamseg.writing.joining import with_lone_mark
from streamseg.writing.spacing import has_letters, split_run


class Tally(Struct):
    """Counts over any number of streams."""

    late_revisions: int = 0  # finals that changed emitted words


class Feeder:
    __slots__ = ("cutter", "emitter", "finals_name_speakers", "options", "tally")

    def __init__(self, cutter: Cutter, tally: Tally) -> None:
        self.cutter, self.emitter, self.options, self.tally = cutter, cutter.emitter, cutter.options, tally
        self.finals_name_speakers = False

    def carry_out(self, edit: Edit) -> None:
        """After a "flush" or a "close", the caller ends the turn."""
        cutter, ledger = self.cutter, self.emitter.ledger
        if edit.changes:
            self.tally.late_revisions += max([self.emitter.correct(*change) for change in edit.changes])
        words = self._may_enter(edit.words) if edit.kind == "guess" else edit.words
        words = words[self._keep_matching(words) :]
        if edit.kind in ("final", "close"):
            ledger.guess_first = NO_GUESS
        elif ledger.guess_first == NO_GUESS:
            ledger.guess_first = cutter.window.count
        if edit.kind == "guess":
            for word in self._with_speaker(words):
                cutter.add_guessed(word)
        elif edit.kind == "final":
            self.add_final(words)
            cutter.release(cutter.decided)
        else:
            cutter.extend(self._with_speaker(words))

    def attach(self, text: str) -> list[Word]:
        """Continues the last final word. If that is out already, the text becomes a word of its own."""
        if (last := self._last_final()) is None:
            return [Word(part) for part in split_run(text)] if has_letters(text) else []
        whole, *further = split_run(last.text + text)  # "iPhone" does not continue "用"
        self._replace_last_final(structs.replace(last, text=whole))
        return [Word(part, last.end, last.end, rough=True, space="") for part in further]

    def _last_final(self) -> Word | None:
        """The last final word, if it can still be changed."""
        cutter, guessed = self.cutter, self.guessed_in_window
        if self.emitter.ledger.guessed or min(cutter.pending, cutter.context.revisable) <= guessed:
            return None
        return cutter.window.at(cutter.window.count - guessed - 1).word

    def _replace_last_final(self, word: Word) -> None:
        self.cutter.rewind(self.guessed_in_window + 1)
        self.cutter.add_last(word)

    @property
    def guessed_in_window(self) -> int:
        window = self.cutter.window
        return max(0, window.count - max(window.first, self.emitter.ledger.guess_first))

    def _keep_matching(self, words: list[Word]) -> int:
        """Rewinds the window to its first guessed word that differs from `words`, and returns how many stay."""
        window, guessed, kept = self.cutter.window, self.guessed_in_window, 0
        for slot in window.peek(window.count)[self.cutter.pending - guessed :][: len(words)]:
            if slot.word != words[kept]:
                break
            kept += 1
        self.take_back(guessed - kept)
        return kept

    def take_back(self, words: int) -> None:
        if words:
            self.cutter.rewind(words)

    def _may_enter(self, words: list[Word]) -> list[Word]:
        """Those of a partial's words that may enter the window. The rest wait for their final."""
        options = self.options
        if not words or options.finals_only or not options.corrections or (options.details and words[0].start is None):
            return []
        speaker = words[0].speaker
        if speaker is None:
            return [] if self.finals_name_speakers else words  # then only its final can say who spoke
        # A partial's change of speaker is too unsure to end a turn on.
        return words[: next((i for i, word in enumerate(words) if word.speaker != speaker), len(words))]

    def add_final(self, words: list[Word]) -> None:
        if words and not words[0].text.isascii() and self._joins_last(words[0]):
            words = words[1:]
        if words:
            self.finals_name_speakers |= words[0].speaker is not None or words[-1].speaker is not None
            words = self._with_speaker(words)
            if len(words) > 1:
                self.cutter.extend(words[:-1])
            self.cutter.add_last(words[-1])

    def _joins_last(self, word: Word) -> bool:
        """In text without spaces, a mark that came on its own becomes part of its word."""
        window = self.cutter.window
        whole = with_lone_mark(window.at(window.count - 1).word, word) if window.count > window.first else None
        if whole is None or self._last_final() is None:
            return False
        self._replace_last_final(whole)
        return True

    def _with_speaker(self, words: list[Word]) -> list[Word]:
        """Ends a turn at each change of speaker, and returns the last speaker's words for the caller to add."""
        if not words or (words[0].speaker is None and words[-1].speaker is None):
            return words
        emitter, first = self.emitter, 0
        for index, word in enumerate(words):
            if word.speaker is not None and word.speaker != emitter.speaker:
                if emitter.speaker is not None:
                    self.cutter.extend(words[first:index])
                    self.cutter.end_turn("turn_end")
                    first = index
                emitter.speaker = word.speaker
        return words[first:]
