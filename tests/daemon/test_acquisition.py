import math
import threading
import time

import numpy as np
import pytest

from ballpass.acquisition.acquisition import MAX_STUCK_THREADS, Acquisition, Timeouts
from ballpass_drivers.errors import DeviceError, SetupError
from ballpass_drivers.source import Block, Source
from support.broker import wait_until

QUICK = Timeouts(silence_s=0.05, first_block_s=0.05, stuck_s=60, first_retry_s=0.001)


def block(**fields):
    return Block(np.ones((1, 100), np.float32), ("g",), 4266.67, 0, 0.0, **fields)


class Device(Source):
    """Each opening takes the next list of steps: a block, an error, or an event to hang on."""

    requested_rate_hz = 4000.0

    def __init__(self, *lives):
        self.lives = list(lives)
        self.opened_at = []
        self.closings = 0

    def open(self):
        self.opened_at.append(time.monotonic())
        self.steps = self.lives.pop(0) if self.lives else DeviceError("it is absent")
        if isinstance(self.steps, Exception):
            raise self.steps

    def read(self, timeout_s):
        step = self.steps.pop(0) if self.steps else time.sleep(0.01)
        if isinstance(step, Exception):
            raise step
        if isinstance(step, threading.Event):
            step.wait()
            return block()
        return step

    def close(self):
        self.closings += 1


@pytest.fixture
def hang():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def start(hang):
    started = []

    def start(*devices, timeouts=QUICK):
        acquisition = Acquisition("rig", iter(devices).__next__, lambda: None, timeouts)
        acquisition.ring.keep([0], 10)
        acquisition.start()
        started.append(acquisition)
        return acquisition

    yield start
    for acquisition in started:
        acquisition.stop()


@pytest.mark.parametrize(
    "mishap",
    [[DeviceError("unplugged")], [], [KeyError("a bug")], [SetupError("replaced by another")]],
    ids=["unplugged", "silent", "bug", "setup"],
)
def test_a_device_that_fails_is_reopened_after_a_gap(start, hang, mishap):
    device = Device(DeviceError("absent"), [block(), *mishap], [block(), hang])
    acquisition = start(device)
    wait_until(lambda: acquisition.ring.end == 200 and acquisition.state == "running")
    assert [(s.start, s.end) for s in acquisition.ring.segments()[0]] == [(0, 100), (100, 200)]
    health = acquisition.health()
    assert (health.error, health.requested_rate_hz, health.rate_hz) == (None, 4000, 4266.67)
    assert device.closings == 2
    assert not acquisition.fatal


def test_an_absent_device_is_tried_less_and_less_often(start):
    device = Device()
    acquisition = start(device)
    wait_until(lambda: len(device.opened_at) > 8)
    assert (acquisition.state, acquisition.health().error) == ("lost", "it is absent")
    assert device.opened_at[8] - device.opened_at[7] >= 2**7 * QUICK.first_retry_s


def test_a_wrong_setting_ends_the_start(start):
    acquisition = start(Device(SetupError("no such range")))
    wait_until(lambda: acquisition.fatal)
    assert str(acquisition.fatal) == "no such range"


def test_every_loss_is_counted_once(start, hang):
    acquisition = start(Device([block(), block(gap=True, lost=427), block(gap=True), hang]))
    wait_until(lambda: acquisition.ring.end == 300)
    lost_s = [segment.lost_s for segment in acquisition.ring.segments()[0]]
    assert lost_s == [0, pytest.approx(0.1, rel=0.01), math.inf]
    for missed_by_a_point in (range(50), range(50), range(20, 70)):
        acquisition.count_overwritten(missed_by_a_point)
    assert acquisition.health().lost_samples == 427 + 70


def test_a_read_that_never_returns_is_noticed_and_another_thread_takes_over(start, hang):
    for_ever = threading.Event()
    stuck = Device([block(), hang])
    acquisition = start(stuck, Device([block(), for_ever]), timeouts=Timeouts())
    wait_until(lambda: acquisition.state == "running" and not stuck.steps)
    acquisition.supervise(time.monotonic() + 4)
    assert (acquisition.state, acquisition.health().error) == ("lost", "no samples came for 3 s")
    acquisition.supervise(time.monotonic() + 60)
    wait_until(lambda: acquisition.state == "running")
    hang.set()
    wait_until(lambda: stuck.closings)
    assert acquisition.ring.end == 200
    for_ever.set()


def test_stuck_threads_do_not_pile_up(start, hang):
    devices = [Device([hang]) for _ in range(20)]
    acquisition = start(*devices)
    for device in devices[: MAX_STUCK_THREADS + 1]:
        wait_until(lambda device=device: getattr(device, "steps", None) == [])
        acquisition.supervise(time.monotonic() + 100)
    acquisition.supervise(time.monotonic() + 100)
    assert sum(bool(device.opened_at) for device in devices) == MAX_STUCK_THREADS + 1
