"""From one diagnosis after another to a point's state, flags and severity. No clock, no thread."""

import math
from dataclasses import dataclass
from statistics import median

from ballpass.acquisition.speed import ShaftSpeed
from ballpass.condition import likely_source
from ballpass.condition.alarms import CLEAR_BELOW, Alarm, Sighting
from ballpass.condition.baseline import Baseline, OverallLevel, band_name
from ballpass.condition.severity import LastingZone, severity_of
from ballpass.condition.state import PointState
from ballpass.config.point_settings import PointSettings
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Diagnosis, Evidence, Levels, Reason, Severity, State

# Shares of a running machine's loudness: at rest and shaken by a neighbour; certainly running.
STANDBY_BELOW = 0.25
RUNNING_ABOVE = 0.5
# An input says that the machine runs, and the sensor barely hears it: it has come off.
DETACHED_BELOW = 0.05
# A doubt about the diagnosis stands until this many windows have outweighed it.
DOUBT_WINDOWS = 3
_DOUBTS: tuple[Reason, ...] = ("unexplained", "ambiguous")
# A fault that keeps coming back stands twice as long each time, so that a loose cable is one
# report and not an event every second. Each relapse is forgiven after so many good windows.
_FAULTS: tuple[Reason, ...] = (*_DOUBTS, "sensor_fault", "clipped", "gap", "speed_unknown")
FREE_RELAPSES = 3
MAX_DOUBLINGS = 5
MAX_DOUBLINGS_FOR_SPEED = 3  # a drive may rightly change its speed all day
FORGIVEN_AFTER_WINDOWS = 100
# A stopped machine must pass its threshold by this much to count as started.
RESTART_ABOVE = 1.25
# After these, evidence that had not yet lasted is dropped.
INTERRUPTIONS: tuple[Reason, ...] = ("stopped", "source_lost", "speed_unknown", "out_of_range")
# With these, the levels are not those of a running machine.
_NO_LEVELS: tuple[Reason, ...] = ("stopped", "sensor_fault", "source_lost")


@dataclass(frozen=True, slots=True)
class Context:
    """The circumstances of one diagnosis."""

    motion: ShaftSpeed
    rate_hz: float
    in_g: bool
    seconds: float
    """Of fresh signal."""
    weight: float
    """The same, in windows."""


def _measured_order(evidence: Evidence | None, shaft_hz: float) -> float | None:
    lines = [line for line in evidence.lines if not line.sideband] if evidence else []
    return median(line.measured_hz / line.harmonic for line in lines) / shaft_hz if lines else None


class Verdicts:
    def __init__(
        self,
        settings: PointSettings,
        thresholds: dict[str, float],
        memory: PointState,
        machine: likely_source.Machine,
    ) -> None:
        """It keeps `memory` up to date. `machine` holds the flags of this point's neighbours."""
        self.reason: Reason | None = "starting"
        self._memory, self._thresholds, self._machine = memory, thresholds, machine
        self._orders = settings.bearing.build().fault_orders
        self._alarms = {defect: Alarm(settings, memory.flags.get(defect)) for defect in DEFECTS}
        self._baseline = Baseline(settings, memory.baseline)
        limits = settings.zone_limits_mm_s
        self._zone = LastingZone(limits, settings.raise_after_windows) if limits else None
        self._owed_windows = self._relapses = 0.0
        self._compared = False

    @property
    def state(self) -> State:
        return "unknown" if self.reason else "defect" if self._memory.flags else "normal"

    @property
    def defects(self) -> dict[str, bool | None]:
        lowered = None if self.reason else False
        return {defect: defect in self._memory.flags or lowered for defect in DEFECTS}

    @property
    def anomaly(self) -> bool | None:
        """None while there is no baseline to compare with, or nothing to compare."""
        return self._memory.baseline.anomaly or (False if self._compared else None)

    @property
    def severity(self) -> Severity:
        memory, zone = self._memory, self._zone.zone if self._zone else None
        return severity_of(self.state, memory.flags.values(), memory.baseline.anomaly, zone)

    def unknown(self, reason: Reason) -> None:
        if reason in _FAULTS and self.reason not in _FAULTS:
            self._relapses = min(self._relapses + 1, FREE_RELAPSES + MAX_DOUBLINGS)
        least = DOUBT_WINDOWS if reason in _DOUBTS else 0
        doublings = math.ceil(self._relapses) - FREE_RELAPSES if reason in _FAULTS else 0
        if reason == "speed_unknown":
            doublings = min(doublings, MAX_DOUBLINGS_FOR_SPEED)
        self._owed_windows = max(least, 2**doublings if doublings > 0 else 0)
        self.reason, self._compared = reason, False
        if reason in INTERRUPTIONS:
            self.interrupt()
        if self._zone and reason in _NO_LEVELS:
            self._zone.forget()

    def interrupt(self) -> None:
        for alarm in self._alarms.values():
            alarm.interrupt()

    def judge(self, found: Diagnosis, context: Context) -> None:
        levels, motion = found.levels, context.motion
        if self._zone and levels and context.in_g and found.reason not in _NO_LEVELS:
            self._zone.update(levels.velocity_mm_s, context.weight)
        if not (levels and motion.shaft_hz and found.reason in (None, *_DOUBTS)):
            self.unknown(found.reason or "ambiguous")
            return
        band = band_name(motion.shaft_hz, context.rate_hz, levels, context.in_g)
        loudness, usual = (
            OverallLevel(levels.rms, levels.velocity_mm_s),
            self._baseline.loudness(band),
        )
        share = self._share_of_running(loudness, usual, context.in_g)
        standby_below = STANDBY_BELOW * (RESTART_ABOVE if self.reason == "stopped" else 1)
        if share < standby_below and not motion.running:
            self.unknown("stopped")
            return
        if share < DETACHED_BELOW:
            self.unknown("sensor_fault")
            return
        certain = motion.certain or (found.shaft_seen and share >= RUNNING_ABOVE)
        for defect, alarm in self._alarms.items():
            evidence = found.evidence.get(defect)
            low = found.probabilities.get(defect, 1.0) < CLEAR_BELOW * self._thresholds[defect]
            sighting = Sighting(
                weight=context.weight,
                named=defect in found.defects,
                absent=low and certain and not found.reason,
                line_hz=self._orders[defect] * (found.shaft_hz or motion.shaft_hz),
                order=_measured_order(evidence, motion.shaft_hz),
                amplitude=evidence.amplitude if evidence else None,
                in_g=context.in_g,
                band=band,
                loudness=loudness,
                usual_rms=usual.rms if usual else None,
            )
            alarm.update(sighting)
        self._record_flags()
        self._settle(found.reason, context.weight)
        self._watch_levels(band, levels, context.seconds)

    def conclude(self) -> None:
        """At the end of a replay."""
        weighing = self._pending and self.reason in ("starting", "speed_unknown")
        for alarm in self._alarms.values():
            alarm.conclude()
        self._record_flags()
        if weighing and self._memory.flags:
            self.reason = None
        elif self._pending and self.state == "normal":
            # The last word is never "normal" while a defect is being weighed.
            self.reason = "too_short"

    @property
    def _pending(self) -> bool:
        return any(alarm.pending for alarm in self._alarms.values())

    def _share_of_running(self, now: OverallLevel, usual: OverallLevel | None, in_g: bool) -> float:
        flags = self._memory.flags.values()
        known = [usual] if usual else [f.loudness for f in flags if f.loudness and f.in_g == in_g]
        return max((now.over(running) for running in known), default=1.0)

    def _record_flags(self) -> None:
        flags = self._memory.flags
        for defect, alarm in self._alarms.items():
            if alarm.flag is None:
                flags.pop(defect, None)
            elif defect not in flags:
                alarm.flag.first = likely_source.is_first(alarm.flag, self._machine)
                flags[defect] = alarm.flag

    def _settle(self, doubt: Reason | None, weight: float) -> None:
        if doubt:
            self.unknown(doubt)
            return
        self._owed_windows = max(0.0, self._owed_windows - weight)
        if round(self._owed_windows, 2):
            return
        self._relapses = max(0.0, self._relapses - weight / FORGIVEN_AFTER_WINDOWS)
        if self._memory.flags or not self._pending:
            self.reason = None
        elif any(alarm.held_back for alarm in self._alarms.values()):
            self.reason = "speed_unknown"
        elif self.reason not in (None, "speed_unknown"):
            # The first word after a silence is never "normal" while a defect is being weighed.
            self.reason = "starting"

    def _watch_levels(self, band: str, levels: Levels, seconds: float) -> None:
        flagged = bool(self._memory.flags)
        if self.state == "normal" and not self._pending:
            self._baseline.learn(band, levels, seconds)
        self._baseline.compare(band, levels, seconds, explained=flagged)
        self._compared = self._baseline.is_frozen(band)
