"""A point's or a recording's diagnosis, told the same way in the console and in reports."""

from typing import Self

import msgspec

from ballpass.messages import DiagnosisMessage, Severity, Zone
from ballpass.report.wording import REASONS, evidence_sentence
from ballpass_models.defects import DEFECTS, PARTS
from ballpass_models.diagnosis import Evidence, Reason, State

_ZONES = {"C": "too high for long running", "D": "high enough to do damage"}


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """Its fields are those of the daemon's message. A recording has no severity."""

    state: State
    reason: Reason | None
    diagnosis: str
    defects: dict[str, bool | None]
    probabilities: dict[str, float | None]
    rpm: float | None
    rms_g: float | None
    peak_g: float | None
    crest_factor: float | None
    kurtosis: float | None
    velocity_mm_s: float | None
    evidence: dict[str, Evidence]
    severity: Severity | None = None
    anomaly: bool | None = None
    velocity_zone: Zone | None = None
    likely_source: dict[str, str] = {}

    @classmethod
    def of(cls, message: DiagnosisMessage) -> Self:
        return cls(**{name: getattr(message, name) for name in cls.__struct_fields__})

    @property
    def raised(self) -> list[str]:
        return [defect for defect in DEFECTS if self.defects[defect]]

    @property
    def evident(self) -> list[str]:
        """The raised flags whose lines show in this signal."""
        return [defect for defect in self.raised if defect in self.evidence]

    @property
    def headline(self) -> str:
        if parts := [PARTS[defect] for defect in self.raised]:
            *first, last = parts
            text = f"{', '.join(first)} and {last} defects" if first else f"{last} defect"
            return text.capitalize()
        if self.velocity_zone in _ZONES and self.severity in ("warning", "alarm"):
            return "High vibration"
        if self.anomaly:
            return "Vibration has changed"
        if self.reason:
            return f"No verdict: {self.reason.replace('_', ' ')}"
        return "No defect found"

    @property
    def sentences(self) -> dict[str, str]:
        """For each defect that has evidence, raised or not."""
        return {d: evidence_sentence(d, self.evidence[d]) for d in DEFECTS if d in self.evidence}

    def remarks(self, point: str = "") -> list[str]:
        """What the flags and their evidence do not tell."""
        lines = []
        if self.reason:
            lines.append(f"{REASONS[self.reason].capitalize()}.")
            if self.raised:
                lines.append("A raised flag stays raised meanwhile.")
        if self.velocity_zone in _ZONES:
            lines.append(f"Velocity is in zone {self.velocity_zone}: {_ZONES[self.velocity_zone]}.")
        if self.anomaly:
            lines.append("Its levels have left their baseline.")
        lines += [
            f"The {PARTS[defect]} lines most likely come from {source}: look there first."
            for defect, source in self.likely_source.items()
            if source != point
        ]
        return lines
