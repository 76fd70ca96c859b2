"""Holds the console's port. The web server loads only when the first browser comes."""

import logging
import os
import selectors
import socket
import threading

from ballpass.config.console_settings import ConsoleSettings
from ballpass.config.credentials import console_credentials
from ballpass.errors import InputError
from ballpass.service.roster import Roster

log = logging.getLogger(__name__)

CLOSE_S = 2.0


class Console:
    def __init__(self, settings: ConsoleSettings, roster: Roster) -> None:
        """Takes the port, or raises `InputError`. Nothing is answered until `start`."""
        self._settings, self._roster = settings, roster
        self._password, self._tls = console_credentials(settings)
        host, port = settings.host, settings.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._listener = socket.create_server(
                (host, port), family=family, dualstack_ipv6=host == "::"
            )
        except (OSError, TypeError, ValueError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else "it is no address of this host"
            raise InputError(f"console: cannot listen on {host} port {port}: {cause}") from error
        # Closing one end makes the other readable, which ends the thread.
        self._stopper, self._stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="console", daemon=True)

    def start(self) -> None:
        self._thread.start()
        log.info("the console is at %s", self._settings.url)

    def close(self) -> None:
        self._stopper.close()
        if self._thread.is_alive():
            self._thread.join(CLOSE_S)
        self._listener.close()
        self._stopped.close()

    def _run(self) -> None:
        with selectors.DefaultSelector() as selector:
            for waiting in (self._listener, self._stopped):
                selector.register(waiting, selectors.EVENT_READ)
            if any(key.fileobj is self._stopped for key, _ in selector.select()):
                return
        try:
            import asyncio

            from ballpass.console.app import application
            from ballpass.console.server import serve

            app = application(self._settings, self._roster, self._password)
            asyncio.run(serve(app, self._listener, self._tls, self._stopped))
        except Exception:
            log.exception("the console has failed; diagnosis goes on")
            self._listener.close()
