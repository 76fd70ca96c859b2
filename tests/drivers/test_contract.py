"""What every driver promises, tried on each."""

import os
import time
from itertools import pairwise

import numpy as np
import pytest

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.inspection import inspect_source
from ballpass_drivers.registry import BUILT_IN
from support.devices import LIVE, OVERRUN_S, blocks_for, blocks_until, joined, sine

every_driver = pytest.mark.parametrize("driver", BUILT_IN)
live_drivers = pytest.mark.parametrize("driver", LIVE)


def assert_accounted(blocks):
    for before, block in pairwise(blocks):
        assert block.index == before.index + before.samples.shape[1] + block.lost
        assert block.time > before.time
        assert block.gap or not block.lost


@every_driver
def test_blocks_hold_the_signal_in_g_with_its_rate_and_time(bench, driver):
    device = bench[driver].plug()
    with device.source() as source:
        began = time.time()
        blocks = blocks_for(source, 0.2)
        assert source.channel_count in (2, None)
        assert source.replayed == (driver == "replay")
    assert blocks[0].index == 0
    assert began - 5 < blocks[0].time < time.time()
    assert_accounted(blocks)
    assert not any(block.overloaded or block.faulty for block in blocks)
    for block in blocks:
        assert (block.units, block.rate_hz) == (("g", "g"), device.rate_hz)
        assert block.samples.dtype == np.float32
        assert 0 < block.samples.shape[1] <= (0.25 if source.replayed else 0.1) * block.rate_hz
    # A sine obeys x[n-1] + x[n+1] = 2 cos(w) x[n] only where no sample is missing or repeated.
    first, second = joined(blocks)
    broken = np.abs(first[:-2] + first[2:] - 2 * np.cos(2 * np.pi / 128) * first[1:-1]) > 0.002
    assert broken.sum() <= 2 * sum(block.gap for block in blocks)
    assert first.max() == pytest.approx(1, rel=0.002)
    np.testing.assert_allclose(second, first / 2, atol=0.001)


@every_driver
def test_a_source_closes_twice_opens_again_and_leaks_nothing(bench, driver):
    source = bench[driver].plug().source()
    source.close()
    open_files = []
    for _ in range(2):
        with source:
            assert blocks_for(source, 0)[0].index == 0
        source.close()
        open_files.append(len(os.listdir("/proc/self/fd")))  # noqa: PTH208
    assert open_files[1] <= open_files[0]


@every_driver
def test_an_inspection_finds_the_level_and_no_fault(bench, driver):
    device = bench[driver].plug()
    report = inspect_source(device.source(), seconds=0.1)
    assert report.rate_hz == device.rate_hz
    assert [each.rms for each in report.channels] == pytest.approx([0.707, 0.354], rel=0.03)
    assert not any(each.faults or each.doubts for each in report.channels)


@live_drivers
def test_an_absent_or_unplugged_device_is_worth_another_try(bench, driver):
    device = bench[driver]
    source = device.source()
    with pytest.raises(DeviceError) as absent, source:
        pass
    device.plug()
    with source:
        blocks_for(source, 0)
        device.unplug()
        with pytest.raises(DeviceError) as unplugged:
            blocks_until(source, lambda _: False)
    assert "\n" not in f"{absent.value}{unplugged.value}"
    device.plug()
    with source:
        assert blocks_for(source, 0)[0].index == 0


@live_drivers
def test_a_hung_device_gives_nothing_and_still_closes(bench, driver):
    device = bench[driver].plug()
    with device.source() as source:
        blocks_for(source, 0)
        device.set("hung")
        assert any(source.read(0.2) is None for _ in range(200))


@live_drivers
def test_an_overrun_is_a_counted_gap_and_sampling_goes_on(bench, driver):
    device = bench[driver].plug()
    with device.source() as source:
        blocks = blocks_for(source, 0.1)
        device.set("overrun")
        blocks += blocks_until(source, lambda block: block.lost > OVERRUN_S / 2 * block.rate_hz)
        blocks += blocks_until(source, lambda block: not block.gap)
        elapsed_s = time.time() - blocks[0].time
    assert_accounted(blocks)
    assert blocks[-1].index / device.rate_hz < elapsed_s + 1


@live_drivers
def test_only_the_channel_at_full_scale_is_overloaded(bench, driver):
    device = bench[driver]
    device.play(sine(device.rate_hz, 1.1 * device.full_scale_g))
    with device.plug().source() as source:
        blocks = blocks_for(source)
    assert set().union(*(block.overloaded for block in blocks)) == {0}


@pytest.mark.parametrize("driver", ["nidaq", "mcc172", "audio"])
def test_the_settling_sensor_is_not_passed_on(bench, driver):
    device = bench[driver]
    device.play(np.repeat([20, 1], [device.rate_hz // 8, 10 * device.rate_hz]))
    with device.plug().source(settle_s=0.125) as source:
        (block,) = blocks_for(source, 0)
    assert (block.index, block.gap) == (0, False)
    np.testing.assert_allclose(block.samples[0], 1, rtol=0.001)
