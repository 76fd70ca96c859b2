"""The base of the outputs that listen for a plant's clients, each with an event loop of its own."""

import asyncio
import socket
import threading
from abc import abstractmethod
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import ClassVar

from ballpass.config.config import NodeSettings
from ballpass.config.output_settings import ServerSettings, is_loopback
from ballpass.errors import InputError, RunError
from ballpass.outputs.output import Latest, Output, Probe
from ballpass.store import Store

MAX_CLIENTS = 32
SHUTDOWN_S = 3.0


def try_port(host: str, port: int) -> str:
    try:
        family, *_ = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((host, port))
    except OSError as error:
        raise RunError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    return f"it will listen on {host}:{port}"


class Server(Output):
    _name: ClassVar[str]

    def __init__(self, settings: NodeSettings, latest: Latest, store: Store) -> None:
        super().__init__(settings, latest, store)
        table = self._table(settings)
        self._address = table.host, table.port
        self._stopping: Future[None] = Future()
        self._listening: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)

    @classmethod
    def probes(cls, settings: NodeSettings) -> dict[str, Probe]:
        return {cls._name: partial(cls._probe, settings)}

    @classmethod
    def guard_replay(cls, settings: NodeSettings, source: str) -> None:
        table = cls._table(settings)
        if not (is_loopback(table.host) or table.allow_replay):
            raise InputError(
                f"{cls._name}.host: source {source} is a replay, and others can reach "
                f"{table.host}; set allow_replay = true under [{cls._name}] to serve it there"
            )

    def start(self) -> None:
        try:
            try_port(*self._address)
        except RunError as error:
            raise InputError(f"{self._name}: {error}") from error
        self._thread.start()
        self._listening.result()

    def close(self) -> None:
        if self._thread.is_alive() and not self._stopping.done():
            self._stopping.set_result(None)
            self._thread.join(SHUTDOWN_S)

    @abstractmethod
    def _serving(self) -> AbstractAsyncContextManager[None]:
        """Listens from its entry to its exit."""

    @classmethod
    def _table(cls, settings: NodeSettings) -> ServerSettings:
        table: ServerSettings = getattr(settings, cls._name)
        return table

    @classmethod
    def _probe(cls, settings: NodeSettings) -> str:
        table = cls._table(settings)
        return try_port(table.host, table.port)

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if not self._listening.done():
                self._listening.set_exception(RunError(f"{self._name}: cannot start: {error!r}"))

    async def _serve(self) -> None:
        async with self._serving():
            self._listening.set_result(None)
            await asyncio.wrap_future(self._stopping)
