import pytest

from ballpass_drivers.audio.settings import AudioChannel
from ballpass_drivers.errors import DeviceError, SetupError
from support.devices import DIGIDUCER, blocks_for, blocks_until, joined

CONDITIONER = "485B39 200159807943590799265210723: USB Audio (hw:2,0)"


@pytest.mark.parametrize(
    ("name", "keys", "unit", "full_scale"),
    [
        (DIGIDUCER, {"input": 0}, "g", 23.32),
        (DIGIDUCER, {"input": 1}, "g", 11.89),
        (CONDITIONER, {"input": 0}, "V", 10.56),
        (CONDITIONER, {"input": 0, "sensitivity_mv_per_g": 100}, "g", 105.6),
        ("Card", {"input": 0, "sensitivity_mv_per_g": 10, "full_scale_v": 2}, "g", 200),
        ("Card", {"input": 0}, "unscaled", 1),
    ],
)
def test_the_scale_comes_from_the_name_or_from_the_keys(name, keys, unit, full_scale):
    assert AudioChannel(**keys).scale(name) == (unit, pytest.approx(full_scale, rel=0.001))


@pytest.mark.parametrize(
    ("name", "keys", "text"),
    [
        ("Card", {"sensitivity_mv_per_g": 100}, "needs full_scale_v"),
        (DIGIDUCER, {"sensitivity_mv_per_g": 100}, "remove sensitivity_mv_per_g"),
        (CONDITIONER, {"full_scale_v": 5}, "remove full_scale_v"),
    ],
)
def test_a_scale_is_never_guessed_or_given_twice(name, keys, text):
    with pytest.raises(SetupError, match=text):
        AudioChannel(input=0, **keys).scale(name)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"device": "left", "channels": [{"input": 2}]}, "inputs 0 to 1 only"),
        ({"device": "card"}, "fits several inputs.*'Left card', 'Right card'"),
    ],
)
def test_what_the_device_cannot_do_is_refused(bench, keys, text):
    card = bench["audio"].plug()
    card.name("Left card", "Right card")
    with pytest.raises(SetupError, match=text), card.source(**keys):
        pass


@pytest.mark.parametrize(("asked_hz", "real_hz"), [(11_025, 11_025), (96_000, 48_000)])
def test_any_rate_that_the_card_has_is_taken_and_too_high_a_one_is_lowered(
    bench, asked_hz, real_hz
):
    with bench["audio"].plug().source(rate_hz=asked_hz) as source:
        assert blocks_for(source, 0)[0].rate_hz == real_hz


def test_a_sensor_plugged_in_later_is_found_while_another_carries_on(bench):
    card = bench["audio"].plug()
    card.name("Card")
    with card.source(device="Card") as running:
        before = blocks_for(running, 0)[-1]
        card.name("Card", DIGIDUCER)
        with card.source(channels=[{"input": 1}]) as later:
            peak_g = joined(blocks_for(later)).max()
            plugged_at = blocks_for(later, 0)[-1].time
        after = blocks_until(running, lambda block: block.time > plugged_at)[-1]
    assert peak_g == pytest.approx(11.89 / 23.32 / 2, rel=0.002)
    assert after.index > before.index


def test_a_portaudio_that_cannot_start_says_why(bench, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(bench.libraries / "pulse"), prepend=":")
    cause = "Can't connect to server.*needs a running PulseAudio or PipeWire"
    with pytest.raises(DeviceError, match=cause), bench["audio"].plug().source():
        pass
