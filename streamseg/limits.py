"""Sizes past which input is refused (docs/messages.md lists them), and the default limits of a segment."""

MAX_WORD_CHARS = 4096  # room for a URL
MAX_NAME_CHARS = 256  # stream, speaker and session names, and `pos`
MAX_META_BYTES = 4096  # as JSON; every event repeats it
MAX_TIME = 1e18  # in any unit, even ticks since 1970
MAX_PAYLOAD_BYTES = 1 << 20  # one MQTT message
MAX_DOCUMENT_BYTES = 64 << 20  # one message on stdin: Whisper writes a whole recording as one
# A compressed corpus may unpack to this many times its size, within these bounds. Real ones stay under 20 times.
MAX_PACKING, ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_BYTES = 100, 32 << 20, 1 << 30
MAX_NESTING = 32  # the deepest recogniser format uses 8
MAX_TOPIC_BYTES = 1024
MAX_TOPIC_LEVELS = 64  # mosquitto hangs up on 200, which an answer's prefix must not reach
MAX_WAITING_BYTES = 64 << 20  # of messages held back from streams that send faster than their share
MAX_STREAMS = 10_000
MAX_SEGMENT_WORDS = 1_000_000
CAPTION_RANGES = {"line_width": (10, 200), "lines": (1, 4), "reading_speed": (1, 100)}

DEFAULT_MAX_WORDS = 60
DEFAULT_TURN_TIMEOUT = 6.0
DEFAULT_IDLE_TIMEOUT = 600.0
