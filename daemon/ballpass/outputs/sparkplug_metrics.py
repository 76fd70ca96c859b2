"""Our messages as Sparkplug metrics."""

from ballpass.levels import LEVELS
from ballpass.messages import DiagnosisMessage, HealthMessage
from ballpass.outputs.output import Stamped
from ballpass.outputs.sparkplug_payload import BAD, BOOLEAN, DOUBLE, GOOD, INT64, STRING, Metric
from ballpass.outputs.values import VALUES, QualifiedValue, Value, readings
from ballpass.store.history import TrendRow, unix_s
from ballpass_models.defects import DEFECTS

_DATATYPES = {bool: BOOLEAN, int: INT64, float: DOUBLE, str: STRING}
# The path of the value that each figure of a stored trend sums up.
_FIGURES = {
    **{name: name for name in LEVELS},
    **{f"probability_{defect}": f"defect_probability/{defect}" for defect in DEFECTS},
    **{f"rms_g_{defect}": f"defect_rms_g/{defect}" for defect in DEFECTS},
}


def _name(value: Value) -> str:
    """Such as "Crest Factor" and "Velocity mm_s". A slash makes a folder."""
    words = [word[0].upper() + word[1:] for word in value.label.split()]
    name = " ".join([*words, value.unit.replace("/", "_")]).strip()
    return f"{name}/{value.member[1]}" if value.member else name


_NAMES = {value.path: _name(value) for value in VALUES}


def device_metrics(message: DiagnosisMessage) -> list[Metric]:
    time_ms = round(1000 * unix_s(message.time))
    return [
        Metric(_NAMES[value.path], _DATATYPES[value.kind], found.value, time_ms, _quality(found))
        for value, found in readings(message).items()
    ]


def _quality(reading: QualifiedValue) -> int:
    """Many hosts read a null as false or 0, which means healthy. A word speaks for itself."""
    return GOOD if reading.quality == "good" or reading.value == "unknown" else BAD


def trend_metrics(row: TrendRow) -> list[Metric]:
    return [
        Metric(_NAMES[path], DOUBLE, row.figures[figure], round(1000 * row.time_s))
        for figure, path in _FIGURES.items()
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
