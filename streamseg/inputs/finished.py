"""A finished input's final words, without a model: for those who learn from them or count them."""

from collections.abc import Iterable, Iterator
from itertools import chain

from streamseg.errors import InputError
from streamseg.events import Update
from streamseg.inputs.base import Decoder
from streamseg.inputs.framing import Framer
from streamseg.inputs.routing import Router
from streamseg.options import Options

CHUNK_BYTES = 1 << 15


def in_chunks(data: bytes) -> Iterator[bytes]:
    return (data[at : at + CHUNK_BYTES] for at in range(0, len(data), CHUNK_BYTES))


def read_updates(chunks: Iterable[bytes], format: str | None = None) -> Iterator[tuple[str, Update]]:
    """Each update, after the name of its source. The first bad message raises InputError."""
    router, decoders = Router(Options(format=format)), dict[str, Decoder]()
    framer = Framer(router.forced)
    for frame in chain.from_iterable(map(framer.read, chain(chunks, [b""]))):
        try:
            if isinstance(frame.content, InputError):
                raise frame.content
            if isinstance(frame.content, Update) or router.ignores(frame.topic):
                continue  # only a pipe that falls silent has the first
            topic, origin = router.address(frame.content, frame.topic)
            name = origin.stream if origin else topic
            decoders[name], updates = router.decode(
                decoders.get(name) or router.new_decoder(), frame.content, frame.topic
            )
        except InputError as error:
            raise InputError(f"{frame.place}: {error}" if frame.place else str(error)) from None
        yield from ((name, update) for update in updates)
    yield from ((name, update) for name, decoder in decoders.items() for update in decoder.flush())
