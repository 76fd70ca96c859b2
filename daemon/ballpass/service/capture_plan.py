"""Decides when a point's waveform is worth keeping, and takes it from the ring."""

from collections.abc import Sequence
from dataclasses import dataclass

from ballpass.acquisition.ring import Ring, Segment
from ballpass.acquisition.windows import Span
from ballpass.captures.keeper import ROUTINE, Captures
from ballpass.condition.monitor import Monitor, Update


@dataclass(frozen=True, slots=True)
class _Order:
    segment_start: int
    start: int
    end: int
    cause: str
    event_id: str | None
    shaft_hz: float | None


class CapturePlan:
    def __init__(
        self, point: str, ring: Ring, monitor: Monitor, captures: Captures, first_after_s: float
    ) -> None:
        """Points differ in `first_after_s`, so that routine captures do not all come at once."""
        self._point, self._ring, self._monitor, self._captures = point, ring, monitor, captures
        self._first_after_s = first_after_s
        self._orders: list[_Order] = []
        self.since = ring.end
        """The ring may not have held the point's channels before this position."""

    @property
    def awaited(self) -> list[int]:
        return [order.end for order in self._orders]

    def reach_s(self, window_s: float) -> float:
        """How much signal a capture may take."""
        settings = self._monitor.settings
        return max(settings.capture_before_s, window_s) + settings.capture_after_s

    def consider(self, span: Span, report: Update) -> None:
        memory, every_s = self._monitor.memory, 3600 * self._monitor.settings.capture_every_hours
        if memory.since_capture_s is None:
            memory.since_capture_s = every_s - self._first_after_s
        memory.since_capture_s += span.fresh_s
        if report.raised:
            self.order(span, report, "flag")
        elif 0 < every_s <= memory.since_capture_s and report.diagnosis.state != "unknown":
            memory.since_capture_s = 0.0
            self.order(span, report, ROUTINE)

    def order(self, span: Span, report: Update, cause: str) -> None:
        """Capture around the end of `span`, once what follows it has arrived."""
        rate_hz, length, rpm = span.segment.rate_hz, span.end - span.start, report.diagnosis.rpm
        settings = self._monitor.settings
        order = _Order(
            span.segment.start,
            span.end - max(length, round(settings.capture_before_s * rate_hz)),
            span.end + round(settings.capture_after_s * rate_hz),
            cause,
            report.event.id if report.event and cause == "flag" else None,
            rpm / 60 if rpm else None,
        )
        self._orders.append(order)

    def fill(self, segments: Sequence[Segment], *, now: bool = False) -> None:
        """Save what is complete. A capture never spans a gap, so a gap cuts it short."""
        orders, self._orders = self._orders, []
        for order in orders:
            segment = next((s for s in segments if s.start == order.segment_start), None)
            if segment and (now or segment.closed or segment.end >= order.end):
                self._save(segment, order)
            elif segment:
                self._orders.append(order)

    def save_latest(self, shaft_hz: float | None) -> str | None:
        segments, _ = self._ring.segments()
        if not segments:
            return None
        last = segments[-1]
        frames = round(self.reach_s(self._monitor.tracker.sizes.window_s) * last.rate_hz)
        order = _Order(last.start, last.end - frames, last.end, "manual", None, shaft_hz)
        return self._save(last, order)

    def _save(self, segment: Segment, order: _Order) -> str | None:
        settings, end = self._monitor.settings, min(order.end, segment.end)
        start = max(order.start, segment.start, self._ring.oldest, self.since)
        samples = self._ring.read(settings.channels, start, end)
        if samples is None:
            return None
        return self._captures.save(
            self._point,
            samples,
            rate_hz=segment.rate_hz,
            units=tuple(segment.units[channel] for channel in settings.channels),
            shaft_hz=order.shaft_hz,
            bearing=settings.bearing.build(),
            time=segment.time_at(start),
            cause=order.cause,
            event_id=order.event_id,
        )
