"""The fault campaign. `make test` runs its short form, `make campaign` the full one."""

import os

import numpy as np
import pytest


@pytest.fixture
def full():
    return os.environ.get("BALLPASS_CAMPAIGN") == "full"


@pytest.fixture
def figure(full, capsys):
    """Prints a result of the full form."""

    def show(name, value):
        if full:
            if not isinstance(value, str):
                value = ", ".join(f"{number:.6g}" for number in np.ravel(value))
            with capsys.disabled():
                print(f"\n  {name}: {value}", end=" ", flush=True)

    return show
