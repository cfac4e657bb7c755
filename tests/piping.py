"""The pipe in this process, on bytes cut into chunks of any size."""

from streamseg.core.settings import Settings
from streamseg.live.pipe import Pipe
from streamseg.models import load_model
from streamseg.options import Options


class Chunks:
    def __init__(self, data, sizes):
        self.data, self.sizes, self.at = data, sizes, 0

    def next(self, deadline):
        first, self.at = self.at, self.at + self.sizes()
        return self.data[first : self.at]


def piped(data, sizes=lambda: 1 << 15, model="en", **options):
    """The events, and the problems reported."""
    events, problems = [], []
    pipe = Pipe(Settings(load_model(model), Options(**options)), events.extend, None, problems.append)
    pipe.run(Chunks(data, sizes), live=False)
    return events, problems
