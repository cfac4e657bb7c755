"""Learns how a stream's messages arrive, to tell a speaker's silence from a recogniser's."""

from msgspec import Struct

SILENCE = 0.6  # seconds without new words before the short timer fires
LONG_SILENCE = 2.5  # it looks again after this long, and is more easily convinced
REAL_PAUSE = 0.12  # between two words' times; less means that the speaker never stopped
SPEAKING_RATE = 1.2  # words a second; a burst with fewer must have held a real pause
MARGIN = 1.25  # on the usual gap
PROBES = (SILENCE, LONG_SILENCE)


class Pace(Struct, gc=False, array_like=True):
    partial_gap: float = 2.0  # the usual gap between messages while a partial is open, cautious at first
    burst_gap: float = 0.0  # the same between finals that cut speech short
    doubt: float = 0.0  # how often, lately, a silence was only the recogniser's

    def saw_partial_gap(self, seconds: float) -> None:
        self.partial_gap = _follow_peaks(self.partial_gap, seconds)

    def saw_silence(self, seconds: float, real: bool, timed: bool) -> None:
        """Word times prove a silence false at once. Without them it takes two."""
        self.doubt += (0.4 if timed or real else 0.19) * ((not real) - self.doubt)
        if not real:
            self.burst_gap = _follow_peaks(self.burst_gap, seconds)

    def lag(self, partial_open: bool) -> float:
        """How long the recogniser may be quiet while the speaker is not."""
        return MARGIN * (self.partial_gap if partial_open else self.burst_gap if self.doubt > 0.2 else 0)


def _follow_peaks(usual: float, seconds: float) -> float:
    """Rises at once and falls slowly: waiting too long costs less than a wrong cut."""
    return max(seconds, usual + 0.1 * (seconds - usual))
