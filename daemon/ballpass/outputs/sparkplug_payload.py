"""Sparkplug B's protobuf payload, described to the library as far as we use it."""

from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

INT32, INT64, DOUBLE, BOOLEAN, STRING = 3, 4, 10, 11, 12
BAD, GOOD = 0, 192
REBIRTH = "Node Control/Rebirth"
Value = bool | int | float | str | None
_VALUE_FIELDS = {
    INT64: "long_value",
    DOUBLE: "double_value",
    BOOLEAN: "boolean_value",
    STRING: "string_value",
}
# Each field's number and type; a type in a list repeats.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Payload": {"timestamp": (1, "uint64"), "metrics": (2, ["Metric"]), "seq": (3, "uint64")},
    "Metric": {
        "name": (1, "string"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "PropertySet"),
        "long_value": (11, "uint64"),
        "double_value": (13, "double"),
        "boolean_value": (14, "bool"),
        "string_value": (15, "string"),
    },
    "PropertySet": {"keys": (1, ["string"]), "values": (2, ["PropertyValue"])},
    "PropertyValue": {"type": (1, "uint32"), "int_value": (3, "uint32")},
}


class Metric(NamedTuple):
    name: str
    datatype: int
    value: Value
    time_ms: int
    quality: int = GOOD


def _payload_class() -> Any:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            if isinstance(kind, list):
                field.label, (kind,) = field_type.LABEL_REPEATED, kind
            if kind in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


_Payload = _payload_class()


def encode(
    metrics: list[Metric], time_ms: int, seq: int | None, *, historical: bool = False
) -> bytes:
    """The specification would leave the datatype out of data, but Tahu's decoder needs it."""
    payload = _Payload(timestamp=time_ms, seq=seq)
    for metric in metrics:
        entry = payload.metrics.add(
            name=metric.name,
            timestamp=metric.time_ms,
            datatype=metric.datatype,
            is_historical=historical or None,
        )
        if metric.value is None:
            entry.is_null = True
        else:
            setattr(entry, _VALUE_FIELDS[metric.datatype], metric.value)
        if metric.quality != GOOD:
            entry.properties.keys.append("Quality")
            entry.properties.values.add(type=INT32, int_value=metric.quality)
    encoded: bytes = payload.SerializeToString()
    return encoded


def asks_for_rebirth(data: bytes) -> bool:
    try:
        metrics = _Payload.FromString(data).metrics
    except DecodeError as error:
        raise ValueError("not a Sparkplug payload") from error
    return any(metric.name == REBIRTH and metric.boolean_value for metric in metrics)
