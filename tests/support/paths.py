"""Environments for child processes."""

import os


def python_path(*folders):
    """A PYTHONPATH with these folders first, and then those that this process was given."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))
