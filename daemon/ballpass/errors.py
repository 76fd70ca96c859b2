"""Errors that end a command with one line and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or configuration: exit 2. The message names the file, the key and the cause."""


class RunError(RuntimeError):
    """A failure while running: exit 1."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}: in the ballpass checkout, run pip install '.[{extra}]'"
        ) from error
