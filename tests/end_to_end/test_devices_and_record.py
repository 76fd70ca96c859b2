import os
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

from ballpass.cli.commands.devices import devices
from ballpass.cli.commands.record import record
from ballpass.config.config import load_config
from ballpass.datasets.manifest import read_manifest
from ballpass.errors import InputError
from ballpass_drivers.errors import DeviceError, SetupError
from ballpass_drivers.recordings import open_recording
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_drivers.registry import load_driver
from ballpass_drivers.serial import port
from ballpass_models.errors import ModelError
from support.daemon import BEARING, ORDERS, RPM, ballpass, simulated, toml
from support.devices import DIGIDUCER, blocks_for, install_drivers
from support.paths import python_path


def test_each_listed_device_is_a_source_that_opens(bench, tmp_path, monkeypatch, capsys):
    for driver in ("nidaq", "mcc172", "serial", "audio"):
        bench[driver].plug()
    bench["audio"].name("default", DIGIDUCER)
    link = bench["serial"].folder / "port"
    found = SimpleNamespace(device=os.path.realpath(link), product='Odd "name"\nnode = 1')
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [found])
    monkeypatch.setattr(port, "STABLE_NAMES", (link.parent,))
    monkeypatch.syspath_prepend(install_drivers(tmp_path / "site", broken="absent:DRIVER"))
    devices()
    listing = capsys.readouterr().out
    assert "# NI 9234 as Mod1: 4 inputs up to 51200 Hz, with IEPE supply" in listing
    assert "# broken: cannot look: the driver broken (absent:DRIVER) does not load" in listing
    assert tomllib.loads(listing).keys() == {"sources"}
    (tmp_path / "plant.toml").write_text(listing)
    sources = load_config(tmp_path / "plant.toml", needs_points=False).sources
    assert [each.driver for each in sources.values()] == (
        ["nidaq"] * 3 + ["mcc172"] * 4 + ["serial", "audio", "noise"]
    )
    assert sources["serial-1"].settings.port == link
    for each in sources.values():
        with load_driver(each.driver).source(each.settings) as source:
            assert source.requested_rate_hz is None or source.requested_rate_hz >= 25_600


def test_a_missing_extra_is_one_line_with_the_command(tmp_path):
    for package in ("nidaqmx", "daqhats", "sounddevice"):
        (tmp_path / f"{package}.py").write_text("raise ModuleNotFoundError")
    script = (
        "import serial.tools.list_ports as ports; ports.comports = list\n"
        "from ballpass.cli.commands.devices import devices; devices()"
    )
    environment = os.environ | {"PYTHONPATH": python_path(tmp_path)}
    listing = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    for extra in ("nidaq", "mcc172", "audio"):
        assert f"run pip install '.[{extra}]'\n" in listing
    assert "# serial: none found" in listing


@pytest.fixture
def configure(tmp_path):
    def write(source, **keys):
        point = {"source": "rig", "rpm": RPM, "bearing": ORDERS} | keys
        tables = {"node": "test", "mqtt": {}, "sources": {"rig": source}, "points": {"de": point}}
        path = tmp_path / "plant.toml"
        path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in tables.items()))
        return path

    return write


@pytest.fixture
def replay(tmp_path):
    def source(samples, **keys):
        write_wav(tmp_path / "played.wav", samples, 12_000)
        return {"driver": "replay", "files": ["played.wav"], "pace": 0} | keys

    return source


def test_a_capture_is_ready_for_training_and_replay(bench, configure, tmp_path):
    daq, signal = bench["mcc172"].plug(), simulated("BPFO", seconds=1, rate_hz=51_200 / 13)
    daq.play(signal)
    config = configure(daq.table(rate_hz=4000), channels=[1])
    done = ballpass("record", config, "de", "--label", "bpfo", "--seconds", 0.5, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (row,) = read_manifest(tmp_path / "recordings" / "manifest.csv").rows
    assert (row.defects, row.machinery.only_bearing, row.group) == ({"BPFO"}, BEARING, "test/de")
    assert row.shaft_hz == pytest.approx(RPM / 60)
    with row.open() as recording:
        assert (recording.rate_hz, tuple(recording.units)) == (51_200 / 13, ("g",))
        np.testing.assert_allclose(recording.read()[0], signal[:1969] / 2, atol=1e-5)
    played = load_config(configure({"driver": "replay", "files": [row.path]})).sources["rig"]
    with load_driver("replay").source(played.settings) as source:
        assert blocks_for(source, 0)[0].rate_hz == 51_200 / 13


def test_a_gap_starts_the_capture_again(bench, configure, tmp_path):
    daq = bench["nidaq"].plug()
    daq.play(np.linspace(1, 2, 25_600))
    daq.set("overrun_midway")
    record(configure(daq.table()), "de", seconds=0.5, out=tmp_path / "out")
    assert not (daq.folder / "overrun_midway").exists()
    (capture,) = (tmp_path / "out").glob("*.wav")
    with open_recording(capture) as recording:
        np.testing.assert_allclose(recording.read()[0], np.linspace(1, 2, 25_600)[:12_800], 1e-5)
    assert read_manifest(tmp_path / "out" / "manifest.csv").unlabelled == 1


@pytest.mark.parametrize(("sweep_hz", "labelled"), [(0, True), (3, False)])
def test_a_tachometer_gives_the_speed_if_it_is_steady(
    configure, replay, tmp_path, sweep_hz, labelled
):
    time_s = np.arange(12_000) / 12_000
    pulses = np.sin(2 * np.pi * (25 + sweep_hz * time_s) * time_s) > 0
    source = replay([pulses, simulated(seconds=1)])
    config = configure(source, rpm=(), channels=[1], tachometer={"channel": 0}, min_rpm=1200)
    for _ in range(2):
        record(config, "de", label="normal", seconds=1, out=tmp_path / "out")
    manifest = read_manifest(tmp_path / "out" / "manifest.csv")
    assert len({row.path for row in manifest.rows}) == 2 * labelled == 2 - manifest.unlabelled
    for row in manifest.rows:
        assert (row.shaft_hz, row.channels) == (pytest.approx(25, rel=0.001), (0,))


@pytest.mark.parametrize(
    ("point", "options", "error", "text"),
    [
        ({}, {"label": "outer"}, ModelError, "is no state"),
        ({}, {"seconds": 0.01}, InputError, "--seconds must be from"),
        ({}, {"seconds": float("nan")}, InputError, "--seconds must be from"),
        ({}, {"rpm": "-1"}, InputError, "--rpm must be"),
        ({"rpm": (), "speed": {"topic": "drive"}}, {}, InputError, "give --rpm"),
        ({"channels": [3]}, {}, SetupError, "sources.rig: the point uses channel 3"),
        ({}, {"seconds": 2}, SetupError, "ended after 1 s"),
    ],
)
def test_a_refused_capture_leaves_nothing(configure, replay, tmp_path, point, options, error, text):
    with pytest.raises(error, match=text):
        record(configure(replay(np.ones(12_000)), **point), "de", out=tmp_path / "out", **options)
    assert not list(tmp_path.glob("out/*"))


def test_an_open_sensor_is_not_recorded(bench, configure, tmp_path):
    daq = bench["nidaq"].plug()
    daq.set("open")
    table = daq.table(channels=[{"input": "Mod2/ai0", "sensitivity_mv_per_g": 100}])
    with pytest.raises(DeviceError, match="channel 0 is open or shorted"):
        record(configure(table), "de", label="normal", out=tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))
