import pytest

from ballpass_drivers.audio.digiducer import parse_name


@pytest.mark.parametrize(
    ("name", "serial", "unit", "full_scale"),
    [
        ("333D01 10544543667971972140623", "054454", "g", (23.32, 11.89)),
        ("485B39 200159807943590799265210723", "001598", "V", (10.56, 10.495)),
        ("Mic (485B39 200288708050190807212250): USB Audio", "002887", "V", (10.42, 10.39)),
        ("485B39 300159807943590799265210723", "001598", "V", (0.528, 0.5248)),
    ],
)
def test_calibration_in_a_name(name, serial, unit, full_scale):
    calibration = parse_name(name)
    assert (calibration.serial, calibration.unit) == (serial, unit)
    assert calibration.full_scale == pytest.approx(full_scale, rel=1e-3)


@pytest.mark.parametrize(
    "name", ["USB Audio", "333D01 1054454366797", "333D01 10544540000071972140623"]
)
def test_no_calibration_is_made_up(name):
    assert parse_name(name) is None
