"""Prometheus metrics, computed from the latest messages only when they are scraped."""

from collections.abc import Iterator
from typing import get_args
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ballpass.config.config import NodeSettings
from ballpass.errors import InputError
from ballpass.levels import LEVELS
from ballpass.messages import DiagnosisMessage
from ballpass.outputs.output import Latest, Output, Stamped
from ballpass.store import Store
from ballpass_models.diagnosis import Severity, State

Sample = tuple[str, dict[str, str], float | None]
_HELP = {
    "defect": "1 while the flag is raised, 0 while it is known to be down, else absent",
    "defect_probability": "The classifier's output for the latest window",
    "state": "1 for the point's state",
    "severity": "1 for the point's severity",
    "diagnosis_age_seconds": "Since the point's latest diagnosis",
    **{name: level.meaning for name, level in LEVELS.items()},
    "source_up": "1 while the source gives samples",
    "source_rate_hz": "The source's real sample rate",
    "source_lost_samples_total": "Samples lost since the start",
    "outbox_depth": "Messages that wait for the broker",
    "outbox_dropped_total": "Messages that a full outbox dropped since the start",
    "problems": "Faults listed in the health message",
    "clock_synchronised": "1 while the kernel's clock follows NTP",
}


class Metrics(Output, Collector):
    def __init__(self, settings: NodeSettings, latest: Latest, store: Store) -> None:
        super().__init__(settings, latest, store)
        assert settings.metrics
        self._settings = settings.metrics
        self._server: WSGIServer | None = None

    def start(self) -> None:
        registry, host, port = CollectorRegistry(), self._settings.host, self._settings.port
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(
                f"metrics: cannot listen on {host}:{port}: {error.strerror}"
            ) from error

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def collect(self) -> Iterator[Metric]:
        families = {}
        for name, text in _HELP.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            families[name] = Metric(f"ballpass_{name.removesuffix('_total')}", text, kind)
        for name, labels, value in self._samples():
            if value is not None:
                families[name].add_sample(f"ballpass_{name}", {"node": self._node} | labels, value)
        return iter(families.values())

    def _samples(self) -> Iterator[Sample]:
        for point, update in self._latest.diagnoses().items():
            for name, labels, value in _of_point(update):
                yield name, {"point": point} | labels, value
        if self._latest.health:
            health = self._latest.health.message
            for source, found in health.sources.items():
                yield "source_up", {"source": source}, found.state == "running"
                yield "source_rate_hz", {"source": source}, found.rate_hz
                yield "source_lost_samples_total", {"source": source}, found.lost_samples
            yield "outbox_depth", {}, health.outbox_depth
            yield "outbox_dropped_total", {}, health.outbox_dropped
            yield "problems", {}, len(health.problems)
            yield "clock_synchronised", {}, health.clock_synchronised


def _of_point(update: Stamped[DiagnosisMessage]) -> Iterator[Sample]:
    message = update.message.aged(update.age_s)
    yield "diagnosis_age_seconds", {}, update.age_s
    for state in get_args(State):
        yield "state", {"state": state}, state == message.state
    for severity in get_args(Severity):
        yield "severity", {"severity": severity}, severity == message.severity
    for defect, flag in message.defects.items():
        yield "defect", {"defect": defect}, flag
    for defect, probability in message.probabilities.items():
        yield "defect_probability", {"defect": defect}, probability
    if not update.expired:
        for level in LEVELS:
            yield level, {}, getattr(message, level)
