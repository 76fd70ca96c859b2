"""JSON Schemas of the plain messages. `make schemas` writes them to docs/schemas/."""

import sys
from pathlib import Path

import msgspec

from ballpass.messages import DiagnosisMessage, EventMessage, HealthMessage, TrendMessage

MESSAGES = {
    "diagnosis": DiagnosisMessage,
    "event": EventMessage,
    "trend": TrendMessage,
    "health": HealthMessage,
}


def schema_files() -> dict[str, bytes]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{topic}.json": msgspec.json.format(
            msgspec.json.encode(dialect | msgspec.json.schema(kind))
        )
        + b"\n"
        for topic, kind in MESSAGES.items()
    }


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_bytes(text)
