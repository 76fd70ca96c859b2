"""The default state folder is named after the node. This keeps a new name from ending alarms."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ballpass.config.config import Config
from ballpass.problems import Problems
from ballpass.store.disk import lock_folder
from ballpass.store.latches import read_latches

# It holds the path of the configuration that last used the folder.
FILE_NAME = "used-by"


def follow_node(config: Config) -> Problems:
    """Move the state that this configuration kept under another name, before the store opens.

    Returns a problem for each alarm in another folder that may have been this node's.
    """
    own, path, problems = config.store_dir, config.path.resolve(), Problems()
    if config.given_state_dir:
        return problems
    for folder, user in sorted(_other_folders(config), key=lambda found: found[1] != path):
        # A configuration may have been moved too, or copied before its first run.
        if user != path and os.access(user, os.F_OK) and own.exists():
            continue
        with suppress(OSError, ValueError):
            os.close(lock_folder(folder))  # It raises while another daemon is using the folder.
            if user == path and not own.exists():
                own.parent.mkdir(exist_ok=True)
                folder.rename(own)
                continue
            for latch in read_latches(folder):
                problems.report(
                    f"{folder} {latch.point}",
                    f"point {latch.point} has a latched {latch.severity} in {folder}: if that is "
                    f"this node's former state, stop the daemon and put it in place of {own}",
                )
    with suppress(OSError):  # The store reports a folder that cannot be written.
        own.mkdir(parents=True, exist_ok=True)
        (own / FILE_NAME).write_bytes(bytes(path))
    return problems


def _other_folders(config: Config) -> Iterator[tuple[Path, Path]]:
    """Those of other nodes, each with its configuration. A replay sees only those of replays."""
    below = config.store_dir.relative_to(config.state_dir)
    for file in sorted(config.state_dir.parent.glob(str("*" / below / FILE_NAME))):
        if file.parent != config.store_dir and os.access(file, os.R_OK):
            yield file.parent, Path(os.fsdecode(file.read_bytes()))
