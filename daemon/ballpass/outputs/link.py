"""A thread that keeps a connection up for as long as the daemon runs."""

import itertools
import logging
import os
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from paho.mqtt.client import topic_matches_sub

from ballpass.config.output_settings import BrokerSettings
from ballpass.outputs.connection import BrokerError, Connection, Incoming, Oversized
from ballpass.problems import Problems

TICK_S = 0.5
RETRY_S = (0.1, 2.0)
REFUSED_RETRY_S = 2.0
DEAF_S = 300.0
FAREWELL_S = 3.0
Callback = Callable[[bytes, bool], None]
log = logging.getLogger("ballpass")


def describe(server: BrokerSettings) -> str:
    return "broker {}:{}".format(*server.address)


class Link(ABC):
    """Subclasses say what to send. Their hooks all run on the link's thread."""

    def __init__(self, name: str, servers: Sequence[BrokerSettings], client_id: str) -> None:
        self.problems = Problems()
        self.connected = False
        self._name, self._servers, self._client_id = name, servers, client_id
        self._callbacks: dict[str, tuple[Callback, ...]] = {}
        self._subscribed: dict[str, tuple[Callback, ...]] = {}
        self._subscribe_at = 0.0
        self._closing = threading.Event()
        self._wake_lock = threading.Lock()
        self._woken = False
        self._pipe: tuple[int, int] | None = None
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._pipe = os.pipe()
        self._thread.start()

    def subscribe(self, topic: str, callback: Callback) -> None:
        self._callbacks = self._callbacks | {topic: (*self._callbacks.get(topic, ()), callback)}
        self.wake()

    def unsubscribe(self, topic: str, callback: Callback | None = None) -> None:
        rest = tuple(c for c in self._callbacks.get(topic, ()) if callback not in (None, c))
        self._callbacks = {t: cs for t, cs in (self._callbacks | {topic: rest}).items() if cs}
        self.wake()

    def wake(self) -> None:
        with self._wake_lock:
            if self._pipe and not self._woken:
                self._woken = True
                os.write(self._pipe[1], b"!")

    def close(self) -> None:
        self._closing.set()
        self.wake()
        if self._thread.is_alive():
            # A name lookup or a handshake cannot be interrupted, and is not worth waiting for.
            self._thread.join(FAREWELL_S + 1 if self.connected else 1)

    @abstractmethod
    def _will(self) -> tuple[str, bytes, bool]:
        """Called before each attempt to connect."""

    def _reached(self) -> None:  # noqa: B027 (optional)
        """CONNECT was sent."""

    def _pause_s(self) -> float:
        """The longest wait between calls of `_send`."""
        return TICK_S

    @abstractmethod
    def _begin(self) -> None:
        """A connection was accepted."""

    @abstractmethod
    def _send(self, connection: Connection, now: float) -> bool:
        """Send what fits. Return whether more could go at once."""

    @abstractmethod
    def _end(self) -> None:
        """A connection was lost, or could not be made."""

    @abstractmethod
    def _farewell(self, connection: Connection, deadline: float) -> None:
        """Send the last messages and disconnect."""

    def _run(self) -> None:
        delay_s = RETRY_S[0]
        for server in itertools.cycle(self._servers):
            began = time.monotonic()
            try:
                self._serve(server)
            except BrokerError as error:
                self.problems.report("link", f"{self._name}: {describe(server)}: {error}")
                if isinstance(error, Oversized):
                    # It may be retained, and would then end every connection.
                    self._subscribe_at = time.monotonic() + DEAF_S
                    self.problems.report("deaf", f"{self._name}: subscriptions paused: {error}")
            except Exception as error:
                if "link" not in self.problems:
                    log.exception("%s: rebuilding the client", self._name)
                self.problems.report("link", f"{self._name}: the client failed: {error!r}")
            self.connected = False
            self._end()
            lasted = time.monotonic() - began > 2 * RETRY_S[1]
            delay_s = RETRY_S[0] if lasted else min(2 * delay_s, RETRY_S[1])
            # The jitter keeps a fleet from returning to a restarted broker in step.
            if self._closing.wait(delay_s * random.uniform(0.5, 1)):
                break
        with self._wake_lock:
            for descriptor in self._pipe or ():
                os.close(descriptor)
            self._pipe = None

    def _serve(self, server: BrokerSettings) -> None:
        assert self._pipe
        connection = Connection(server, self._client_id, self._will(), self._reached)
        try:
            self._subscribed = {}
            self._begin()
            self.connected = True
            self.problems.clear("link")
            log.info("%s: connected to %s", self._name, describe(server))
            while not self._closing.is_set():
                if self._woken:
                    with self._wake_lock:
                        self._woken = False
                        os.read(self._pipe[0], 1)
                    continue
                now = time.monotonic()
                self._update_subscriptions(connection, now)
                more = self._send(connection, now)
                connection.poll(0 if more else self._pause_s(), self._pipe[0])
                while connection.incoming:
                    self._deliver(connection.incoming.pop(0))
            with suppress(BrokerError):
                self._farewell(connection, time.monotonic() + FAREWELL_S)
        finally:
            connection.abort()

    def _update_subscriptions(self, connection: Connection, now: float) -> None:
        wanted = self._callbacks
        if now < self._subscribe_at or wanted == self._subscribed:
            return
        self.problems.clear("deaf")
        for topic in self._subscribed.keys() - wanted.keys():
            connection.unsubscribe(topic)
            self.problems.clear(f"subscribe {topic}")
        for topic, callbacks in wanted.items():
            # Subscribing again brings the retained value for a new callback too.
            if self._subscribed.get(topic) != callbacks:
                connection.subscribe(topic, partial(self._subscription_answered, topic))
        self._subscribed = dict(wanted)

    def _subscription_answered(self, topic: str, refusal: str | None) -> None:
        if self._note_refusal("subscribe", topic, refusal):
            self._subscribed.pop(topic, None)
            self._subscribe_at = time.monotonic() + REFUSED_RETRY_S

    def _note_refusal(self, action: str, topic: str, refusal: str | None) -> bool:
        key = f"{action} {topic}"
        if refusal:
            line = f"{self._name}: the broker refuses to let us {action} to {topic} ({refusal})"
            self.problems.report(key, line)
        elif key in self.problems:
            self.problems.clear(key)
        return bool(refusal)

    def _deliver(self, message: Incoming) -> None:
        for topic, callbacks in self._callbacks.items():
            if topic == message.topic or (
                ("+" in topic or "#" in topic) and topic_matches_sub(topic, message.topic)
            ):
                key = f"payload {topic}"
                try:
                    for callback in callbacks:
                        callback(message.payload, message.retained)
                except Exception as error:
                    # Only the type: the text could quote the sender, and differ every time.
                    cause = type(error).__name__
                    self.problems.report(
                        key, f"{self._name}: unusable payload on {topic} ({cause})"
                    )
                else:
                    self.problems.clear(key)
