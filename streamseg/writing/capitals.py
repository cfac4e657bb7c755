"""A model's list of which words take capitals, and which capitals."""

from itertools import zip_longest

from streamseg.normalise import fold
from streamseg.writing.marks import FORMS, Ending, split_word

# A word's habit is how often it has a capital inside a sentence: 1 is below the first edge, and 0 is "not listed".
HABIT_EDGES = (0.03, 0.35, 0.85)
ALWAYS = len(HABIT_EDGES) + 1


def listed_key(text: str) -> str:
    return fold(text).removesuffix("'s")


class Spellings:
    def __init__(self, by_habit: list[str]) -> None:
        """`by_habit` has a line of spellings for each habit."""
        self._habits: dict[str, int] = {}
        self._irregular: dict[str, str] = {}
        for habit, line in enumerate(by_habit, 1):
            self._habits |= dict.fromkeys(line.lower().split(), habit)
            self._irregular |= {word.lower(): word for word in line.split() if not word.islower()}

    def habit(self, text: str) -> int:
        return self._habits.get(listed_key(text), 0)

    def irregular(self, text: str) -> str | None:
        """The word's spelling when it has capitals, if that is not simply a capital first: "NASA", "iPhone"."""
        return self._irregular.get(listed_key(text))

    def as_name(self, text: str) -> str:
        """A word in lower case, with the capitals that it has as a name. Only the case of its letters changes."""
        before, core, after = split_word(text)
        if FORMS[text].ending == Ending.DOTTED:
            return text.upper()
        spelling = self.irregular(text)
        if not spelling or "." in core:
            return with_first_capital(text)
        letters = zip_longest(core, spelling[: len(core)], fillvalue="")
        return before + "".join(ours.upper() if listed.isupper() else ours for ours, listed in letters) + after


def with_first_capital(text: str) -> str:
    before, core, after = split_word(text)
    return before + core[:1].title() + core[1:] + after
