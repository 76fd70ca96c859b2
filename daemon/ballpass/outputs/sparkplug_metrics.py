"""Our messages as Sparkplug metrics."""

from ballpass.levels import LEVELS
from ballpass.messages import DiagnosisMessage, HealthMessage
from ballpass.outputs.output import Stamped
from ballpass.outputs.sparkplug_payload import BAD, BOOLEAN, DOUBLE, GOOD, INT64, STRING, Metric
from ballpass.store.history import TrendRow, unix_s
from ballpass_models.defects import DEFECTS

# By the name of the field in a diagnosis.
_VERDICT = {
    "state": ("State", STRING),
    "reason": ("Reason", STRING),
    "diagnosis": ("Diagnosis", STRING),
    "severity": ("Severity", STRING),
    "acknowledged": ("Acknowledged", BOOLEAN),
    "anomaly": ("Anomaly", BOOLEAN),
    "velocity_zone": ("Velocity Zone", STRING),
    "model": ("Model", STRING),
    "replayed": ("Replayed", BOOLEAN),
}
# Such as "Crest Factor" and "Velocity mm_s": a slash would make a folder.
_LEVELS = {
    name: " ".join(
        [
            *(word[0].upper() + word[1:] for word in level.label.split()),
            level.unit.replace("/", "_"),
        ]
    ).strip()
    for name, level in LEVELS.items()
}
_PROBABILITIES = {f"probability_{defect}": f"Probability/{defect}" for defect in DEFECTS}
_BAD_SIGNAL = ("sensor_fault", "clipped")


def device_metrics(message: DiagnosisMessage) -> list[Metric]:
    time_ms = round(1000 * unix_s(message.time))
    metrics = [
        Metric(name, datatype, getattr(message, field), time_ms)
        for field, (name, datatype) in _VERDICT.items()
    ]
    # Unknown values get a bad quality: many hosts read a null as false or 0, which means healthy.
    for defect in DEFECTS:
        for name, datatype, value in (
            (f"Defect/{defect}", BOOLEAN, message.defects.get(defect)),
            (f"Probability/{defect}", DOUBLE, message.probabilities.get(defect)),
        ):
            metrics.append(Metric(name, datatype, value, time_ms, BAD if value is None else GOOD))
    for field, name in _LEVELS.items():
        value = getattr(message, field)
        bad = value is None or (field != "rpm" and message.reason in _BAD_SIGNAL)
        metrics.append(Metric(name, DOUBLE, value, time_ms, BAD if bad else GOOD))
    return metrics


def trend_metrics(row: TrendRow) -> list[Metric]:
    return [
        Metric(name, DOUBLE, row.figures[figure], round(1000 * row.time_s))
        for figure, name in (_LEVELS | _PROBABILITIES).items()
        if row.figures[figure] is not None
    ]


def node_metrics(update: Stamped[HealthMessage] | None, time_ms: int) -> list[Metric]:
    health = update.message if update else None
    sources = health.sources if health else {}
    lost = ", ".join(name for name, source in sources.items() if source.state == "lost")
    values = (
        ("Sources Lost", STRING, lost),
        ("Lost Samples", INT64, sum(source.lost_samples for source in sources.values())),
        ("Outbox Depth", INT64, health.outbox_depth if health else None),
        ("Clock Synchronised", BOOLEAN, health.clock_synchronised if health else None),
        ("Problems", STRING, "\n".join(health.problems) if health else None),
    )
    return [Metric(f"Health/{name}", kind, value, time_ms) for name, kind, value in values]
