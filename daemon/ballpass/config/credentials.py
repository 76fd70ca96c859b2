"""Passwords and certificates. No error here quotes what a file holds."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from ballpass.config.console_settings import ConsoleSettings
from ballpass.config.output_settings import BrokerSettings, NotifySettings, OpcUaSettings
from ballpass.errors import InputError

MAX_FILE_BYTES = 2**22
MIN_PASSWORD = 8


def credentials(settings: BrokerSettings) -> tuple[str | None, ssl.SSLContext | None]:
    """Read afresh for each connection, so that a renewed file needs no restart."""
    files = tuple(
        read_file(key, getattr(settings, key)) for key in ("ca_file", "cert_file", "key_file")
    )
    return read_password(settings), _context(settings, hash(files)) if settings.tls else None


def console_credentials(settings: ConsoleSettings) -> tuple[str | None, ssl.SSLContext | None]:
    try:
        password, file = read_password(settings), settings.password_file
        if password and len(password) < MIN_PASSWORD:
            raise InputError(
                f"password_{'file' if file else 'credential'}: "
                f"{file or settings.password_credential}: "
                f"the password needs at least {MIN_PASSWORD} characters"
            )
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        return password, _with_certificate(server, settings) if settings.tls else None
    except InputError as error:
        raise InputError(f"console.{error}") from error


def read_password(settings: BrokerSettings | ConsoleSettings | OpcUaSettings) -> str | None:
    key, file = _secret_file("password", settings.password_file, settings.password_credential)
    if not file:
        return None
    with _naming(key, file), file.open(encoding="utf-8-sig") as text:
        password = text.readline(4096).rstrip("\n")
    if not password:
        raise InputError(f"{key}: {file}: its first line is empty")
    return password


def read_urls(settings: NotifySettings) -> tuple[str, dict[int, str]]:
    """The key and the file, for errors, and the URLs by their lines' numbers."""
    key, file = _secret_file("urls", settings.urls_file, settings.urls_credential)
    with _naming(key, file):
        lines = [line.strip() for line in read_file(key, file).decode("utf-8-sig").splitlines()]
    urls = {number: line for number, line in enumerate(lines, 1) if line[:1] not in ("", "#")}
    return f"{key}: {file}", urls


def _secret_file(name: str, file: Path | None, credential: str | None) -> tuple[str, Path | None]:
    """The key that was given, and the file that it means."""
    if not credential:
        return f"{name}_file", file
    key, folder = f"{name}_credential", os.environ.get("CREDENTIALS_DIRECTORY")
    if not folder:
        raise InputError(f"{key}: systemd passed none: the unit needs LoadCredential=")
    return key, Path(folder, credential)


def read_file(key: str, file: Path | None) -> bytes:
    if not file:
        return b""
    with _naming(key, file), file.open("rb") as opened:
        return opened.read(MAX_FILE_BYTES)


@lru_cache(maxsize=8)
def _context(settings: BrokerSettings, _contents: int) -> ssl.SSLContext:
    """Cached, since parsing the system's authorities at every retry would keep a Pi busy."""
    with _naming("ca_file", settings.ca_file):
        context = ssl.create_default_context(cafile=settings.ca_file)
    # Python 3.13 turned both of these on. The first refuses an authority that lacks optional
    # extensions, as one made by Mosquitto's recipe does. The chain and the name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return _with_certificate(context, settings)


def _with_certificate(
    context: ssl.SSLContext, settings: BrokerSettings | ConsoleSettings
) -> ssl.SSLContext:
    if settings.cert_file:
        read_file("key_file", settings.key_file)
        with _naming("cert_file", settings.cert_file):
            # Without a password OpenSSL would prompt for one.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    return context


@contextmanager
def _naming(key: str, file: Path | None) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{key}: {file}: it is not UTF-8 text") from None
    except ssl.SSLError as error:
        need = " that match an unencrypted key" * (key == "cert_file")
        raise InputError(f"{key}: {file}: it must hold PEM certificates{need}") from error
    except OSError as error:
        raise InputError(f"{key}: {file}: {error.strerror}") from error
