"""The table [console], and the secrets that it names."""

import re
import ssl
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ballpass.config.credentials import credentials
from ballpass.config.output_settings import BrokerSettings, Port, is_loopback
from ballpass.config.settings import Settings
from ballpass.errors import InputError

SHORTEST_PASSWORD = 8


class ConsoleSettings(Settings, frozen=True, kw_only=True):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Port = 8750
    hostnames: tuple[str, ...] = ()
    """Further names by which browsers reach it."""
    password_file: Path | None = None
    password_credential: Annotated[str, Meta(pattern=r"^[\w.-]+$")] | None = None
    tls: bool | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    models_dir: Path | None = None

    def __post_init__(self) -> None:
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both")
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]+", name) for name in self.hostnames):
            raise ValueError("hostnames must be bare names, with no scheme, port or wildcard")
        has_password = self.password_file or self.password_credential
        if not is_loopback(self.host):
            if not has_password:
                raise ValueError(
                    f"others can reach {self.host}, so give password_file or password_credential"
                )
            if self.tls is None:
                raise ValueError(
                    f"others can reach {self.host}, so state tls = true or tls = false"
                )
        # On loopback, another name means that a proxy lets others in.
        if self.hostnames and not has_password:
            raise ValueError("hostnames needs password_file or password_credential")
        if self.tls and not self.cert_file:
            raise ValueError("tls = true needs cert_file")
        if not self.tls and (self.cert_file or self.key_file):
            raise ValueError("cert_file and key_file need tls = true")

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}/"

    def secrets(self) -> tuple[str | None, ssl.SSLContext | None]:
        """The password and the TLS context. Raises `InputError`, which names the key."""
        file, credential = self.password_file, self.password_credential
        try:
            # A broker's password is kept in the same two ways.
            login = BrokerSettings(username="-", password_file=file, password_credential=credential)
            password, _ = credentials(login)
        except InputError as error:
            raise InputError(f"console.{error}") from error
        if password and len(password) < SHORTEST_PASSWORD:
            raise InputError(
                f"console.password_{'file' if file else 'credential'}: {file or credential}: "
                f"the password needs at least {SHORTEST_PASSWORD} characters"
            )
        return password, _tls_context(self.cert_file, self.key_file) if self.cert_file else None


def _tls_context(cert_file: Path, key_file: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    key, file = "cert_file", cert_file
    try:
        file.open("rb").close()
        key, file = "key_file", key_file or cert_file
        file.open("rb").close()
        # Without a password OpenSSL would prompt for one.
        context.load_cert_chain(cert_file, key_file, password="")
    except ssl.SSLError as error:
        raise InputError(
            f"console.cert_file: {cert_file}: it must hold PEM certificates that match an "
            "unencrypted key"
        ) from error
    except OSError as error:
        raise InputError(f"console.{key}: {file}: {error.strerror}") from error
    return context
