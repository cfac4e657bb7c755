"""For Pipecat: a processor that finds the user's clauses, and a strategy that tells when their turn is over."""

# ruff: noqa: E402
from streamseg.integrations import require

require("pipecat", "pipecat")

from streamseg.integrations.pipecat.clauses import ClauseCorrectionFrame, ClauseFrame, ClauseProcessor
from streamseg.integrations.pipecat.turns import FinishedUserTurnStopStrategy

__all__ = ["ClauseCorrectionFrame", "ClauseFrame", "ClauseProcessor", "FinishedUserTurnStopStrategy"]
