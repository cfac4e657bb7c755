"""The pipe in this process, on bytes cut into chunks of any size."""

from streamseg.core.settings import Settings
from streamseg.live.pipe import Pipe
from streamseg.models import load_model
from streamseg.options import Options


def chunks(data, sizes):
    at = 0
    while at < len(data):
        first, at = at, at + sizes()
        yield data[first:at]


def piped(data, sizes=lambda: 1 << 15, model="en", **options):
    """The events, and the problems reported."""
    events, problems = [], []
    pipe = Pipe(
        Settings(load_model(model), Options(**options)),
        events.extend,
        None,
        lambda place, error: problems.append(f"{place}: {error}"),
    )
    pipe.run_file(chunks(data, sizes))
    return events, problems
