"""Runs uvicorn, and bounds how many connections there are and how slow they may be.

uvicorn's `limit_concurrency` answers 503 but accepts every connection, and its only timeout is
for the time between requests. So the listening socket counts the connections, those still in
their TLS handshake too, and an ASGI wrapper tells it which ones make progress.
"""

import asyncio
import socket
import ssl
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_CONNECTIONS = 48
MAX_FROM_ONE_ADDRESS = 24
STALLED_S = 30.0
# Connections that the kernel holds until they are accepted. uvicorn would allow 2,048.
BACKLOG = 128
# An upload makes progress each time this much arrives, so a trickle of bytes does not count.
PROGRESS_BYTES = 32_768
# By default the kernel buffers megabytes, which we would compute for a client that never reads.
SEND_BUFFER_BYTES = 2**17


class _Connection:
    """An accepted socket, which is dropped after `STALLED_S` without progress."""

    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.requests = 0
        self.timer = asyncio.get_running_loop().call_later(STALLED_S, self.drop)

    def note_progress(self) -> None:
        self.timer.cancel()
        self.timer = asyncio.get_running_loop().call_later(STALLED_S, self.drop)

    def drop(self) -> None:
        """uvicorn sees the end of the stream, and closes the socket itself."""
        with suppress(OSError):
            self.client.shutdown(socket.SHUT_RDWR)


class _BoundedListener(socket.socket):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=listener.dup().detach())
        self.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        self.connections: dict[tuple[str, int], _Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        for peer, connection in list(self.connections.items()):
            # A closed connection counts until its request ends, which bounds the queue of work.
            if connection.client.fileno() < 0 and not connection.requests:
                self.connections.pop(peer).timer.cancel()
        client, address = super().accept()
        peer, hosts = address[:2], [host for host, _ in self.connections]
        full = len(hosts) >= MAX_CONNECTIONS or hosts.count(peer[0]) >= MAX_FROM_ONE_ADDRESS
        if full or peer in self.connections:
            client.close()
            raise ConnectionAbortedError  # asyncio ignores it, and goes on listening.
        self.connections[peer] = _Connection(client)
        return client, address


async def _watch_progress(
    app: ASGIApp, listener: _BoundedListener, scope: Scope, receive: Receive, send: Send
) -> None:
    connection = listener.connections.get(scope["client"])
    if connection is None:  # The client has already gone, so uvicorn does not know its address.
        await Response(status_code=400)(scope, receive, send)
        return
    received = 0

    async def watched_receive() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received >= PROGRESS_BYTES:
            received = 0
            connection.note_progress()
        return message

    async def watched_send(message: Message) -> None:
        await send(message)
        connection.note_progress()

    connection.requests += 1
    try:
        with suppress(ClientDisconnect):
            await app(scope, watched_receive, watched_send)
    finally:
        connection.requests -= 1


async def serve(
    app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None, stopped: socket.socket
) -> None:
    """Serve until `stopped` is readable."""
    bounded = _BoundedListener(listener)
    config = uvicorn.Config(
        partial(_watch_progress, app, bounded),
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        proxy_headers=False,
        backlog=BACKLOG,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        log_config=None,
        log_level="error",  # Its warnings are about bad requests, which could fill the journal.
    )
    config.load()
    server = uvicorn.Server(config)
    # These are the steps of `Server.serve`, less its loop that wakes ten times a second.
    server.lifespan = config.lifespan_class(config)
    await server.startup([bounded])
    stopped.setblocking(False)
    await asyncio.get_running_loop().sock_recv(stopped, 1)
    for connection in bounded.connections.values():
        connection.drop()
    await server.shutdown([bounded])
