"""Files that released versions stored. They are never made again: later code must open them."""

import json
import tarfile
from pathlib import Path

import pytest

RELEASE = Path(__file__).with_name("5ee63cc")


@pytest.fixture(scope="session")
def release():
    return RELEASE


@pytest.fixture(scope="session")
def expected():
    """What the release itself read from its files."""
    return json.loads((RELEASE / "expected.json").read_text())


@pytest.fixture
def unpack(tmp_path):
    def unpacked(name):
        with tarfile.open(RELEASE / f"{name}.tar.xz") as archive:
            archive.extraction_filter = lambda member, _: member
            archive.extractall(tmp_path / name)
        return tmp_path / name

    return unpacked
