"""Runs the daemon on a thread of the test's own process."""

import threading
from contextlib import closing, contextmanager

from ballpass.config.config import load_config
from ballpass.service.service import Service


@contextmanager
def running(path):
    with closing(Service(load_config(path))) as service:
        thread = threading.Thread(target=service.run)
        thread.start()
        try:
            yield service.roster
        finally:
            service.stop()
            thread.join()
