"""How each point stands now. It reads only memory, so it answers whatever the disk does."""

import time
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from ballpass.messages import DiagnosisMessage, timestamp
from ballpass.report.summary import Summary
from ballpass.service.controls import Controls, PointView

_SENSOR_FAULTS = ("sensor_fault", "clipped", "gap", "source_lost")
_ORDER = ("alarm", "warning", "unknown", "ok")


def is_stale(view: PointView) -> bool:
    return view.age_s > view.message.valid_for_s


def standing(view: PointView) -> DiagnosisMessage:
    """Of an expired message only the bad news still counts, as on the broker."""
    message = view.message
    if not is_stale(view):
        return message
    raised = any(message.defects.values())
    return replace(
        message,
        state="unknown",
        reason=message.reason or "gap",
        diagnosis=message.diagnosis if raised else "unknown",
        defects={defect: flag or None for defect, flag in message.defects.items()},
        probabilities=dict.fromkeys(message.probabilities),
        severity="unknown" if message.severity == "ok" else message.severity,
    )


def _sensor(view: PointView) -> str:
    """It is `ok` only if its signal has just passed the quality gate."""
    reason = view.message.reason
    if is_stale(view) or reason not in (None, "unexplained", "ambiguous", *_SENSOR_FAULTS):
        return "unknown"
    return str(reason) if reason in _SENSOR_FAULTS else "ok"


def point_row(view: PointView) -> dict[str, Any]:
    message = standing(view)
    return {
        "name": view.name,
        "machine": view.settings.machine,
        "source": view.settings.source,
        "headline": Summary.of(message).headline,
        "sensor": _sensor(view),
        "age_s": round(view.age_s, 1),
        "stale": is_stale(view),
        "message": replace(message, evidence={}),
    }


def point_detail(view: PointView) -> dict[str, Any]:
    message = standing(view)
    summary = Summary.of(message)
    return point_row(view) | {
        "message": message,
        "remarks": summary.remarks(view.name),
        "sentences": summary.sentences,
        "thresholds": view.model.thresholds,
        "bearing": asdict(view.settings.bearing.build()),
        "channels": view.settings.channels,
        "zone_limits_mm_s": view.settings.zone_limits_mm_s,
    }


def _urgency(row: dict[str, Any]) -> tuple[object, ...]:
    message: DiagnosisMessage = row["message"]
    sound = row["sensor"] not in _SENSOR_FAULTS
    return _ORDER.index(message.severity), message.acknowledged, sound, row["name"].casefold()


def overview(controls: Controls) -> dict[str, Any]:
    return {
        "node": controls.config.settings.node,
        "time": timestamp(time.time()),
        "health": controls.health(),
        "points": sorted((point_row(view) for view in controls.points()), key=_urgency),
    }
