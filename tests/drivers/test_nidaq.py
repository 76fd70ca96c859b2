import msgspec
import numpy as np
import pytest

from ballpass_drivers.errors import DeviceError, SetupError
from support.devices import blocks_for, blocks_until, joined, make_source, sine


@pytest.fixture
def daq(bench):
    return bench["nidaq"].plug()


def sensor(name, **keys):
    return {"input": name, "sensitivity_mv_per_g": 100, **keys}


def test_each_channel_gets_what_its_device_offers(daq):
    daq.play(sine(25_600, 10))
    channels = [
        sensor("Mod1/ai1"),
        sensor("Mod2/ai0", sensitivity_mv_per_g=10),
        sensor("Mod3/ai0", excitation_ma=0),
        {"input": "Mod1/ai3", "kind": "voltage"},
        {"input": "Mod2/ai1", "kind": "voltage", "excitation_ma": 4, "range_v": 1},
    ]
    with daq.source(channels=channels) as source:
        blocks = blocks_for(source)
    assert blocks[0].units == ("g", "g", "g", "V", "V")
    np.testing.assert_allclose(joined(blocks).max(axis=1), [5, 100, 10, 0.25, 0.5], rtol=1e-6)
    assert daq.calls == [
        "accel Mod1/ai1 50 g 2 mA",
        "coupling Mod1/ai1 AC",
        "accel Mod2/ai0 1000 g 4 mA",
        "coupling Mod2/ai0 AC",
        "detect Mod2/ai0 open",
        "detect Mod2/ai0 short",
        "accel Mod3/ai0 100 g 0 mA",
        "voltage Mod1/ai3 5 V",
        "coupling Mod1/ai3 DC",
        "voltage Mod2/ai1 1 V",
        "excite Mod2/ai1 4 mA",
        "coupling Mod2/ai1 AC",
        "detect Mod2/ai1 open",
        "detect Mod2/ai1 short",
        "buffer 131072",
        "clear",
    ]


@pytest.mark.parametrize(
    ("asked_hz", "nearest", "real_hz"),
    [(4000, False, 51_200 / 12), (4000, True, 51_200 / 13), (32_768, False, 51_200)],
)
def test_the_real_rate_is_read_back(daq, asked_hz, nearest, real_hz):
    daq.set("nearest", nearest)
    with daq.source(rate_hz=asked_hz) as source:
        assert (source.requested_rate_hz, blocks_for(source, 0)[0].rate_hz) == (asked_hz, real_hz)


@pytest.mark.parametrize(
    ("fault", "field"), [("overloaded", "overloaded"), ("open", "faulty"), ("short", "faulty")]
)
def test_the_devices_flags_name_the_channel_and_clear(daq, fault, field):
    with daq.source(channels=[sensor("Mod2/ai0:2")]) as source:
        daq.set(fault)
        flagged = blocks_until(source, lambda block: block.overloaded or block.faulty)[-1]
        assert getattr(flagged, field) == flagged.overloaded | flagged.faulty == {2}
        daq.set(fault, False)
        blocks_until(source, lambda block: not (block.overloaded or block.faulty))


@pytest.mark.parametrize(
    ("keys", "error", "text"),
    [
        ({"channels": [sensor("Mod1/ai0", excitation_ma=4)]}, SetupError, "supplies 2 mA"),
        ({"channels": [sensor("Mod3/ai0")]}, SetupError, "supplies no IEPE current"),
        ({"channels": [sensor("Mod1/ai0", range_v=10)]}, SetupError, "-200077"),
        ({"channels": [sensor("Mod1/ai7")]}, SetupError, "-200170"),
        ({"channels": [sensor("Mod1/ai0", coupling="DC")]}, SetupError, '-201172.*"AC"'),
        ({"channels": [sensor("Mod2/ai0", excitation_ma=0)]}, SetupError, '-201498.*"DC"'),
        ({"rate_hz": 100_000}, SetupError, "refuses. Its message has two lines"),
        ({"channels": [sensor("Dev9/ai0")]}, DeviceError, "ballpass devices lists"),
    ],
)
def test_a_refusal_says_whether_to_try_again_and_frees_the_task(daq, keys, error, text):
    with pytest.raises(error, match=text), daq.source(**keys):
        pass
    assert daq.calls[-1] == "clear"


def test_a_supply_that_the_device_lists_but_refuses_is_not_tried_again(daq):
    daq.set("no_supply")
    with pytest.raises(SetupError, match=r"-200161.*excitation_ma = 0"), daq.source():
        pass


def test_a_reserved_device_is_tried_again(daq):
    daq.set("reserved")
    with pytest.raises(DeviceError, match="another program"), daq.source():
        pass


@pytest.mark.parametrize(
    ("channels", "text"),
    [
        ([{"input": "Mod1/ai0"}], "sensitivity_mv_per_g is missing"),
        ([sensor("Mod1/ai0", kind="voltage")], "takes no sensitivity"),
        ([sensor("ai0")], "must look like"),
        ([sensor("Mod1/ai3:0")], "must look like"),
        ([sensor("Mod1/ai0:3"), sensor("mod1/AI2")], "twice"),
        ([sensor("Mod1/ai0:999")], "at most 256"),
    ],
)
def test_bad_channels_are_refused_without_the_device(channels, text):
    with pytest.raises(msgspec.ValidationError, match=text):
        make_source("nidaq", channels=channels)
