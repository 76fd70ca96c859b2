"""`ballpass reset`: after a bearing change."""

import time
from pathlib import Path

from ballpass.errors import RunError

ANSWER_WITHIN_S = 30.0


def reset(config: Path, point: str, /) -> None:
    """Clear a point's flags, evidence and baseline, and record an event.

    A running daemon does it at once; otherwise the next one does, before it publishes anything.

    Parameters
    ----------
    config
        The daemon's TOML configuration.
    point
        The name of the point whose bearing was changed.
    """
    from ballpass.config.config import load_config
    from ballpass.service import resets

    loaded = load_config(config)
    loaded.point(point)
    folder = loaded.store_dir
    request = resets.request_path(folder, point)
    try:
        request.touch()
    except FileNotFoundError as error:
        cause = f"no daemon has kept state in {folder}; if it runs as another user, set state_dir"
        raise loaded.error("state_dir", cause) from error
    except OSError as error:
        raise RunError(f"{folder}: {error.strerror}; run this as the daemon's user") from error
    deadline = time.monotonic() + ANSWER_WITHIN_S
    while request.exists() and resets.is_served(folder):
        if time.monotonic() > deadline:
            doubt = "does it watch that point, and has its disk room?"
            raise RunError(f"the daemon has not reset {point} yet; {doubt}")
        time.sleep(0.05)
    if request.exists():
        print(f"{point}: the daemon is not running; it will reset the point when it starts.")
    else:
        print(f"{point}: flags, evidence and baseline cleared.")
