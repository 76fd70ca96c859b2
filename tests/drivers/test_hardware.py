"""Runs on real devices, when BALLPASS_HARDWARE names a configuration that has them as sources."""

import os
from itertools import pairwise
from pathlib import Path

import pytest

from ballpass.config.config import load_config
from ballpass_drivers.inspection import inspect_source, read_blocks
from ballpass_drivers.registry import load_driver

CONFIG = os.environ.get("BALLPASS_HARDWARE")
SOURCES = load_config(Path(CONFIG), needs_points=False).sources if CONFIG else {}
SECONDS = 20
pytestmark = pytest.mark.skipif(not CONFIG, reason="BALLPASS_HARDWARE names no configuration")


@pytest.fixture(params=list(SOURCES) or [None])
def source(request):
    configured = SOURCES[request.param]
    return load_driver(configured.driver).source(configured.settings)


def test_it_streams_without_loss_at_the_rate_that_it_states(source):
    spans = []
    with source:
        for block in read_blocks(source):
            assert not block.gap
            spans.append((block.index, block.samples.shape[1], block.time))
            if block.index > SECONDS * block.rate_hz:
                break
    assert all(a[0] + a[1] == b[0] for a, b in pairwise(spans))
    assert block.index / (block.time - spans[0][2]) == pytest.approx(block.rate_hz, rel=0.02)


def test_it_opens_again_and_its_sensors_are_sound(source):
    for _ in range(2):
        report = inspect_source(source)
        assert report.faults == ()
        assert not any(channel.faults for channel in report.channels if channel.unit == "g")
