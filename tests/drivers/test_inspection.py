import numpy as np
import pytest

from ballpass_drivers import inspection
from ballpass_drivers.errors import DeviceError
from ballpass_drivers.inspection import assess, inspect_source, timed_rate_hz
from ballpass_drivers.source import Block
from support.devices import make_source

RATE_HZ = 4000
TIME_S = np.arange(2 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME_S))


def report(samples, unit="g", timed_hz=None, pulses=(), **fields):
    block = Block(np.float32([samples]), (unit,), RATE_HZ, 0, 0.0, **fields)
    source = make_source("mcc172", channels=[{"input": 0, "kind": "voltage"}])
    return assess([block], source, timed_hz, pulses)


def test_a_sound_channel_shows_its_level_about_the_mean():
    (channel,) = report(1 + NOISE + 0.1 * np.sin(2 * np.pi * 49 * TIME_S)).channels
    assert (channel.mean, channel.rms) == pytest.approx((1, 0.1225), rel=0.03)
    assert channel.faults + channel.doubts == ()


@pytest.mark.parametrize(
    ("samples", "options", "kind", "text"),
    [
        (0 * NOISE + 0.1, {}, "faults", "every sample is the same: check the cable, and that iepe"),
        (NOISE, {"overloaded": {0}}, "faults", "overloaded: the range is fixed"),
        (NOISE, {"faulty": {0}}, "faults", "open or shorted"),
        (np.r_[np.nan, NOISE], {}, "faults", "not numbers"),
        (NOISE / 1000, {}, "doubts", "almost no signal"),
        (NOISE + np.sin(2 * np.pi * 50.1 * TIME_S), {}, "doubts", "at 50 Hz"),
        (NOISE + np.sin(2 * np.pi * 60 * TIME_S), {}, "doubts", "at 60 Hz"),
        (NOISE + 5 * np.exp(-TIME_S), {}, "doubts", "wanders: raise settle_s"),
        (NOISE, {"unit": "V"}, "doubts", "not in g"),
        (0 * NOISE, {"unit": "V", "pulses": [0], "overloaded": {0}}, "doubts", "no pulses"),
    ],
)
def test_each_symptom_is_named_once_with_the_drivers_hint(samples, options, kind, text):
    (channel,) = report(samples, **options).channels
    assert len(channel.faults + channel.doubts) == 1
    assert text in getattr(channel, kind)[0]


def test_losses_and_a_wrong_rate_are_faults_of_the_source():
    assert report(NOISE, timed_hz=4100).faults == ()
    lost, rate = report(NOISE, timed_hz=8000, lost=7).faults
    assert lost.startswith("7 samples were lost: lower rate_hz")
    assert rate.startswith("samples come at about 8000 Hz, not 4000")


def test_the_rate_is_timed_only_on_even_arrivals():
    counts = 100 * np.arange(80)
    even_s = 5000 + counts / 8000
    assert timed_rate_hz(counts, even_s) == pytest.approx(8000)
    assert timed_rate_hz(counts, np.maximum(even_s, 5000.4)) is None


def test_a_silent_device_ends_the_inspection(bench, monkeypatch):
    monkeypatch.setattr(inspection, "FIRST_BLOCK_S", 0.1)
    bench["mcc172"].plug().set("hung")
    with pytest.raises(DeviceError, match="no samples came"):
        inspect_source(bench["mcc172"].source())
