"""How each point stands now. It reads only memory, so it answers whatever the disk does."""

import time
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from ballpass.controls import Controls, PointView
from ballpass.messages import DiagnosisMessage, HealthMessage, timestamp
from ballpass.summary import Summary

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


def _sensor(view: PointView, health: HealthMessage | None) -> str:
    if is_stale(view):
        return "unknown"
    if view.message.reason in _SENSOR_FAULTS:
        return str(view.message.reason)
    source = health.sources.get(view.settings.source) if health else None
    return "ok" if source and source.state == "running" else "unknown"


def point_row(view: PointView, health: HealthMessage | None) -> dict[str, Any]:
    message = standing(view)
    return {
        "name": view.name,
        "machine": view.settings.machine,
        "source": view.settings.source,
        "headline": Summary.of(message).headline,
        "sensor": _sensor(view, health),
        "age_s": round(view.age_s, 1),
        "stale": is_stale(view),
        "message": replace(message, evidence={}),
    }


def point_detail(view: PointView, health: HealthMessage | None) -> dict[str, Any]:
    message = standing(view)
    summary = Summary.of(message)
    return point_row(view, health) | {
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
    sound = row["sensor"] == "ok"
    return _ORDER.index(message.severity), message.acknowledged, sound, row["name"].casefold()


def overview(controls: Controls) -> dict[str, Any]:
    health = controls.health()
    return {
        "node": controls.config.settings.node,
        "time": timestamp(time.time()),
        "health": health,
        "points": sorted((point_row(view, health) for view in controls.points()), key=_urgency),
    }
