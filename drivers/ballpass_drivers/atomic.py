"""The one way in which files are written, so that no crash or full disk leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path at which to write a file, or a folder of files, that then becomes `path`.

    If the block raises, `path` stays as it was.
    """
    path = path.resolve()
    partial, old = (path.with_name(f".{path.name}.{suffix}") for suffix in ("part", "old"))
    _remove(partial)
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            _sync(file)
        if path.exists():
            shutil.copymode(path, partial)
        if path.is_dir() and partial.is_dir():
            # A rename cannot replace a folder that holds files.
            _remove(old)
            path.rename(old)
        partial.replace(path)
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            _sync(path.parent)
        _remove(old)
    finally:
        _remove(partial)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
