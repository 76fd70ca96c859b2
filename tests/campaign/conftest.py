"""The fault campaign. `make test` runs its short form, `make campaign` the full one."""

import os

import pytest


@pytest.fixture
def full():
    return os.environ.get("BALLPASS_CAMPAIGN") == "full"


@pytest.fixture
def figure(full, capsys):
    """Prints a result of the full form."""

    def show(name, value):
        if full:
            with capsys.disabled():
                print(f"\n  {name}: {value}", end=" ", flush=True)

    return show
