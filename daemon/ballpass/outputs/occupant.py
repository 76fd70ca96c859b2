"""Who last used a node's name on a broker, as its retained messages show."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from ballpass.config.output_settings import BrokerSettings
from ballpass.outputs.connection import Incoming, visit


class Occupant(NamedTuple):
    live: bool
    """Something under the name comes from a machine, not from a replay."""
    online: bool


class _Origin(msgspec.Struct):
    replayed: bool


def occupant(server: BrokerSettings, node: str) -> Occupant:
    """Raises `BrokerError`."""
    root = f"ballpass/{node}"
    with visit(server) as connection:
        found = connection.read_retained(
            [f"{root}/status", f"{root}/+/diagnosis", f"{root}/+/defect/+"]
        )
    # MQTT 3.1.1 cannot mark a message. But there a diagnosis never expires, so it can vouch for
    # its point's flags and for the status.
    replayed = {_level(message) for message in found if _is_replayed_diagnosis(message)}
    vouched = replayed | {"status"} if replayed else replayed
    # A lowered flag proves nothing: it goes out just before the diagnosis that would vouch for it.
    claims = [message for message in found if message.payload not in (b"", b"false", b"null")]
    return Occupant(
        live=any(not claim.replayed and _level(claim) not in vouched for claim in claims),
        online=any(message.payload == b"online" for message in found),
    )


def _level(message: Incoming) -> str:
    """The one below the node: a point's name, or `status`."""
    return message.topic.split("/")[2]


def _is_replayed_diagnosis(message: Incoming) -> bool:
    with suppress(msgspec.DecodeError):
        return not message.replayed and msgspec.json.decode(message.payload, type=_Origin).replayed
    return False
