import numpy as np
import pytest

from ballpass_drivers.errors import RecordingError
from support.recording_files import RATE_HZ, load, lvm_segment, noise, uff_dataset, write_lvm

FIRST, SECOND = noise(128), noise(128, seed=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording"


@pytest.mark.parametrize(
    ("interval", "rate_hz"),
    [("0.000977", 1024), ("0.000039", 25_600), ("0.000083", 12_000), ("2.539063E-4", 3938.461)],
)
def test_a_rounded_interval_gives_the_one_usual_rate_that_fits(path, interval, rate_hz):
    write_lvm(path, lvm_segment(FIRST, interval))
    assert load(path)[0].rate_hz == rate_hz


def test_an_interval_that_fits_two_usual_rates_needs_the_rate(path):
    write_lvm(path, lvm_segment(FIRST, "0.000020"))
    with pytest.raises(RecordingError, match=r"fit 48780 to 51282 Hz: give --rate"):
        load(path)
    assert load(path, rate_hz=51_200)[0].rate_hz == 51_200


def test_lvm_segments_are_joined_only_without_a_pause(path):
    write_lvm(path, lvm_segment(FIRST), lvm_segment(SECOND, time="09:00:00.010"))
    np.testing.assert_array_equal(load(path)[1], np.hstack([FIRST, SECOND]))
    write_lvm(path, lvm_segment(FIRST), lvm_segment(SECOND, time="09:00:05.000"))
    with pytest.raises(RecordingError, match=r"several signals.*2 = 'segment 2/x"):
        load(path)
    np.testing.assert_array_equal(load(path, channels=[2, 3])[1], SECOND)


def test_an_lvm_spectrum_or_a_change_of_rate_is_refused(path):
    write_lvm(path, lvm_segment(FIRST, axis="Frequency"))
    with pytest.raises(RecordingError, match="not a waveform"):
        load(path)
    write_lvm(path, lvm_segment(FIRST), lvm_segment(SECOND, "0.001000"))
    with pytest.raises(RecordingError, match="rate change"):
        load(path)


@pytest.mark.parametrize("binary", [None, "<"])
def test_uff_with_a_time_for_each_sample_among_other_datasets(path, binary):
    other = b"    -1\n   151\nmodel\n    -1\n"
    path.write_bytes(other + uff_dataset("de", FIRST[0], binary, np.arange(128) / RATE_HZ) + other)
    recording, samples = load(path)
    assert (recording.rate_hz, recording.names) == (RATE_HZ, ("de",))
    np.testing.assert_array_equal(samples, FIRST[:1])


def test_uff_with_fewer_samples_than_declared_is_refused(path):
    path.write_bytes(uff_dataset("de", FIRST[0]).replace(b"       128", b" 999999999"))
    with pytest.raises(RecordingError, match="fewer than the 999,999,999 samples"):
        load(path)
