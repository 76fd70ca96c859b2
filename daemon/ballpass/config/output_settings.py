"""The tables [mqtt], [sparkplug] and [metrics]."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from ballpass.config.tables import Settings

Port = Annotated[int, Meta(ge=1, le=65535)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _check_level(key: str, text: str | None) -> None:
    if text is not None and (not re.fullmatch(r"[^/+#]{1,200}", text) or not text.isprintable()):
        raise ValueError(f"{key} becomes part of a topic, so it needs text without /, + or #")


def _check_host(host: str) -> None:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*(:[\w.%]*){2,}", host):
        raise ValueError("host must be a bare name or address, with no scheme, user or port")


class BrokerSettings(Settings, frozen=True, kw_only=True):
    """How to reach one broker."""

    host: str = "127.0.0.1"
    port: Port | None = None
    protocol: Literal["5", "3.1.1"] = "5"
    keepalive_s: Annotated[int, Meta(ge=1, le=3600)] = 10
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: Annotated[str, Meta(min_length=1, max_length=1000)] | None = None
    password_file: Path | None = None
    password_credential: Annotated[str, Meta(pattern=r"^[\w.-]+$")] | None = None

    def __post_init__(self) -> None:
        _check_host(self.host)
        if self.tls is None and not self.is_local:
            raise ValueError(f"{self.host} is not this host, so state tls = true or tls = false")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("ca_file, cert_file and key_file need tls = true")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both")
        if (self.password_file or self.password_credential) and not self.username:
            raise ValueError("a password needs username")

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)


class MqttSettings(BrokerSettings, frozen=True, kw_only=True):
    client_id: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    allow_replay: bool = False
    home_assistant: bool = False
    home_assistant_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        super().__post_init__()
        for level in self.home_assistant_prefix.split("/"):
            _check_level("home_assistant_prefix", level)


class SparkplugSettings(Settings, frozen=True, kw_only=True):
    group: str
    edge_node: str | None = None
    primary_host: str | None = None
    backfill: bool = True
    servers: tuple[BrokerSettings, ...] = ()
    """Tried in turn. Without any, the broker of [mqtt] is used."""

    def __post_init__(self) -> None:
        for key in ("group", "edge_node", "primary_host"):
            _check_level(key, getattr(self, key))
        if self.group == "STATE":
            raise ValueError("group cannot be STATE, which Sparkplug keeps for hosts")


class MetricsSettings(Settings, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 9750

    def __post_init__(self) -> None:
        _check_host(self.host)
