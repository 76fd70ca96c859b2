"""What holds for every reader."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import open_recording
from support.recording_files import RATE_HZ, WRITERS, load, noise

pytestmark = pytest.mark.filterwarnings("error")
SAMPLES = noise()


@pytest.fixture(scope="module", params=WRITERS)
def written(request, tmp_path_factory):
    write, options = WRITERS[request.param]
    path = tmp_path_factory.mktemp("formats") / "no suffix"
    write(path, SAMPLES)
    return path, options


def test_gives_the_samples_rate_and_units(written):
    path, options = written
    recording, samples = load(path, **options)
    assert (recording.rate_hz, recording.frames, recording.units) == (RATE_HZ, 200, ("g", "g"))
    assert samples.dtype == np.float32
    np.testing.assert_array_equal(samples, SAMPLES)


def test_blocks_and_ranges_agree_with_the_whole(written):
    path, options = written
    with open_recording(path, channels=[1, 0], **options) as recording:
        for size in (7, 64, 500):
            blocks = list(recording.blocks(size))
            assert all(block.shape == (2, size) for block in blocks[:-1])
            np.testing.assert_array_equal(np.hstack(blocks), SAMPLES[::-1])
        np.testing.assert_array_equal(recording.read(31, 150), SAMPLES[::-1, 31:150])


def test_leaves_no_file_open_even_after_a_refusal(written):
    path, options = written
    load(path, **options)
    with pytest.raises(RecordingError, match=r"no channel 2: choose with --channels.* 1 = "):
        open_recording(path, channels=[2], **options)
    links = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
    assert str(path.resolve()) not in links


@settings(max_examples=25)
@given(kept=st.floats(0, 1))
def test_a_truncated_file_is_refused_or_gives_its_first_samples(written, kept):
    path, options = written
    content, cut = path.read_bytes(), path.with_name("cut")
    cut.write_bytes(content[: int(kept * len(content))])
    samples = samples_or_one_line(cut, options)
    if samples is not None:
        # Text may end in the middle of a number.
        whole = samples[:, :-1]
        np.testing.assert_array_equal(whole, SAMPLES[: len(whole), : whole.shape[1]])


@settings(max_examples=30)
@given(
    damage=st.lists(
        st.tuples(
            st.integers(0, 400) | st.integers(0, 10_000),
            st.binary(min_size=1, max_size=4) | st.just(b"\xff\xff\xff\x7f"),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_a_corrupted_file_gives_samples_or_one_line(written, damage):
    path, options = written
    content, damaged = bytearray(path.read_bytes()), path.with_name("damaged")
    for position, patch in damage:
        position %= len(content)
        content[position : position + len(patch)] = patch
    damaged.write_bytes(content)
    samples = samples_or_one_line(damaged, options)
    assert samples is None or samples.size < 2 * len(content)


def samples_or_one_line(path, options):
    try:
        return load(path, **options)[1]
    except RecordingError as error:
        message = str(error)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return None


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "it is empty"),
        ("a.wav", b"1\n2\n3\n", "does not begin as a WAV file"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not in a known format"),
        ("a.d7d", bytes(range(1, 256)) * 4, "looks like a Dewesoft recording.*export it"),
        ("a.csv", gzip.compress(b"1,2", mtime=0), "looks like a gzip archive.*unpack"),
        ("a.dat", np.random.default_rng(0).bytes(3000).replace(b"\0", b""), "binary.*export it"),
        ("a.txt", b"Dear reader,\nno numbers here.\n", "no columns of numbers"),
    ],
    ids=range(7),
)
def test_what_is_no_recording_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(RecordingError, match=cause):
        open_recording(tmp_path / name)


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("", "a folder"), ("pipe", "not a regular file"), ("x", "No such file")):
        with pytest.raises(RecordingError, match=cause):
            open_recording(tmp_path / name)


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    WRITERS["mat 7.3"][0](tmp_path / "a.mat", SAMPLES)
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "ballpass_drivers.recordings.mat73", raising=False)
    with pytest.raises(RecordingError, match=r"needs h5py.*pip install '\.\[formats\]'"):
        open_recording(tmp_path / "a.mat")


def test_a_wav_loads_no_other_formats_library(tmp_path):
    WRITERS["wav"][0](tmp_path / "a.wav", SAMPLES)
    code = (
        "import sys, ballpass_drivers.recordings as r; r.open_recording(sys.argv[1]).read();"
        "print({'scipy', 'h5py', 'nptdms', 'pyarrow', 'charset_normalizer'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.wav"], text=True)
    assert output == "set()\n"
