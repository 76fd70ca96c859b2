"""`ballpass run`: the daemon."""

import gc
import logging
import os
import signal
from pathlib import Path


def run(config: Path, /) -> None:
    """Run the daemon. SIGTERM ends it cleanly; SIGHUP reloads its points and models.

    Parameters
    ----------
    config
        The TOML configuration.
    """
    # A signal that comes while the libraries load is obeyed as soon as the service exists.
    early: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: early.append(number))

    from ballpass.cli.daemon import open_daemon
    from ballpass.config.config import load_config

    # The journal adds its own time.
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s")
    logging.getLogger("ballpass").setLevel(logging.INFO)
    with open_daemon(load_config(config)) as service:

        def obey(number: int, _: object = None) -> None:
            if number == signal.SIGHUP:
                service.reload()
            else:
                service.stop()

        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, obey)
        for received in early:
            obey(received)
        # All that is loaded by now stays, so the collector need never pause to look at it.
        gc.freeze()
        service.run()
