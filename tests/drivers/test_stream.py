import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ballpass_drivers import stream as module
from ballpass_drivers.stream import Stream

TENTH = np.zeros((1, 100))


def stream_of(**options):
    return Stream(1000, ["g"], [50], **options)


@pytest.mark.parametrize("step_s", [3600, -86_400])
def test_a_step_of_the_wall_clock_moves_the_times_and_loses_nothing(monkeypatch, step_s):
    stream = stream_of(lost_after_s=0.25)
    for now_s, offset_s in ((5.1, 1e9), (5.2, 1e9 + step_s)):
        monkeypatch.setattr(module, "epoch_offset_s", lambda offset_s=offset_s: offset_s)
        stream.push(TENTH, now_s)
    before, after = stream.blocks
    assert (before.time, after.time) == pytest.approx((1e9 + 5, 1e9 + 5.1 + step_s), abs=1e-4)
    assert (after.index, after.gap) == (100, False)


def test_a_loss_of_unknown_size_is_taken_from_the_clock():
    stream = stream_of()
    stream.push(TENTH, 1.0)
    stream.lose()
    stream.push(TENTH, 3.1)
    stream.lose()
    stream.push(TENTH, 3.1)
    assert [(block.index, block.lost, block.gap) for block in stream.blocks] == [
        (0, 0, False),
        (2100, 2000, True),
        (2201, 1, True),
    ]


@pytest.mark.parametrize(("options", "lost"), [({}, 0), ({"lost_after_s": 0.25}, 400)])
def test_lateness_is_loss_only_where_the_device_cannot_tell(options, lost):
    stream = stream_of(**options)
    stream.push(TENTH, 1.0)
    stream.push(TENTH, 1.5)
    assert stream.blocks[1].lost == lost


@given(st.lists(st.tuples(st.integers(0, 350), st.integers(0, 50))), st.integers(0, 300))
def test_every_sample_after_settling_is_given_or_counted(portions, settle):
    stream, taken, sent = stream_of(settle_s=settle / 1000), 0, []
    for count, lost in portions:
        stream.lose(lost)
        numbers = range(taken + lost, taken := taken + lost + count)
        stream.push(np.array([numbers]), taken / 1000)
        sent += [number - settle for number in numbers if number >= settle]
    given_numbers, position = [], 0
    for block in stream.blocks:
        assert (block.index, block.samples[0, 0]) == (position + block.lost, block.index + settle)
        assert 0 < block.samples.shape[1] <= 100
        position = block.index + block.samples.shape[1]
        given_numbers += range(block.index, position)
    assert given_numbers == sent
