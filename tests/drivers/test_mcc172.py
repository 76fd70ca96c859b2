import gc
import os

import msgspec
import numpy as np
import pytest

from ballpass_drivers.errors import DeviceError
from support.daemon import usage
from support.devices import blocks_for, blocks_until, joined, make_source


@pytest.fixture
def stack(bench):
    return bench["mcc172"].plug()


def sensors(*places):
    return [{"board": board, "input": n, "sensitivity_mv_per_g": 100} for board, n in places]


def test_stacked_boards_share_one_clock_and_keep_the_order_of_channels(stack):
    channels = [*sensors((2, 0), (0, 1), (0, 0)), {"board": 1, "input": 1, "kind": "voltage"}]
    with stack.source(channels=channels) as source:
        blocks = blocks_for(source)
        setup = stack.calls
    assert blocks[0].units == ("g", "g", "g", "V")
    np.testing.assert_allclose(joined(blocks).max(axis=1), [1 / 5, 1 / 2, 1, 0.1 / 4], rtol=1e-6)
    assert setup == [
        *("iepe 2 0 on", "iepe 0 1 on", "iepe 0 0 on", "iepe 1 1 off"),
        *("clock 1 slave", "clock 2 slave", "clock 0 master"),
    ]
    assert {"clock 0 local", "iepe 2 0 off"} <= set(stack.calls[len(setup) :])


def test_retrying_a_silent_board_leaks_nothing_and_disturbs_no_other(stack):
    errors = []
    with stack.source(channels=sensors((1, 0))) as other:
        stack.set("silent")
        gc.collect()
        descriptors = usage(os.getpid()).files
        for _ in range(50):
            with pytest.raises(DeviceError, match="not responding") as caught, stack.source():
                pass
            errors.append(caught)
        assert usage(os.getpid()).files == descriptors
        stack.set("silent", False)
        with stack.source() as source:
            # Nothing that a failed try left behind may close the board when it is deleted.
            errors.clear()
            gc.collect()
            assert not any(block.gap for block in blocks_for(source) + blocks_for(other))


@pytest.mark.parametrize(
    ("asked_hz", "real_hz"), [(4000, 51_200 / 13), (32_768, 25_600), (201, 51_200 / 255)]
)
def test_the_real_rate_keeps_its_fraction(stack, asked_hz, real_hz):
    with stack.source(rate_hz=asked_hz) as source:
        assert (source.requested_rate_hz, blocks_for(source, 0)[0].rate_hz) == (asked_hz, real_hz)


def test_a_hardware_overrun_on_one_board_restarts_them_all(stack):
    stack.set("hardware")
    with stack.source(channels=sensors((0, 0), (1, 0))) as source:
        blocks_for(source, 0)
        stack.set("overrun")
        after = blocks_until(source, lambda block: block.gap)[-1]
    assert after.lost > 0
    np.testing.assert_allclose(after.samples[0], 3 * after.samples[1], atol=1e-6)


@pytest.mark.parametrize(
    ("places", "text"), [([(1, 1)], "is in use"), ([(2, 0), (3, 0)], "only one source")]
)
def test_a_second_source_takes_neither_a_board_nor_the_clock(stack, places, text):
    with stack.source(channels=sensors((0, 0), (1, 0))) as source:
        with pytest.raises(DeviceError, match=text), stack.source(channels=sensors(*places)):
            pass
        gc.collect()
        assert not any(block.gap for block in blocks_for(source))
    assert sum("master" in call for call in stack.calls) == 1


def test_another_programs_clock_master_is_never_joined_by_a_second(stack):
    stack.set("foreign_master")
    with (
        pytest.raises(DeviceError, match="board 3 is already the clock master"),
        stack.source(channels=sensors((0, 0), (1, 0))),
    ):
        pass
    assert not any("master" in call for call in stack.calls)


def test_a_stack_looks_at_a_scanning_board_without_stopping_it(stack):
    with stack.source() as alone:
        with stack.source(channels=sensors((1, 0), (2, 0))) as stacked:
            blocks_for(stacked, 0)
        gc.collect()
        assert not any(block.gap for block in blocks_for(alone))


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"channels": [{"input": 0}]}, "sensitivity_mv_per_g is missing"),
        ({"channels": sensors((0, 0), (0, 0))}, "twice"),
        ({"channels": sensors(*((b, 0) for b in range(7))), "rate_hz": 40_000}, "lower rate_hz"),
    ],
)
def test_bad_settings_are_refused_without_the_board(keys, text):
    with pytest.raises(msgspec.ValidationError, match=text):
        make_source("mcc172", **keys)
