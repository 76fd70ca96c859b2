"""Gives connections to uvicorn's HTTP protocol, and bounds how many there are and how slow.

uvicorn's own server wakes ten times a second, counts no connection that is still in its TLS
handshake, and waits for ever on one that is silent or does not read. So this one accepts.
"""

import asyncio
import logging
import socket
import ssl
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.config import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

MAX_CONNECTIONS = 48
MAX_FROM_ONE_ADDRESS = 24
HANDSHAKE_S = 10.0
STALLED_S = 30.0
# So much received counts as progress; a byte now and then does not.
PROGRESS_BYTES = 32_768
# The kernel would take megabytes, all to be computed, for a browser that does not read.
SEND_BUFFER_BYTES = 2**17


class _Connection(H11Protocol):
    def __init__(self, config: Config, app: ASGIApp) -> None:
        super().__init__(config, ServerState(), {})
        self.progress = asyncio.Event()
        self.lost = False
        self._received = 0
        self._app, self.app = app, self._answer

    def data_received(self, data: bytes) -> None:
        steps, self._received = divmod(self._received + len(data), PROGRESS_BYTES)
        if steps:
            self.progress.set()
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.lost = True
        self.progress.set()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watched(message: Message) -> None:
            await send(message)
            self.progress.set()
            if self.lost:
                raise ClientDisconnect

        # From this version on, a send to a lost client raises. That ends a download at once.
        scope["asgi"]["spec_version"] = "2.4"
        with suppress(ClientDisconnect):
            await self._app(scope, receive, watched)


def serve(
    app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None, stopped: socket.socket
) -> None:
    """Until `stopped` is readable."""
    # Its warnings are about bad requests, with which anyone could fill the journal.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    config = Config(
        app,
        http=H11Protocol,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        access_log=False,
        log_config=None,
    )

    async def until_stopped() -> None:
        accepting = asyncio.create_task(_accept(config, app, listener, tls))
        await asyncio.get_running_loop().sock_recv(stopped, 1)
        accepting.cancel()
        await asyncio.wait([accepting])

    listener.setblocking(False)
    stopped.setblocking(False)
    asyncio.run(until_stopped())


async def _accept(
    config: Config, app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None
) -> None:
    addresses: dict[asyncio.Task[None], str] = {}
    try:
        while True:
            # An accept that succeeds at once lets nothing else run.
            await asyncio.sleep(0)
            try:
                client, (address, *_) = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # Out of descriptors, or the client has already gone.
                await asyncio.sleep(0.5)
                continue
            same = sum(address == other for other in addresses.values())
            if len(addresses) >= MAX_CONNECTIONS or same >= MAX_FROM_ONE_ADDRESS:
                client.close()
                continue
            task = asyncio.create_task(_attend(_Connection(config, app), client, tls))
            addresses[task] = address
            task.add_done_callback(addresses.pop)
    finally:
        for task in addresses:
            task.cancel()
        await asyncio.gather(*addresses, return_exceptions=True)


async def _attend(
    connection: _Connection, client: socket.socket, tls: ssl.SSLContext | None
) -> None:
    try:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: connection, client, ssl=tls, ssl_handshake_timeout=HANDSHAKE_S if tls else None
        )
    except OSError:
        client.close()
        return
    try:
        with suppress(TimeoutError):
            while not connection.lost:
                async with asyncio.timeout(STALLED_S):
                    await connection.progress.wait()
                connection.progress.clear()
    finally:
        transport.abort()
        # Its place stays taken while its request waits, so that no queue can grow.
        await asyncio.gather(*connection.tasks)
