"""When a stream's silence calls for a look at its open words, and when it ends the turn."""

from math import inf

from msgspec import Struct

SHORTEST_SILENCE = 0.6  # seconds after which the model is first asked whether the unit has ended
REAL_PAUSE = 0.12  # between two words' times; less means that the speaker never stopped
SPEAKING_RATE = 1.2  # words a second; a burst with fewer must have held a real pause
MARGIN = 1.25  # on the usual gap
BURSTY = 0.2  # the share of false silences from which a stream is taken to send in bursts


class Pace(Struct, gc=False, array_like=True):
    """How a stream's messages arrive, to tell the speaker's silence from the recogniser's."""

    partial_gap: float = 2.0  # the usual gap between messages while a partial is open, cautious at first
    burst_gap: float = 0.0  # the same between finals that cut speech short
    false_silences: float = 0.0  # the share, lately, of silences that were only the recogniser's

    def saw_partial_gap(self, seconds: float) -> None:
        self.partial_gap = _follow_peaks(self.partial_gap, seconds)

    def saw_real_silence(self) -> None:
        self.false_silences *= 0.6

    def saw_false_silence(self, seconds: float) -> None:
        """Word times have proved that the speaker went on. Once is enough to make the stream bursty."""
        self._saw_burst(seconds, 0.4)

    def saw_suspect_silence(self, seconds: float) -> None:
        """Only the number of words suggests it, so it takes two."""
        self._saw_burst(seconds, 0.19)

    def _saw_burst(self, seconds: float, weight: float) -> None:
        self.false_silences += weight * (1 - self.false_silences)
        self.burst_gap = _follow_peaks(self.burst_gap, seconds)

    def lag(self, partial_open: bool) -> float:
        """How long the recogniser may be quiet while the speaker is not."""
        return MARGIN * (self.partial_gap if partial_open else self.burst_gap if self.false_silences > BURSTY else 0)


def _follow_peaks(usual: float, seconds: float) -> float:
    """Rises at once and falls slowly: waiting too long costs less than a wrong cut."""
    return max(seconds, usual + 0.1 * (seconds - usual))


class Timers(Struct, gc=False):
    pace: Pace
    last_heard: float = inf  # when the words last changed; infinite between turns
    look_after: float = SHORTEST_SILENCE  # the silence at which the open words are next worth a look

    def restart(self, now: float) -> None:
        self.last_heard, self.look_after = now, SHORTEST_SILENCE

    def next_look(self, partial_open: bool) -> float:
        return self.last_heard + self.look_after + self.pace.lag(partial_open)
