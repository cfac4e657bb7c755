"""For LiveKit Agents: clauses from speech events, a turn detector and a sentence tokenizer."""

# ruff: noqa: E402
from streamseg.integrations import require

require("livekit.agents", "livekit")

from streamseg.integrations.livekit.speech import segment_speech, with_clauses
from streamseg.integrations.livekit.tokenizer import SentenceTokenizer
from streamseg.integrations.livekit.turns import TurnDetector

__all__ = ["SentenceTokenizer", "TurnDetector", "segment_speech", "with_clauses"]
