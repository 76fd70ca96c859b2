"""From one diagnosis after another to a point's state, flags and severity. No clock, no thread."""

import math
from dataclasses import dataclass
from statistics import median

from ballpass.acquisition.speed import ShaftSpeed
from ballpass.condition import likely_source
from ballpass.condition.alarms import CLEAR_BELOW, Alarm, DefectReading
from ballpass.condition.baseline import OverallLevel, band_name
from ballpass.condition.findings import LastingFinding
from ballpass.condition.state import PointState
from ballpass.config.point_settings import PointSettings
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import RANKS, Diagnosis, Evidence, Finding, Reason, Severity, State
from ballpass_models.findings import CHECKS
from ballpass_models.findings.check import Measurement

# Shares of the machine's running level. Under the first it is at rest, and only shaken by a
# neighbour. Over the second it certainly runs.
STANDBY_BELOW = 0.25
RUNNING_ABOVE = 0.5
# Under this share, while an input says that the machine runs, the sensor has come off.
DETACHED_BELOW = 0.05
# A stopped machine must pass its threshold by this factor to count as started.
RESTART_ABOVE = 1.25

# With these reasons the classifiers ran, but gave no answer that can be trusted.
_INCONCLUSIVE: tuple[Reason, ...] = ("unexplained", "ambiguous")
INCONCLUSIVE_WINDOWS = 3
# A fault that keeps coming back is held twice as long each time, so that a loose cable is one
# report and not an event every second. Each recurrence is forgotten after so many good windows.
_FAULTS: tuple[Reason, ...] = (*_INCONCLUSIVE, "sensor_fault", "clipped", "gap", "speed_unknown")
FREE_RECURRENCES = 3
MAX_DOUBLINGS = 5
MAX_DOUBLINGS_FOR_SPEED = 3  # a drive may rightly change its speed all day
FORGOTTEN_AFTER_WINDOWS = 100
# After these, evidence that had not yet lasted is dropped.
INTERRUPTIONS: tuple[Reason, ...] = ("stopped", "source_lost", "speed_unknown", "out_of_range")
# With these, the levels are not those of a running machine.
_NO_LEVELS: tuple[Reason, ...] = ("stopped", "sensor_fault", "source_lost")


@dataclass(frozen=True, slots=True)
class WindowContext:
    """The circumstances of one diagnosis."""

    speed: ShaftSpeed
    rate_hz: float
    in_g: bool
    seconds: float
    """Of signal that no earlier window covered."""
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
        stored: PointState,
        machine: likely_source.Machine,
    ) -> None:
        """It keeps `stored` up to date. `machine` holds the flags of this point's neighbours."""
        self.reason: Reason | None = "starting"
        self._settings, self._thresholds = settings, thresholds
        self._stored, self._machine = stored, machine
        self._orders = settings.bearing.build().fault_orders
        self._alarms = {defect: Alarm(settings, stored.flags.get(defect)) for defect in DEFECTS}
        self._findings = {name: LastingFinding(check, settings) for name, check in CHECKS.items()}
        if stored.baseline.anomaly:
            self._findings["anomaly"].held = Finding("warning", "Vibration has changed", "")
        self._hold_windows = self._recurrences = 0.0
        self._compared = False

    @property
    def state(self) -> State:
        return "unknown" if self.reason else "defect" if self._stored.flags else "normal"

    @property
    def defects(self) -> dict[str, bool | None]:
        lowered = None if self.reason else False
        return {defect: defect in self._stored.flags or lowered for defect in DEFECTS}

    @property
    def anomaly(self) -> bool | None:
        """None while there is no baseline to compare with, or nothing to compare."""
        return self._stored.baseline.anomaly or (False if self._compared else None)

    @property
    def severity(self) -> Severity:
        raised: list[Severity] = [f.held.severity for f in self._findings.values() if f.held]
        raised += ["alarm" if flag.alarm else "warning" for flag in self._stored.flags.values()]
        return max(raised, key=RANKS.__getitem__) if raised else "unknown" if self.reason else "ok"

    def unknown(self, reason: Reason) -> None:
        if reason in _FAULTS and self.reason not in _FAULTS:
            self._recurrences = min(self._recurrences + 1, FREE_RECURRENCES + MAX_DOUBLINGS)
        least = INCONCLUSIVE_WINDOWS if reason in _INCONCLUSIVE else 0
        doublings = math.ceil(self._recurrences) - FREE_RECURRENCES if reason in _FAULTS else 0
        if reason == "speed_unknown":
            doublings = min(doublings, MAX_DOUBLINGS_FOR_SPEED)
        self._hold_windows = max(least, 2**doublings if doublings > 0 else 0)
        self.reason, self._compared = reason, False
        if reason in INTERRUPTIONS:
            self.interrupt()
        if reason in _NO_LEVELS:
            self._findings["velocity"] = LastingFinding(CHECKS["velocity"], self._settings)

    def interrupt(self) -> None:
        for alarm in self._alarms.values():
            alarm.interrupt()

    def judge(self, found: Diagnosis, context: WindowContext) -> None:
        levels, speed = found.levels, context.speed
        if not (levels and speed.shaft_hz and found.reason in (None, *_INCONCLUSIVE)):
            self.unknown(found.reason or "ambiguous")
            return
        baseline, complete_s = self._stored.baseline, 3600 * self._settings.baseline_hours
        band = band_name(speed.shaft_hz, context.rate_hz, levels, context.in_g)
        level = OverallLevel(levels.rms, levels.velocity_mm_s)
        usual = baseline.usual_level(band, complete_s)
        share = self._share_of_running(level, usual, context.in_g)
        standby_below = STANDBY_BELOW * (RESTART_ABOVE if self.reason == "stopped" else 1)
        if share < standby_below and not speed.running:
            self.unknown("stopped")
            return
        if share < DETACHED_BELOW:
            self.unknown("sensor_fault")
            return
        running = speed.confirmed or (found.shaft_seen and share >= RUNNING_ABOVE)
        for defect, alarm in self._alarms.items():
            evidence = found.evidence.get(defect)
            low = found.probabilities.get(defect, 1.0) < CLEAR_BELOW * self._thresholds[defect]
            reading = DefectReading(
                weight=context.weight,
                named=defect in found.defects,
                absent=low and running and not found.reason,
                line_hz=self._orders[defect] * (found.shaft_hz or speed.shaft_hz),
                order=_measured_order(evidence, speed.shaft_hz),
                amplitude=evidence.amplitude if evidence else None,
                in_g=context.in_g,
                band=band,
                level=level,
                usual_rms=usual.rms if usual else None,
            )
            alarm.update(reading)
        self._record_flags()
        self._settle_reason(found.reason, context.weight)
        if self.state == "normal" and not self._pending:
            baseline.learn(band, levels, context.seconds, complete_s)
        measured = Measurement(
            levels=levels,
            in_g=context.in_g,
            zone_limits_mm_s=self._settings.zone_limits_mm_s,
            baseline=baseline.complete(band, complete_s),
            anomaly_db=self._settings.anomaly_db,
            flagged=bool(self._stored.flags),
        )
        for finding in self._findings.values():
            finding.update(measured, context.seconds, context.weight)
        baseline.anomaly = bool(self._findings["anomaly"].held)
        self._compared = measured.baseline is not None

    def conclude(self) -> None:
        """At the end of a replay."""
        waiting = self._pending and self.reason in ("starting", "speed_unknown")
        for alarm in self._alarms.values():
            alarm.conclude()
        self._record_flags()
        if waiting and self._stored.flags:
            self.reason = None
        elif self._pending and self.state == "normal":
            # A replay must not end as "normal" while a defect's evidence is building up.
            self.reason = "too_short"

    @property
    def _pending(self) -> bool:
        return any(alarm.pending for alarm in self._alarms.values())

    def _share_of_running(self, now: OverallLevel, usual: OverallLevel | None, in_g: bool) -> float:
        flags = self._stored.flags.values()
        known = [usual] if usual else [f.level for f in flags if f.level and f.in_g == in_g]
        return max((now.over(running) for running in known), default=1.0)

    def _record_flags(self) -> None:
        flags = self._stored.flags
        for defect, alarm in self._alarms.items():
            if alarm.flag is None:
                flags.pop(defect, None)
            elif defect not in flags:
                alarm.flag.first = likely_source.is_first(alarm.flag, self._machine)
                flags[defect] = alarm.flag

    def _settle_reason(self, inconclusive: Reason | None, weight: float) -> None:
        """After a window that reached the classifiers."""
        if inconclusive:
            self.unknown(inconclusive)
            return
        self._hold_windows = max(0.0, self._hold_windows - weight)
        if round(self._hold_windows, 2):
            return
        self._recurrences = max(0.0, self._recurrences - weight / FORGOTTEN_AFTER_WINDOWS)
        if self._stored.flags or not self._pending:
            self.reason = None
        elif any(alarm.held_back for alarm in self._alarms.values()):
            self.reason = "speed_unknown"
        elif self.reason not in (None, "speed_unknown"):
            # The first verdict after `unknown` must not be "normal" while evidence is building up.
            self.reason = "starting"
