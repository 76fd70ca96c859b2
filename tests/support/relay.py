"""A loopback TCP relay whose connections can silently stop passing data."""

import select
import socket
import threading
import time
from contextlib import suppress


class Relay:
    host = "127.0.0.1"

    def __init__(self, broker):
        self.connected_at = []
        """The monotonic time of each connection that reached the broker."""
        self.refusing = False
        self._target = broker.host, broker.port
        self._listener = socket.create_server((self.host, 0))
        self.port = self._listener.getsockname()[1]
        self._peers, self._frozen = {}, []
        self._lock = threading.Lock()
        self._open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def freeze(self):
        """Leave the present connections open, and pass nothing more on them. New ones work."""
        with self._lock:
            self._frozen += self._peers
            self._peers = {}

    def _run(self):
        while self._open:
            readable, _, _ = select.select([self._listener, *self._peers.copy()], [], [], 0.05)
            with self._lock:
                for stream in readable:
                    if stream is self._listener:
                        self._accept()
                    elif stream in self._peers:
                        self._pass_on(stream)

    def _accept(self):
        near, _ = self._listener.accept()
        with suppress(ConnectionError):
            if not self.refusing:
                far = socket.create_connection(self._target)
                for stream in (near, far):
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._peers |= {near: far, far: near}
                self.connected_at.append(time.monotonic())
                return
        near.close()

    def _pass_on(self, stream):
        with suppress(ConnectionError):
            if data := stream.recv(2**16):
                self._peers[stream].sendall(data)
                return
        other = self._peers.pop(stream)
        self._peers.pop(other).close()
        other.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
        for stream in (self._listener, *self._peers, *self._frozen):
            stream.close()
