import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ballpass.acquisition.ring import Ring
from ballpass.acquisition.windows import Break, Sizes, Span, Windower
from ballpass_drivers.errors import SetupError
from ballpass_drivers.source import Block

RATE_HZ = 100.0
SIZES = Sizes(window_s=1.0, hop_s=1.0, shortest_s=0.3)


class Feed:
    """Writes samples whose value is their position, plus 100,000 times their channel."""

    def __init__(self, channels=(0,), seconds=3.0):
        self.wakes = 0
        self.ring = Ring(self.wake)
        self.ring.keep(channels, seconds)
        self.windower = Windower(0)

    def wake(self):
        self.wakes += 1

    def write(self, frames, rate_hz=RATE_HZ, lost_s=0.0, **flags):
        end = self.ring.end
        samples = np.float32(np.arange(end, end + frames) + 100_000 * np.arange(3)[:, None])
        self.ring.write(Block(samples, ("g",) * 3, rate_hz, end, end / rate_hz, **flags), lost_s)

    def cuts(self, sizes=SIZES):
        segments, version = self.ring.segments()
        found = list(iter(lambda: self.windower.next(segments, self.ring.oldest, sizes), None))
        self.ring.await_position(self.windower.awaited, version)
        return found


def places(cuts):
    return [(cut.start, cut.end) for cut in cuts if isinstance(cut, Span)]


@given(
    st.lists(st.tuples(st.integers(1, 150), st.booleans()), min_size=1, max_size=40),
    st.sampled_from([0.25, 1.0]),
)
def test_windows_hold_the_right_samples_span_no_gap_and_account_for_all(blocks, hop_s):
    feed, gaps, seconds = Feed(channels=(2, 0)), [], 0.0
    for frames, gap in [*blocks, (0, False)]:
        if gap:
            gaps.append(feed.ring.end)
        if frames:
            feed.write(frames, gap=gap)
        else:
            feed.ring.close_segment()
        # Like the daemon, look only when the ring says that there is work.
        for cut in feed.cuts(Sizes(1.0, hop_s, 0.3)) if feed.ring.due else ():
            if isinstance(cut, Break):
                assert cut.unused_s < 0.3
                assert not cut.lost_s
                seconds += cut.unused_s
                continue
            assert not any(cut.start < at < cut.end for at in gaps)
            expected = np.arange(cut.start, cut.end) + np.array([[200_000], [0]])
            np.testing.assert_array_equal(feed.ring.read((2, 0), cut.start, cut.end), expected)
            seconds += cut.fresh_s
    assert seconds == pytest.approx(feed.ring.end / RATE_HZ)


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (100, [(0, 100)]),
        (250, [(0, 100), (100, 200), (150, 250)]),
        (210, [(0, 100), (100, 200)]),
        (50, [(0, 50)]),
        (20, []),
    ],
)
def test_a_tail_is_used_when_it_is_long_enough(frames, expected):
    feed = Feed()
    feed.write(frames)
    feed.ring.close_segment()
    assert places(feed.cuts()) == expected


def test_the_reader_is_woken_once_a_window():
    feed = Feed()
    for _ in range(50):
        feed.write(10)
        if feed.ring.due:
            feed.cuts()
    assert feed.wakes == 1 + 5


def test_a_reader_that_falls_behind_is_told_and_catches_up():
    feed = Feed()
    for _ in range(10):
        feed.write(100)
    assert feed.ring.read((0,), 0, 100) is None
    assert feed.cuts() == [Break(0.0, 10.0, range(1000))]
    feed.write(100)
    assert places(feed.cuts()) == [(1000, 1100)]


def test_a_loss_is_reported_and_a_new_rate_sets_the_window():
    feed = Feed()
    feed.write(100)
    feed.cuts()
    feed.write(400, rate_hz=400.0, lost_s=2.5, gap=True)
    loss, span = feed.cuts()
    assert (loss.lost_s, span.start, span.end) == (2.5, 100, 500)
    assert feed.ring.read((0,), 0, 500)[0].tolist() == list(range(500))


def test_other_channels_leave_the_kept_ones_whole():
    feed = Feed(channels=(1,))
    for _ in range(7):
        feed.write(90)
    feed.ring.keep((0, 1), 3.0)
    feed.write(10)
    assert feed.ring.read((1,), 500, 640)[0].tolist() == list(range(100_500, 100_640))
    assert feed.ring.read((0,), 630, 640)[0].tolist() == list(range(630, 640))


def test_a_ring_that_nobody_read_calls_its_first_reader():
    feed = Feed(channels=())
    feed.write(10)
    feed.ring.await_position(2**63, feed.ring.segments()[1])
    feed.ring.keep((0,), 3.0)
    assert feed.ring.due


def test_device_faults_belong_to_their_samples():
    feed = Feed()
    feed.write(100)
    feed.write(10, overloaded=frozenset({0}), faulty=frozenset({2}))
    feed.write(100)
    assert feed.ring.device_faults(0, 100) == feed.ring.device_faults(110, 210) == (set(), set())
    assert feed.ring.device_faults(100, 200) == ({0}, {2})


def test_a_channel_that_the_source_lacks_is_refused():
    with pytest.raises(SetupError, match="channel 3, but it has 0 to 2"):
        Feed(channels=(3,)).write(10)
