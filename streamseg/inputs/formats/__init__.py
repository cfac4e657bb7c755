"""One decoder per format."""

import importlib
import pkgutil
from functools import cache

from streamseg.errors import OptionError
from streamseg.inputs.base import Decoder

_ALIASES = {"json": "native", "jsonl": "native", "msgpack": "native", "flux": "deepgram-flux"}
_ALIASES |= {"google-v1": "google", "google-v2": "google", "sherpa": "sherpa-onnx"}
_ALIASES |= {"srt": "subtitles", "vtt": "subtitles", "json3": "youtube"}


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
