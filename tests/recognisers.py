"""A simulated recogniser with every bad habit that real ones have, and the truth about what it sent."""

import random
from dataclasses import dataclass, field

from streamseg import Segmenter

WORD_SECONDS = 0.3


@dataclass
class Session:
    messages: list = field(default_factory=list)  # (arrival, message)
    finals: list = field(default_factory=list)  # the words of each final
    abandoned: list = field(default_factory=list)  # the last partial of each utterance whose final never came


class Recogniser:
    def __init__(self, seed, words, timed):
        self.rng, self.words, self.timed = random.Random(seed), words, timed
        self.session, self.now, self.clock = Session(), 0.0, 0.0

    def run(self):
        words = self.words
        while words:
            size = self.rng.choice([1, 2, 4, 6, 8, 10, 12, 16, 20, 30, 80])
            self._utterance(words[:size])
            words = words[size:]
        return self.session

    def _utterance(self, texts):
        rng = self.rng
        said = [(text, self.clock + WORD_SECONDS * i) for i, text in enumerate(texts)]
        self.clock += WORD_SECONDS * len(said)
        fate = rng.choices(["prompt", "late", "empty first", "prefix", "never", "restart"], [50, 10, 5, 10, 15, 10])[0]
        last = self._partials(said, 1, invents=fate not in ("never", "restart"))
        if fate in ("never", "restart"):
            self.session.abandoned.append([text for text, _ in last])
        else:
            self.now += rng.uniform(3, 12) if fate == "late" else 0.3
            if fate == "empty first":
                self._send([], final=True)
                self.now += 0.3
            if fate == "prefix" and len(said) > 1:
                cut = rng.randrange(1, len(said))
                self._send(said[:cut], final=True)
                said = said[cut:]
                if rng.random() < 0.5:
                    self._partials(said, len(said), invents=False)
            self._send(said, final=True)
        pause = rng.choice([0.5, 1, 2, 4, 8, 20, 300]) + 2 * (fate in ("never", "restart"))
        self.now += pause
        self.clock = rng.uniform(0, 1) if fate == "restart" else self.clock + pause

    def _partials(self, said, first_size, invents):
        """Returns the last one. It invents words only if a final follows: nothing else could disown them."""
        rng, size, heard = self.rng, first_size, self._misheard(said)
        invented = [(rng.choice(self.words), said[0][1]) for _ in range(50)]
        while True:
            if rng.random() < 0.2:
                heard = self._misheard(said)
            guess = heard[:size]
            habit = rng.choices(["none", "shrink", "repeat", "drop the start", "add a start"], [80, 8, 8, 2, 2])[0]
            if size < len(said):
                if habit == "shrink":
                    guess = guess[: rng.randrange(size)]
                elif habit == "repeat":
                    at = rng.randrange(size)
                    guess = guess[:at] + guess[at : at + 1] * rng.randint(1, 3) + guess[at:]
                elif habit == "drop the start" and size > 55:
                    guess = guess[50:]
                elif habit == "add a start" and invents and size > 8:
                    guess = invented + guess
            self._send(guess, final=False)
            if size == len(said):
                return guess
            step = min(rng.randint(1, 3), len(said) - size)
            size, self.now = size + step, self.now + WORD_SECONDS * step

    def _misheard(self, said):
        return [(self.rng.choice(self.words) if self.rng.random() < 0.06 else text, start) for text, start in said]

    def _send(self, words, final):
        texts = [text for text, _ in words]
        entries = [{"word": text, "start": start, "end": start + WORD_SECONDS} for text, start in words]
        self.session.messages.append((self.now, {"words": entries if self.timed else texts, "final": final}))
        if final and words:
            self.session.finals.append(texts)


def play(messages, **options):
    """Every event for (arrival, message) pairs, with the timers running in between."""
    segmenter, events = Segmenter(**options), []
    segmenter.tick(0.0)
    for arrival, message in messages:
        while segmenter.deadline < arrival:
            events += segmenter.tick(segmenter.deadline)
        events += segmenter.feed(message, now=arrival)
    return events + segmenter.end_turn()


def missing_finals(finals, words):
    """Those that do not stand whole and in order among the words."""
    text, at, missing = f" {' '.join(words)} ", 0, []
    for final in finals:
        found = text.find(wanted := f" {' '.join(final)} ", at)
        if found < 0:
            missing.append(final)
        else:
            at = found + len(wanted) - 1
    return missing
