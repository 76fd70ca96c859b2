"""A diagnosis in plain sentences, and in the fields of a message."""

from typing import Any

from ballpass_models.defects import DEFECTS, PARTS
from ballpass_models.diagnosis import Diagnosis, Evidence, Reason

REASONS: dict[Reason, str] = {
    "starting": "there is not yet enough signal for a verdict",
    "stopped": "the machine is not running",
    "sensor_fault": "the signal is flat or not a number; check the sensor and its cable",
    "clipped": "the signal is clipped; use a wider range or a less sensitive sensor",
    "gap": "samples were lost",
    "source_lost": "the device gives no samples",
    "speed_unknown": "the shaft's speed is not known",
    "too_short": "it holds fewer than ten turns of the shaft",
    "out_of_range": "the model does not cover this speed or rate",
    "unexplained": "strong periodic impacts fit neither shaft nor bearing; check rpm and geometry",
    "ambiguous": "the classifiers abstain",
}


def evidence_sentence(defect: str, evidence: Evidence) -> str:
    low_hz, high_hz = evidence.band_hz
    where = f"the envelope of {low_hz:,.0f} to {high_hz:,.0f} Hz"
    where = where if evidence.spectrum == "envelope" else "the plain spectrum"
    harmonics = [line for line in evidence.lines if not line.sideband]
    if not harmonics:
        return f"Bursts in the rhythm of a damaged {PARTS[defect]}, with no sharp line, in {where}."
    top = max(harmonics, key=lambda line: line.height_db)
    counted = ", ".join(f"{harmonic}x" for harmonic in sorted({h.harmonic for h in harmonics}))
    sidebands = " with sidebands" if len(harmonics) < len(evidence.lines) else ""
    return (
        f"Lines at {counted} the {PARTS[defect]}'s strike rate{sidebands} in {where}; "
        f"the highest stands {top.height_db:.0f} dB over the floor at {top.measured_hz:.1f} Hz "
        f"(expected {top.expected_hz:.1f} Hz)."
    )


def diagnosis_fields(result: Diagnosis, in_g: bool) -> dict[str, Any]:
    """The fields that a recording's diagnosis shares with the daemon's message."""
    levels, unknown = result.levels, result.state == "unknown"
    scaled = levels if in_g else None
    return {
        "state": result.state,
        "reason": result.reason,
        "diagnosis": result.name,
        "defects": {d: None if unknown else d in result.defects for d in DEFECTS},
        "probabilities": {d: result.probabilities.get(d) for d in DEFECTS},
        "rpm": result.shaft_hz and round(60 * result.shaft_hz, 1),
        "rms_g": scaled and scaled.rms,
        "peak_g": scaled and scaled.peak,
        "crest_factor": levels and levels.crest_factor,
        "kurtosis": levels and levels.kurtosis,
        "velocity_mm_s": scaled and scaled.velocity_mm_s,
        "evidence": result.evidence,
    }
