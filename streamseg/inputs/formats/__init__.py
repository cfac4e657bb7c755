"""One decoder per recogniser, and the rule that picks one for a message."""

import importlib
import pkgutil
from functools import cache

from streamseg.errors import InputError, OptionError
from streamseg.inputs.base import Decoder, Message
from streamseg.inputs.formats.native import KEYS, Native

_ALIASES = {"json": "native", "jsonl": "native", "msgpack": "native", "flux": "deepgram-flux"}
_ALIASES |= {"google-v1": "google", "google-v2": "google", "sherpa": "sherpa-onnx"}
# Read as a native message, an unknown recogniser's partials would each come out again.
_FOREIGN_FLAGS = frozenset({"is_final", "isFinal", "is_partial", "isPartial", "interim", "message_type"})


@cache
def decoders() -> dict[str, type[Decoder]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {decoder.name: decoder for decoder in sorted(Decoder.__subclasses__(), key=lambda decoder: decoder.name)}


def decoder_named(name: str) -> type[Decoder]:
    key = name.lower().replace("_", "-")
    try:
        return decoders()[_ALIASES.get(key, key)]
    except KeyError:
        raise OptionError(f"--format must be one of {', '.join(decoders())}, not {name!r}") from None


def detect(message: Message, current: type[Decoder] | None) -> type[Decoder]:
    """The format of a message, on a stream that has so far been `current`."""
    if current is not None and current is not Native and (current.claims(message) or current.accepts(message)):
        return current
    if KEYS.issuperset(message):
        return Native
    claimants = [decoder for decoder in decoders().values() if decoder.claims(message)]
    if len(claimants) > 1:
        names = " or ".join(decoder.name for decoder in claimants)
        raise InputError(f"the message could be {names}; say which with --format")
    if claimants:
        return claimants[0]
    if Native.accepts(message) and _FOREIGN_FLAGS.isdisjoint(message):
        return Native
    keys = ", ".join(f"{key!r:.24}" for key in list(message)[:4])
    raise InputError(f"no known format has the keys {keys}; name one with --format")
