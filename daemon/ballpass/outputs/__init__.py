"""Everything that tells the outside world. No call waits for the network."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ballpass.config.credentials import credentials
from ballpass.config.output_settings import (
    BrokerSettings,
    MetricsSettings,
    MqttSettings,
    SparkplugSettings,
)
from ballpass.errors import InputError
from ballpass.messages import DiagnosisMessage, HealthMessage
from ballpass.outputs.link import Callback
from ballpass.outputs.mqtt import PlainMqtt
from ballpass.store import Store

if TYPE_CHECKING:
    from ballpass.outputs.metrics import Metrics
    from ballpass.outputs.sparkplug import EdgeNode

__all__ = ["Outputs", "brokers"]


def brokers(
    mqtt: MqttSettings | None, sparkplug: SparkplugSettings | None
) -> dict[str, BrokerSettings]:
    """Every broker that the daemon would reach, by its key in the configuration."""
    found: dict[str, BrokerSettings] = {"mqtt": mqtt} if mqtt else {}
    servers = sparkplug.servers if sparkplug else ()
    return found | {f"sparkplug.servers[{at}]": server for at, server in enumerate(servers)}


class Outputs:
    """A table that is None turns its output off."""

    def __init__(
        self,
        node: str,
        points: Iterable[str],
        store: Store,
        *,
        mqtt: MqttSettings | None = None,
        sparkplug: SparkplugSettings | None = None,
        metrics: MetricsSettings | None = None,
    ) -> None:
        names = tuple(points)
        for key, broker in brokers(mqtt, sparkplug).items():
            try:
                credentials(broker)
            except InputError as error:
                raise InputError(f"{key}.{error}") from error
        store.forwarding = mqtt is not None
        self._plain = PlainMqtt(node, names, store, mqtt) if mqtt else None
        self._links: list[PlainMqtt | EdgeNode] = [self._plain] if self._plain else []
        if sparkplug:
            servers: Sequence[BrokerSettings] = sparkplug.servers or ([mqtt] if mqtt else [])
            if not servers:
                raise InputError("sparkplug: it needs a broker: add [mqtt], or sparkplug.servers")
            from ballpass.outputs import sparkplug as edge

            self._links.append(edge.EdgeNode(node, names, store, sparkplug, servers))
        self._all: list[PlainMqtt | EdgeNode | Metrics] = [*self._links]
        if metrics:
            from ballpass.outputs import metrics as prometheus

            self._all.insert(0, prometheus.Metrics(node, metrics))

    def start(self) -> None:
        for output in self._all:
            output.start()

    def diagnosis(self, point: str, message: DiagnosisMessage) -> None:
        for output in self._all:
            output.update(point, message)

    def health(self, message: HealthMessage) -> None:
        for output in self._all:
            output.update(None, message)

    def set_points(self, points: Iterable[str]) -> None:
        names = tuple(points)
        for output in self._all:
            output.set_points(names)

    def subscribe(self, topic: str, callback: Callback) -> None:
        """`callback(payload, retained)` runs on the network thread, so it must be quick."""
        if self._plain:
            self._plain.subscribe(topic, callback)

    def unsubscribe(self, topic: str, callback: Callback | None = None) -> None:
        """Without `callback`, drop all of the topic's."""
        if self._plain:
            self._plain.unsubscribe(topic, callback)

    @property
    def problems(self) -> list[str]:
        return [line for link in self._links for line in link.problems.lines()]

    @property
    def delivered(self) -> bool:
        return all(link.delivered for link in self._links)

    @property
    def congested(self) -> bool:
        """A reachable broker is behind, so a replay that runs flat out should wait."""
        return self._plain is not None and self._plain.congested

    def close(self) -> None:
        for output in reversed(self._all):
            output.close()
