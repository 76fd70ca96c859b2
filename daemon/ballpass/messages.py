"""The JSON messages that the daemon publishes and stores."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

from ballpass_models.diagnosis import Evidence, Reason, State

SCHEMA = 1
Severity = Literal["ok", "warning", "alarm", "unknown"]
Zone = Literal["A", "B", "C", "D"]


def timestamp(unix_s: float) -> str:
    """UTC to the millisecond, such as 2027-01-02T10:15:00.250Z."""
    text = datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


class DiagnosisMessage(msgspec.Struct, frozen=True, kw_only=True):
    """A point's state now. Amplitudes are null unless the samples are in g."""

    schema: int = SCHEMA
    time: str
    state: State
    reason: Reason | None
    diagnosis: str
    defects: dict[str, bool | None]
    probabilities: dict[str, float | None]
    severity: Severity
    acknowledged: bool = False
    """An engineer has seen this warning or alarm. A new flag or a worse severity clears it."""
    anomaly: bool | None = None
    likely_source: dict[str, str] = {}
    """For each raised flag, the point of the same machine that it most likely comes from."""
    rpm: float | None = None
    rms_g: float | None = None
    peak_g: float | None = None
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    velocity_zone: Zone | None = None
    evidence: dict[str, Evidence] = {}
    model: str
    replayed: bool
    count: int
    valid_for_s: int


class EventMessage(DiagnosisMessage, frozen=True, kw_only=True):
    """The diagnosis at a change of state, flags or severity, or at an engineer's action."""

    id: str
    cause: Literal["change", "reset", "acknowledged"] = "change"


class TrendMessage(msgspec.Struct, frozen=True, kw_only=True):
    """A summary of the interval that ends at `time`."""

    schema: int = SCHEMA
    id: str
    time: str
    interval_s: float
    windows: int
    """How many windows reached the classifiers. The figures below are theirs."""
    diagnosis: str
    severity: Severity
    probabilities: dict[str, float | None]
    defect_rms_g: dict[str, float | None]
    rpm: float | None = None
    rms_g: float | None = None
    peak_g: float | None = None
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_mm_s: float | None = None
    replayed: bool


class SourceHealth(msgspec.Struct, frozen=True, kw_only=True):
    state: Literal["starting", "running", "lost", "finished"]
    error: str | None = None
    requested_rate_hz: float | None = None
    rate_hz: float | None = None
    lost_samples: int = 0


class HealthMessage(msgspec.Struct, frozen=True, kw_only=True):
    """The daemon's own condition."""

    schema: int = SCHEMA
    time: str
    sources: dict[str, SourceHealth]
    outbox_depth: int
    outbox_dropped: int = 0
    clock_synchronised: bool | None
    problems: list[str] = []
    """One line for each fault of the store or the broker that still stands."""
    count: int
    valid_for_s: int
