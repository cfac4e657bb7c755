"""Counts and log lines for operators. Neither holds transcript text."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from time import monotonic

from streamseg.errors import ServiceError
from streamseg.output import printable

log = logging.getLogger("streamseg")

WARNINGS_PER_SECOND = 20
_COUNTERS = {
    "messages": "Input messages taken in.",
    "words": "Words that have come out in segments.",
    "segments": "Segments emitted.",
    "corrections": "Corrections emitted.",
    "reconnects": "Connections to the broker after the first.",
    "rejects": "Messages refused as malformed or over a limit.",
    "repeats": "Messages dropped as repeats.",
    "gaps": "Messages missing from a stream's seq.",
}
_LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.observe_latency: Callable[[float], None] = lambda seconds: None
        self._second = self._warned = 0

    def warn(self, topic: str, problem: object) -> None:
        """A flood of bad messages must not flood the log."""
        if self._second != (second := int(monotonic())):
            self._second, self._warned = second, 0
        self._warned += 1
        if self._warned <= WARNINGS_PER_SECOND:
            more = " (more warnings this second are only counted)" if self._warned == WARNINGS_PER_SECOND else ""
            log.warning("%s", printable(f"{topic:.200}: {problem}{more}".replace("\n", " ")))

    def serve(self, host: str, port: int, readings: Callable[[], dict[str, tuple[str, float]]]) -> None:
        """Starts the Prometheus endpoint. `readings` gives further values by name, each with its help text."""
        from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
        from prometheus_client.registry import Collector

        counts = self.counts

        class Current(Collector):
            def collect(self) -> Iterator[Metric]:
                values = {f"{name}_total": (text, counts[name]) for name, text in _COUNTERS.items()} | readings()
                for name, (text, value) in values.items():
                    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                    yield family(f"streamseg_{name}", text, value)

        registry = CollectorRegistry()
        registry.register(Current())
        ProcessCollector(registry=registry)
        text = "From reading a batch of messages to having its events journalled."
        self.observe_latency = Histogram(
            "streamseg_latency_seconds", text, buckets=_LATENCY_BUCKETS, registry=registry
        ).observe
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise ServiceError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
