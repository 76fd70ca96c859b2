"""Who may connect to the OPC UA server, and what they may ask of it."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from ballpass.config.credentials import MIN_PASSWORD, read_file, read_password
from ballpass.config.output_settings import OpcUaSettings
from ballpass.errors import InputError
from ballpass.outputs.server import MAX_CLIENTS

# No reading needs a longer request. asyncua would take 100 MB.
MAX_REQUEST_BYTES = 2**22
MAX_SUBSCRIPTIONS = 4 * MAX_CLIENTS
MAX_QUEUED_CHANGES = 100
_ENCRYPTING = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_CHANGING = (
    ua.NodeId(ua.ObjectIds.WriteRequest_Encoding_DefaultBinary),
    ua.NodeId(ua.ObjectIds.CallRequest_Encoding_DefaultBinary),
)


@dataclass(frozen=True)
class Identity:
    """The server's certificate, and the one login that it accepts."""

    certificate: x509.Certificate
    key: RSAPrivateKey
    uri: str
    username: str
    password: str = field(repr=False)


def load_identity(settings: OpcUaSettings) -> Identity | None:
    """None without encryption. Raises `InputError`."""
    if settings.security != "encrypt":
        return None
    try:
        password = read_password(settings) or ""
        assert settings.username
        if len(password) < MIN_PASSWORD:
            raise InputError(f"password_file: it needs at least {MIN_PASSWORD} characters")
        return Identity(*_read_certificate(settings), settings.username, password)
    except InputError as error:
        raise InputError(f"opcua.{error}") from error


def _read_certificate(settings: OpcUaSettings) -> tuple[x509.Certificate, RSAPrivateKey, str]:
    place = f"cert_file: {settings.cert_file}"
    text = read_file("cert_file", settings.cert_file)
    key_text = read_file("key_file", settings.key_file) or text
    try:
        certificate = x509.load_pem_x509_certificate(text)
        key = load_pem_private_key(key_text, None)
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: it must be in PEM, with an unencrypted key") from error
    if not isinstance(key, RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise InputError(f"{place}: it must match its key, and OPC UA needs that to be RSA")
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                return certificate, key, uri
    raise InputError(f"{place}: OPC UA needs a URI among its alternative names")


def secured_server(identity: Identity | None) -> Server:
    inner = _RandomTokenServer(_Users(identity))
    inner.max_connections, inner.max_subscriptions = MAX_CLIENTS, MAX_SUBSCRIPTIONS
    inner.max_monitored_item_queue_size = MAX_QUEUED_CHANGES
    inner.max_unacked_messages_per_subscription = MAX_QUEUED_CHANGES
    server = Server(inner)
    server.limits.max_message_size = MAX_REQUEST_BYTES
    server.limits.max_chunk_count = MAX_REQUEST_BYTES // server.limits.max_recv_buffer
    if identity:
        inner.certificate, inner.private_key = identity.certificate, identity.key
        server.set_security_policy(_ENCRYPTING, _ReadOnly())
        server.set_identity_tokens([ua.UserNameIdentityToken])
    else:
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity], _ReadOnly())
        server.set_identity_tokens([ua.AnonymousIdentityToken])
    return server


class _Users(UserManager):
    def __init__(self, identity: Identity | None) -> None:
        self._identity = identity

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: Any = None,
    ) -> User | None:
        if identity := self._identity:
            right = hmac.compare_digest((password or "").encode(), identity.password.encode())
            # asyncua always opens a plain channel, for discovery. That one has no certificate.
            if not (right and username == identity.username and certificate):
                return None
        return User(UserRole.User)


class _ReadOnly(SimpleRoleRuleset):
    def check_validity(self, user: User, action_type_id: ua.NodeId, body: object) -> bool:
        return action_type_id not in _CHANGING and bool(
            super().check_validity(user, action_type_id, body)
        )


class _RandomTokenServer(InternalServer):
    def register_external_session(self, session: InternalSession) -> None:
        # asyncua counts its tokens up, and a token is all that it takes to join a session.
        session.auth_token = ua.NodeId(secrets.token_bytes(32))
        super().register_external_session(session)
