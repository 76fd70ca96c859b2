"""Short connections for commands, beside a daemon that may be connected."""

import math
import secrets
from collections.abc import Iterable
from contextlib import closing

from ballpass.config.output_settings import BrokerSettings
from ballpass.errors import RunError
from ballpass.outputs.connection import BrokerError, Connection
from ballpass.outputs.link import describe


def probe(settings: BrokerSettings) -> None:
    """Connect and leave, publishing nothing. Raises `RunError` with the cause."""
    publish_all(settings, "", ())


def publish_all(settings: BrokerSettings, topic: str, payloads: Iterable[bytes]) -> None:
    """Publish each in turn, beside a daemon that may be connected. Raises `RunError`."""
    try:
        with closing(Connection(settings, f"ballpass-{secrets.token_hex(6)}")) as connection:
            for payload in payloads:
                if refusal := connection.confirm(topic, payload, retain=False, deadline=math.inf):
                    raise BrokerError(f"it refuses to let us publish to {topic} ({refusal})")
    except BrokerError as error:
        raise RunError(f"{describe(settings)}: {error}") from error
