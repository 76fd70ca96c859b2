import numpy as np
import pytest
import soundfile

from ballpass_drivers import replay
from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings.wav_writer import write_wav
from ballpass_drivers.replay import Replay, ReplaySettings
from support.recording_files import noise, rows, write_npy


class Clock:
    """Stands in for the time module; every sleep runs 3 ms over."""

    now = 0.0

    def monotonic(self):
        return self.now

    def time(self):
        return 1e9 + self.now

    def sleep(self, seconds):
        self.now += seconds + 0.003


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(replay, "time", Clock())
    return replay.time


def play(*files, most=1000, **settings):
    blocks = []
    with Replay(ReplaySettings(files=files, **settings)) as source:
        try:
            while len(blocks) < most:
                blocks.append(source.read(10))
        except EOFError:
            pass
    return blocks


def test_files_follow_one_another_with_a_gap_and_their_own_rate(tmp_path, clock):
    first, second = noise(6000), noise(4000, seed=1)
    write_wav(tmp_path / "b.wav", first, 4000)
    write_wav(tmp_path / "a.wav", second, 2000.5, ["V", "V"])
    blocks = play(tmp_path / "b.wav", tmp_path / "a.wav", pace=0)
    assert [(b.index, b.gap, b.lost, b.rate_hz, b.units[0]) for b in blocks] == [
        (0, False, 0, 4000, "g"),
        (4000, False, 0, 4000, "g"),
        (6000, True, 0, 2000.5, "V"),
        (8001, False, 0, 2000.5, "V"),
    ]
    times = [0, 1, 1.5, 1.5 + 2001 / 2000.5]
    assert [b.time - 1e9 for b in blocks] == pytest.approx(times, abs=1e-6)
    np.testing.assert_array_equal(
        np.hstack([b.samples for b in blocks]), np.hstack([first, second])
    )
    assert clock.now == 0


@pytest.mark.parametrize("pace", [1, 4])
def test_a_loop_is_paced_without_drift(tmp_path, clock, pace):
    write_wav(tmp_path / "a.wav", noise(4000), 4000)
    blocks = play(tmp_path / "a.wav", most=80, pace=pace, loop=True)
    assert clock.now == pytest.approx(20 / pace + 0.003)
    assert [block.index for block in blocks if block.gap] == list(range(4000, 80_000, 4000))


def test_a_timeout_loses_no_block(tmp_path):
    write_wav(tmp_path / "a.wav", noise(4000), 4000)
    with Replay(ReplaySettings(files=(tmp_path / "a.wav",))) as source:
        assert (source.replayed, source.waits) == (True, False)
        assert source.read(0.15) is None
        assert source.read(0.15).index == 0


def test_globs_play_in_natural_order_from_any_folder(tmp_path):
    folder = tmp_path / "run [2]"
    folder.mkdir()
    for number in (10, 9, 100):
        write_wav(folder / f"{number}.wav", [number] * 4, 4000)
    (folder / "._9.wav").write_bytes(b"left by macOS")
    assert [b.samples[0, 0] for b in play(folder / "*.wav", pace=0)] == [9, 10, 100]


def test_reading_options_apply_to_each_file(tmp_path):
    write_npy(tmp_path / "a.npy", noise())
    options = {"rate_hz": 8000, "channels": (1,), "unit": "mV", "sensitivity_mv_per_g": 10}
    (block,) = play(tmp_path / "a.npy", **options)
    assert (block.rate_hz, block.units) == (8000, ("g",))
    np.testing.assert_allclose(block.samples, noise()[1:] / 10, rtol=1e-6)


def test_channels_keep_their_numbers_and_those_of_every_file_are_played(tmp_path):
    (tmp_path / "a.csv").write_text("tach (V),de (g),fe (g)\n" + rows(noise(channels=3)))
    write_wav(tmp_path / "b.wav", noise(), 4000)
    source = Replay(ReplaySettings(files=(tmp_path / "*",), rate_hz=4000, pace=0))
    assert (source.channel_count, source.waits) == (2, True)
    assert [b.units for b in play(tmp_path / "*", rate_hz=4000)] == [("V", "g"), ("g", "g")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("b.npy", "b.npy: .*rate_hz"), ("c.wav", "No such file"), ("*.flac", "no file matches")],
)
def test_a_bad_file_is_found_before_the_first_is_played(tmp_path, name, cause):
    write_wav(tmp_path / "a.wav", noise(), 4000)
    write_npy(tmp_path / "b.npy", noise())
    with pytest.raises(RecordingError, match=cause):
        Replay(ReplaySettings(files=(tmp_path / "a.wav", tmp_path / name)))


@pytest.mark.parametrize("pace", [-1, float("nan"), float("inf")])
def test_pace_must_be_a_speed(tmp_path, pace):
    with pytest.raises(ValueError, match="pace must be"):
        ReplaySettings(files=(tmp_path,), pace=pace)


@pytest.mark.parametrize(("unit", "warnings"), [(None, 1), ("m/s2", 0)])
def test_an_assumed_unit_is_logged_once(tmp_path, caplog, unit, warnings):
    soundfile.write(tmp_path / "a.wav", noise().T, 8000, "FLOAT")
    with Replay(ReplaySettings(files=(tmp_path / "a.wav",), loop=True, unit=unit)) as source:
        for _ in range(3):
            assert source.read(1)
    assert caplog.text.count("a.wav: its unit is only assumed") == warnings
