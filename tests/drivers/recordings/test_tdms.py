import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsFile, TdmsWriter

from ballpass_drivers.errors import RecordingError
from ballpass_drivers.recordings import open_recording
from ballpass_drivers.recordings.extents import Extents
from support.recording_files import RATE_HZ, load, noise

WAVEFORM = {"wf_increment": 1 / RATE_HZ}
X, Y = SAMPLES = noise()


def segment(order, interleaved, count, chunks, described, unfinished=False):
    """Two channels, float32 and int16, as LabVIEW may write them and npTDMS does not."""
    metadata = struct.pack(f"{order}I", 2)
    for path, code in ((b"/'g'/'x'", 9), (b"/'g'/'y'", 2)):
        metadata += struct.pack(f"{order}I8sIIIQI", 8, path, 20, code, 1, count, 0)
    metadata = metadata if described else b""
    data = b""
    for x, y in (64 * noise(count, seed=chunk) for chunk in range(chunks)):
        parts = [x.astype(f"{order}f4"), y.astype(f"{order}i2")]
        data += b"".join(
            p.tobytes() for p in ([np.rec.fromarrays(parts)] if interleaved else parts)
        )
    contents = 0x08 | 0x06 * described | 0x20 * interleaved | 0x40 * (order == ">")
    length = 2**64 - 1 if unfinished else len(metadata) + len(data)
    lead_in = struct.pack("<I", contents) + struct.pack(f"{order}IQQ", 4713, length, len(metadata))
    return b"TDSm" + lead_in + metadata + data


@given(
    order=st.sampled_from("<>"),
    interleaved=st.booleans(),
    plan=st.lists(
        st.tuples(st.integers(20, 23), st.integers(1, 3), st.integers(0, 3)), min_size=1, max_size=4
    ),
    block=st.integers(5, 90),
)
def test_any_layout_reads_as_nptdms_reads_it(tmp_path_factory, order, interleaved, plan, block):
    path = tmp_path_factory.getbasetemp() / "layout.tdms"
    path.write_bytes(
        b"".join(
            segment(order, interleaved, count, chunks, described=repeat == 0)
            for count, chunks, repeats in plan
            for repeat in range(1 + repeats)
        )
    )
    reference = [channel[:] for channel in TdmsFile(path)["g"].channels()]
    with open_recording(path, rate_hz=RATE_HZ) as recording:
        np.testing.assert_array_equal(np.hstack(list(recording.blocks(block))), reference)


def test_a_logger_that_crashed_leaves_its_whole_chunks(tmp_path):
    path = tmp_path / "a.tdms"
    path.write_bytes(segment("<", False, 50, 3, described=True, unfinished=True)[:-7])
    assert load(path, rate_hz=RATE_HZ)[0].frames == 100
    path.write_bytes(segment("<", False, 50, 3, described=True)[:-7])
    with pytest.raises(RecordingError, match="cut short"):
        load(path)


def test_regular_segments_share_one_entry():
    extents = Extents(io.BytesIO())
    assert sum(extents.add(np.dtype("f4"), 100 * n, 10, 4, 80, 1) for n in range(1000)) == 1


def write(path, *channels):
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject(*channel) for channel in channels])
    return path


def test_scales_apply_and_results_and_spectra_are_left_out(tmp_path):
    scale = {"NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Linear", "unit_string": "g"}
    scale |= {"NI_Scale[0]_Linear_Slope": 1 / 64, "NI_Scale[0]_Linear_Y_Intercept": 1.0}
    path = write(
        tmp_path / "a.tdms",
        ("rig", "de", np.int16(64 * X), WAVEFORM | scale),
        ("rig", "notes", ["new bearing", "greased"]),
        ("rig", "rms", Y[:3], {"unit_string": "g"}),
        ("rig", "fft", Y, {"wf_increment": 0.5, "wf_xunit_string": "Hz", "unit_string": "g"}),
    )
    recording, samples = load(path)
    assert (recording.names, recording.units) == (("de",), ("g",))
    np.testing.assert_array_equal(samples, [X + 1])


def test_values_under_an_unknown_scale_are_not_given_its_unit(tmp_path):
    scale = {"NI_Scale[0]_Scale_Type": "Vendor", "unit_string": "g"}
    recording, _ = load(write(tmp_path / "a.tdms", ("rig", "de", X, WAVEFORM | scale)))
    assert recording.units == ("unscaled",)


def test_groups_are_not_mixed_unasked(tmp_path):
    path = write(tmp_path / "a.tdms", ("May", "de", X, WAVEFORM), ("June", "de", Y, WAVEFORM))
    with pytest.raises(RecordingError, match="0 = 'May/de', 1 = 'June/de'"):
        load(path)
    with pytest.raises(RecordingError, match="several channels match 'de'"):
        load(path, channels=["de"])
    np.testing.assert_array_equal(load(path, channels=["june"])[1], [Y])


def test_the_rate_comes_from_a_time_channel_but_not_from_an_interval_of_one(tmp_path):
    stamps = np.datetime64("2026-05-01") + np.arange(200) * np.timedelta64(250, "us")
    signal = ("rig", "de", X, {"wf_increment": 1.0})
    recording, _ = load(write(tmp_path / "a.tdms", ("rig", "at", stamps), signal))
    assert (recording.rate_hz, recording.names) == (4000, ("de",))
    with pytest.raises(RecordingError, match="give --rate"):
        load(write(tmp_path / "b.tdms", signal))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wf_increment": 2 / RATE_HZ}, "sample rate"),
        ({"unit_string": "m/s^2"}, "unit"),
        ({"NI_Scale[0]_Linear_Slope": 2.0}, "scale"),
    ],
)
def test_a_channel_whose_meaning_changes_is_refused_and_its_neighbour_read(tmp_path, change, cause):
    first = WAVEFORM | {"unit_string": "g", "NI_Scale[0]_Scale_Type": "Linear"}
    first |= {"NI_Scale[0]_Linear_Slope": 1.0, "NI_Scale[0]_Linear_Y_Intercept": 0.0}
    with TdmsWriter(path := tmp_path / "a.tdms") as writer:
        for part, properties in enumerate((first, first | change)):
            steady = ChannelObject("rig", "fe", Y, first | {"part": part})
            writer.write_segment([ChannelObject("rig", "de", X, properties), steady])
    with pytest.raises(RecordingError, match=f"'de' changes its {cause} after sample 200"):
        load(path)
    assert load(path, channels=["fe"])[0].frames == 400
