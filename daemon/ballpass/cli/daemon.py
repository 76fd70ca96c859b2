"""Puts the daemon together: the service, and the console if it is configured."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from ballpass.config.config import Config
from ballpass.service.service import Service


@contextmanager
def open_daemon(config: Config) -> Iterator[Service]:
    with closing(Service(config)) as service, ExitStack() as opened:
        if config.settings.console:
            from ballpass.console.listener import Console

            with config.named_in_errors():
                console = Console(config.settings.console, service.roster)
            opened.enter_context(closing(console)).start()
        yield service
