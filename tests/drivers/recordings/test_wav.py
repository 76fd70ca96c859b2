import numpy as np
import pytest
import scipy.io.wavfile
import soundfile

from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import open_recording, wav_writer
from ballpass_drivers.recordings.wav_writer import WavWriter, write_wav
from support.recording_files import load, noise

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.wav"


@pytest.mark.parametrize(("largest", "start"), [(2**32 - 1, b"RIFF"), (1000, b"RF64")])
def test_rate_units_names_and_nan_survive_a_round_trip(path, monkeypatch, largest, start):
    monkeypatch.setattr(wav_writer, "MAX_RIFF_BYTES", largest)
    samples = 50 * noise(channels=3)
    samples[0, 5:7] = np.nan, np.inf
    units, names = ("g", "V", "unscaled"), ("Lüfter", 'tach "1"', "ae")
    write_wav(path, samples, 51_200 / 13, units, names)
    recording, read = load(path, vibration_only=False)
    assert path.read_bytes().startswith(start)
    assert (recording.rate_hz, recording.units, recording.names) == (51_200 / 13, units, names)
    np.testing.assert_array_equal(read, samples)
    rate, by_scipy = scipy.io.wavfile.read(path)
    assert rate == 3938
    np.testing.assert_array_equal(by_scipy.T, samples)


def test_a_tachometer_beside_acceleration_is_left_out_unless_asked_for(path):
    write_wav(path, noise(), 8000, ["V", "g"], ["tach", "de"])
    assert load(path)[0].names == ("de",)
    assert load(path, channels=[0])[0].names == ("tach",)


def test_the_file_appears_only_when_whole(path):
    with WavWriter(path, 8000, ["g", "g"]) as writer:
        for block in np.split(noise(), 4, axis=1):
            writer.write(block)
        assert not path.exists()
    with pytest.raises(ValueError, match="3 channels"), WavWriter(path, 8000, ["g"]) as writer:
        writer.write(noise(channels=3))
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_array_equal(load(path)[1], noise())


def test_a_newer_note_is_refused(path):
    write_wav(path, noise(), 8000)
    path.write_bytes(path.read_bytes().replace(b'"ballpass":1', b'"ballpass":2'))
    with pytest.raises(RecordingError, match="a newer ballpass wrote it"):
        load(path)


def test_the_note_of_a_resampled_file_does_not_set_the_rate(path):
    write_wav(path, noise(), 3938.46)
    with soundfile.SoundFile(path) as original:
        comment = original.comment
    with soundfile.SoundFile(path, "w", 8000, 2, "FLOAT") as edited:
        edited.comment = comment
        edited.write(noise().T)
    assert load(path)[0].rate_hz == 8000


@pytest.mark.parametrize(
    ("subtype", "options", "unit", "factor"),
    [
        ("FLOAT", {}, "g", 1),
        ("FLOAT", {"unit": "m/s²"}, "g", 1 / 9.80665),
        ("FLOAT", {"unit": "mV"}, "V", 1e-3),
        ("FLOAT", {"sensitivity_mv_per_g": 100}, "g", 10),
        ("PCM_24", {}, "unscaled", 1),
        ("PCM_16", {"unit": "50 g"}, "g", 50),
        ("PCM_16", {"unit": "5 V"}, "V", 5),
        ("PCM_16", {"unit": "5V", "sensitivity_mv_per_g": 100}, "g", 50),
    ],
)
def test_scale(path, subtype, options, unit, factor):
    soundfile.write(path, noise().T, 8000, subtype)
    recording, samples = load(path, **options)
    assert recording.units == (unit, unit)
    np.testing.assert_allclose(samples, noise() * factor, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensitivity_mv_per_g": 100}, "integers.*--unit"),
        ({"sensitivity_mv_per_g": 0}, "--sensitivity-mv-per-g.*positive"),
        ({"rate_hz": 12_000}, "sampled at 20000 Hz, not 12000"),
        ({"rate_hz": float("nan")}, "--rate.*positive"),
        ({"unit": "furlong"}, "--unit.*cannot be 'furlong'"),
        ({"channels": [-1]}, "no channel -1"),
    ],
)
def test_options_that_do_not_fit(path, options, cause):
    soundfile.write(path, noise().T, 20_000, "PCM_16")
    with pytest.raises(RecordingError, match=cause):
        load(path, **options)


def test_a_stated_rate_corrects_a_nominal_one(path):
    write_wav(path, noise(), 20_000)
    assert load(path, rate_hz=20_480)[0].rate_hz == 20_480


def test_a_cut_file_is_refused_but_one_of_unknown_length_is_read(path):
    soundfile.write(path, noise().T, 8000, "PCM_16")
    content = path.read_bytes()
    path.write_bytes(content[:-400])
    with pytest.raises(RecordingError, match="cut short: 400 of 800 bytes"):
        load(path)
    path.write_bytes(content[:40] + b"\xff\xff\xff\xff" + content[44:])
    np.testing.assert_array_equal(load(path)[1], noise())


def test_a_flac_that_claims_a_huge_length_is_refused(tmp_path):
    path = tmp_path / "a.flac"
    soundfile.write(path, noise().T, 8000)
    content = path.read_bytes()
    path.write_bytes(content[:22] + b"\xff\xff\xff\xff" + content[26:])
    with pytest.raises(RecordingError, match="claims to unpack"):
        load(path)


def declare(content, length):
    """The file with another length of samples in its header."""
    at = content.index(b"data") + 4
    order = "big" if content.startswith(b"RIFX") else "little"
    sizes = (at - 4 + length).to_bytes(4, order), length.to_bytes(4, order)
    return content[:4] + sizes[0] + content[8:at] + sizes[1] + content[at + 4 :]


@pytest.mark.parametrize("length", [0, 240])
@pytest.mark.parametrize(
    "kind",
    [
        {"subtype": "PCM_U8"},
        {"subtype": "PCM_16", "endian": "BIG"},
        {"subtype": "PCM_24", "format": "WAVEX"},
        {"subtype": "FLOAT"},
    ],
    ids=lambda kind: kind["subtype"],
)
def test_samples_beyond_the_headers_count_are_read_and_noted(path, kind, length):
    soundfile.write(path, noise().T, 8000, **kind)
    path.write_bytes(declare(path.read_bytes(), length))
    recording, samples = load(path)
    np.testing.assert_array_equal(samples, noise())
    assert "but all 200 were read" in recording.notes[0]


@pytest.mark.parametrize(
    "trailer",
    [b"cue \4\0\0\0abcd", b"ID3\3\0" + bytes(40), b"TAG".ljust(128), bytes(300)],
    ids=["chunk", "ID3v2", "ID3v1", "padding"],
)
def test_what_follows_the_samples_is_not_taken_for_more(path, trailer):
    soundfile.write(path, noise().T, 8000, "PCM_16")
    path.write_bytes(path.read_bytes() + trailer)
    np.testing.assert_array_equal(load(path)[1], noise())


def test_a_length_that_wrapped_at_4_gib(path):
    soundfile.write(path, noise().T, 8000, "PCM_16")
    content = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(44 + 2**32)  # This leaves a hole, which takes no room.
        file.write(content[44:] + b"cue \4\0\0\0abcd")
    with open_recording(path) as recording:
        assert recording.frames == 2**30 + 200
        np.testing.assert_array_equal(recording.read(-200), noise())
    path.unlink()


def test_files_joined_end_to_end_are_refused(path):
    write_wav(path, noise(), 8000)
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(RecordingError, match="several WAV files"):
        load(path)
