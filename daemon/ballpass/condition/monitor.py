"""One point, from windows of samples to messages. It needs no thread, clock, store or broker."""

import math
import uuid
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from ballpass.acquisition.speed import ShaftSpeed, SpeedSource
from ballpass.acquisition.windows import Window
from ballpass.condition.alarms import Flag
from ballpass.condition.likely_source import likely_source
from ballpass.condition.state import PointState
from ballpass.condition.trends import Trend
from ballpass.condition.verdicts import INTERRUPTIONS, RESTART_ABOVE, Verdicts, WindowContext
from ballpass.config.point_settings import PointSettings
from ballpass.messages import (
    VALID_FOR_S,
    Cause,
    DiagnosisMessage,
    EventMessage,
    TrendMessage,
    timestamp,
)
from ballpass_drivers.inspection import QUIET_G
from ballpass_models.analysis import Analyser
from ballpass_models.arrays import Samples
from ballpass_models.defects import state_name
from ballpass_models.diagnosis import RANKS, Diagnosis, Reason, Severity
from ballpass_models.findings.velocity import zone_of
from ballpass_models.inference import Model
from ballpass_models.quality import inspect
from ballpass_models.tachometer import to_shaft_angle

_SUBSAMPLING = 7  # every so many samples are enough for a rough RMS
_NOTHING = Diagnosis("unknown")


@dataclass(frozen=True, slots=True)
class Update:
    """What a point has to publish and store."""

    diagnosis: DiagnosisMessage
    event: EventMessage | None = None
    trend: TrendMessage | None = None
    raised: bool = False
    """A flag has just risen."""


class _Status(NamedTuple):
    """A change in any of these is an event."""

    reason: Reason | None
    flags: frozenset[str]
    severity: Severity
    anomaly: bool


class Monitor:
    def __init__(
        self,
        name: str,
        settings: PointSettings,
        model: Model,
        stored: PointState | None = None,
        *,
        machine: dict[str, dict[str, Flag]] | None = None,
        replayed: bool = False,
        count: int = 0,
    ) -> None:
        """The monitors of one machine are given the same `machine`, and share their flags in it."""
        self.stored = stored or PointState()
        self.count = count
        self._name, self._replayed = name, replayed
        self.speed = SpeedSource(name, settings, model)
        self._trend = Trend()
        self._found, self._in_g = _NOTHING, True
        self.configure(settings, model, machine)
        self._published = self._status()

    def configure(
        self, settings: PointSettings, model: Model, machine: dict[str, dict[str, Flag]] | None
    ) -> None:
        """Begin again under these settings. Flags and the baseline stay."""
        self.settings, self.model = settings, model
        self.speed.configure(settings, model)
        self._analyser = Analyser(model, settings.bearing.build())
        self.machine = machine
        if machine is not None:
            machine[self._name] = self.stored.flags
        self._verdicts = Verdicts(settings, model.thresholds, self.stored, machine or {})

    @property
    def reason(self) -> Reason | None:
        return self._verdicts.reason

    def analyse(self, window: Window, now: float = 0.0) -> Update:
        """`now` is on the clock by which `speed` receives its topics."""
        rate_hz, samples = window.rate_hz, window.samples[: len(self.settings.channels)]
        seconds = samples.shape[1] / rate_hz if window.fresh_s is None else window.fresh_s
        weight = min(1.0, seconds / self.speed.sizes.window_s)
        speed = self.speed.during(window, now)
        rotation = speed.rotation
        reason = window.device_fault or speed.reason
        if not reason and window.in_g and self._has_dead_channel(samples, speed):
            reason = "sensor_fault"
        stopped_below = self._stopped_below(window.in_g, speed)
        # Resampling would round off a clipped crest and put ripples on a flat stretch.
        if rotation and not reason and isinstance(gate := inspect(samples, stopped_below), str):
            reason = gate
        if reason or not speed.shaft_hz:
            found = Diagnosis("unknown", reason or "speed_unknown", shaft_hz=speed.shaft_hz)
        else:
            if rotation:
                samples = to_shaft_angle(samples, rotation)
            found = self._analyser.update(samples, rate_hz, speed.shaft_hz, stopped_below)
        self._verdicts.judge(found, WindowContext(speed, rate_hz, window.in_g, seconds, weight))
        if found.reason in INTERRUPTIONS or self.reason == "stopped":
            self._analyser.forget()
        self._found, self._in_g = found, window.in_g
        return self._update(window.time, found, seconds=seconds)

    def unknown(self, reason: Reason, time: float) -> Update:
        """There is no window to judge."""
        self._verdicts.unknown(reason)
        if reason in INTERRUPTIONS:
            self._analyser.forget()
        return self.repeat(time)

    def interrupt(self) -> None:
        """So much signal is missing that earlier evidence no longer counts."""
        self._verdicts.interrupt()
        self._analyser.forget()

    def repeat(self, time: float, cause: Cause = "change") -> Update:
        """The state as it stands, with the figures of the last window if it was judged."""
        return self._update(time, _NOTHING if self.reason else self._found, cause=cause)

    def conclude(self, time: float) -> Update | None:
        """At the end of a replay. Returns an update if that changes anything."""
        self._verdicts.conclude()
        return self.repeat(time) if self._status() != self._published else None

    def acknowledge(self, time: float) -> Update:
        self.stored.acknowledged = RANKS[self._verdicts.severity] > 0
        return self.repeat(time, "acknowledged")

    def reset(self, time: float) -> Update:
        self.stored.clear()
        self.configure(self.settings, self.model, self.machine)
        return self.repeat(time, "reset")

    def close_trend(self, latest: DiagnosisMessage) -> TrendMessage | None:
        trend, self._trend = self._trend, Trend()
        return trend.summary(latest) if trend.seconds else None

    def _has_dead_channel(self, samples: Samples, speed: ShaftSpeed) -> bool:
        """An open cable leaves only the converter's noise, while an input says that it runs."""
        if not speed.running:
            return False
        with np.errstate(all="ignore"):  # The quality gate deals with what is not finite.
            rms = samples[:, ::_SUBSAMPLING].std(axis=1)
        return bool(rms.min() < min(QUIET_G, self.settings.stopped_below_g))

    def _stopped_below(self, in_g: bool, speed: ShaftSpeed) -> float:
        if speed.running or not in_g:
            return 0.0
        return self.settings.stopped_below_g * (RESTART_ABOVE if self.reason == "stopped" else 1)

    def _status(self) -> _Status:
        stored, verdicts = self.stored, self._verdicts
        flags = frozenset(stored.flags)
        return _Status(verdicts.reason, flags, verdicts.severity, stored.baseline.anomaly)

    def _update(
        self, time: float, found: Diagnosis, seconds: float = 0.0, cause: Cause = "change"
    ) -> Update:
        before, now = self._published, self._status()
        self._published = now
        raised = bool(now.flags - before.flags)
        if raised or RANKS[now.severity] > RANKS[before.severity] or not RANKS[now.severity]:
            self.stored.acknowledged = False
        message = self._message(time, found)
        event = trend = None
        if now != before or cause != "change":
            fields = msgspec.structs.asdict(message)
            event = EventMessage(**fields, id=uuid.uuid4().hex, cause=cause)
        if seconds:
            self._trend.add(message, seconds)
            if math.ceil(1000 * self._trend.seconds) >= 1000 * self.settings.trend_interval_s:
                trend = self.close_trend(message)
        return Update(message, event, trend, raised)

    def _message(self, time: float, found: Diagnosis) -> DiagnosisMessage:
        verdicts, flags = self._verdicts, self.stored.flags
        self.count += 1
        sources = {}
        if self.machine is not None:
            sources = {defect: likely_source(flag, self.machine) for defect, flag in flags.items()}
        limits = self.settings.zone_limits_mm_s if self._in_g else None
        return DiagnosisMessage.of(
            found,
            self._in_g,
            self.model.name,
            state=verdicts.state,
            reason=verdicts.reason,
            diagnosis=state_name(flags) if flags else verdicts.state,
            defects=verdicts.defects,
            severity=verdicts.severity,
            anomaly=verdicts.anomaly,
            likely_source=sources,
            velocity_zone=limits and found.levels and zone_of(found.levels.velocity_mm_s, limits),
            time=timestamp(time),
            acknowledged=self.stored.acknowledged,
            replayed=self._replayed,
            count=self.count,
            valid_for_s=VALID_FOR_S,
        )
