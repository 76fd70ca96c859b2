"""Checks a configuration's keys and values. Unlike `ballpass check`, it opens no device, which
the running daemon may hold, and no broker."""

import sys
from pathlib import Path

from ballpass.config.config import load_config
from ballpass.errors import InputError

try:
    load_config(Path(sys.argv[1]))
except InputError as error:
    sys.exit(str(error))
