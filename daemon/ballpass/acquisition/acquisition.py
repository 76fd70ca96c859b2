"""Keeps one source feeding its ring, whatever the device does."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ballpass.acquisition.ring import Ring
from ballpass.messages import SourceHealth, SourceState
from ballpass_drivers.errors import DeviceError, SetupError, SourceError
from ballpass_drivers.source import Block, Source

log = logging.getLogger(__name__)

READ_TIMEOUT_S = 0.25
MAX_STUCK_THREADS = 3


@dataclass(frozen=True)
class Timeouts:
    silence_s: float = 3.0
    """Without a block, before a running device counts as lost."""
    first_block_s: float = 20.0
    """A device may settle for seconds before it gives any."""
    stuck_s: float = 30.0
    """Inside one call to the driver, before another thread takes over."""
    first_retry_s: float = 0.5
    longest_retry_s: float = 10.0


@dataclass
class _Worker:
    source: Source
    leave: threading.Event = field(default_factory=threading.Event)
    alive_at: float = field(default_factory=time.monotonic)
    thread: threading.Thread | None = None


def _silent_for(seconds: float) -> str:
    return f"no samples came for {seconds:g} s"


class Acquisition:
    """A thread that reads a source, and reopens it with backoff when it fails or falls silent."""

    def __init__(
        self,
        name: str,
        build: Callable[[], Source],
        wake: Callable[[], None],
        timeouts: Timeouts | None = None,
    ) -> None:
        self.name = name
        self.ring = Ring(wake)
        self.fatal: SetupError | None = None
        """Trying again will not help, and the source has never worked or is a replay."""
        self._build, self._wake, self._timeouts = build, wake, timeouts or Timeouts()
        self._worker = _Worker(build())
        self._stuck: list[threading.Thread] = []
        self.state: SourceState = "starting"
        self._error: str | None = None
        self.rate_hz: float | None = None
        self._lost = self._overwritten = self._counted_to = 0
        self._fed_at: float | None = None
        self.replayed = self._worker.source.replayed
        # A paced replay catches up by its deadlines, so it need not lose samples either.
        self.waits = self._worker.source.waits or self.replayed
        self.channel_count = self._worker.source.channel_count
        self.requested_rate_hz = self._worker.source.requested_rate_hz

    def start(self) -> None:
        worker = self._worker
        worker.alive_at = time.monotonic()
        worker.thread = threading.Thread(
            target=self._run, args=(worker,), name=f"source {self.name}", daemon=True
        )
        worker.thread.start()

    def stop(self) -> None:
        self._worker.leave.set()

    def join(self, timeout_s: float) -> None:
        if self._worker.thread:
            self._worker.thread.join(timeout_s)

    def health(self) -> SourceHealth:
        return SourceHealth(
            state=self.state,
            error=self._error,
            requested_rate_hz=self.requested_rate_hz,
            rate_hz=self.rate_hz,
            lost_samples=self._lost + self._overwritten,
        )

    def count_overwritten(self, positions: range) -> None:
        """Samples that the analysis came to too late. Several points may miss the same ones."""
        self._overwritten += max(0, positions.stop - max(positions.start, self._counted_to))
        self._counted_to = max(self._counted_to, positions.stop)

    def supervise(self, now: float) -> None:
        """Notice a call into the driver that does not return. Called from another thread."""
        worker, timeouts = self._worker, self._timeouts
        if self.state == "finished" or self.fatal or worker.thread is None:
            return
        idle_s = now - worker.alive_at
        # A slow replay may rightly give no block for a while, and a flat-out one has no deadline.
        silent_s = idle_s if self.waits else now - (self._fed_at or now)
        if idle_s > timeouts.stuck_s:
            self._lose("the driver does not answer")
        elif self.state == "running" and silent_s > timeouts.silence_s and not worker.source.waits:
            self._lose(_silent_for(timeouts.silence_s))
        if idle_s > timeouts.stuck_s and not self.replayed:
            self._stuck = [thread for thread in self._stuck if thread.is_alive()]
            if len(self._stuck) < MAX_STUCK_THREADS:
                # A thread cannot be killed. It closes its source and ends if the call ever returns.
                worker.leave.set()
                self._stuck.append(worker.thread)
                self._worker = _Worker(self._build())
                self.start()

    def _run(self, worker: _Worker) -> None:
        timeouts = self._timeouts
        retry_s = timeouts.first_retry_s
        while not worker.leave.is_set():
            began = time.monotonic()
            try:
                with worker.source:
                    self._pump(worker)
            except Exception as error:  # A driver's own bug must not end the watch either.
                if worker.leave.is_set() or self._ends(error):
                    return
            if (self._fed_at or began) - began > timeouts.longest_retry_s:
                retry_s = timeouts.first_retry_s
            worker.alive_at = time.monotonic() + retry_s
            worker.leave.wait(retry_s)
            retry_s = min(2 * retry_s, timeouts.longest_retry_s)

    def _ends(self, error: Exception) -> bool:
        """Record why a source stopped. Returns whether that is for good."""
        self.ring.close_segment()
        cause = str(error) if isinstance(error, SourceError) else f"the driver failed: {error!r}"
        if isinstance(error, EOFError) and self.replayed:
            self.state, self._error = "finished", None
            log.info("source %s: finished", self.name)
        elif self.replayed or (isinstance(error, SetupError) and self.state == "starting"):
            self.fatal = SetupError(cause)
        else:
            self._lose(cause)
            return False
        self._wake()
        return True

    def _pump(self, worker: _Worker) -> None:
        source, timeouts = worker.source, self._timeouts
        heard_at, allowed_s, first = time.monotonic(), timeouts.first_block_s, True
        while not worker.leave.is_set():
            worker.alive_at = time.monotonic()
            if self.waits and not self.ring.wait_for_reader(READ_TIMEOUT_S):
                heard_at = time.monotonic()
                continue
            block = source.read(READ_TIMEOUT_S)
            now = time.monotonic()
            if block and block.samples.size and not worker.leave.is_set():
                self._accept(block, now, reopened=first)
                heard_at, allowed_s, first = now, timeouts.silence_s, False
            elif now - heard_at > allowed_s and not source.replayed:
                raise DeviceError(_silent_for(allowed_s))

    def _accept(self, block: Block, now: float, *, reopened: bool) -> None:
        lost = block.lost
        if reopened and self._fed_at is not None:
            self.ring.close_segment()
            lost += max(0, round((now - self._fed_at) * block.rate_hz) - block.samples.shape[1])
        lost_s = lost / block.rate_hz
        if block.gap and not (lost or self.replayed):
            lost_s = math.inf
        self.ring.write(block, lost_s)
        self.channel_count = len(block.samples)
        self._lost += lost
        self._fed_at = now
        if self.state != "running" or (block.rate_hz != self.rate_hz and not self.replayed):
            asked = self.requested_rate_hz
            log.info(
                "source %s: running at %g Hz%s",
                self.name,
                block.rate_hz,
                f" (asked for {asked:g} Hz)" if asked else "",
            )
        self.rate_hz = block.rate_hz
        if self.state != "running":
            self.state, self._error = "running", None
            self._wake()

    def _lose(self, cause: str) -> None:
        if (self.state, self._error) != ("lost", cause):
            log.warning("source %s: %s; trying again", self.name, cause)
            self.state, self._error = "lost", cause
            self._wake()
