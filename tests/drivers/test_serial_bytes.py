"""Frames and raw PCM, from given bytes and a given time."""

import re
import struct
import subprocess
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.serial.frames import SYNC, FrameParser
from ballpass_drivers.serial.receivers import FrameReceiver, RawReceiver
from ballpass_drivers.serial.settings import SerialSettings
from support.devices import joined

MANUAL = Path(__file__).parents[2] / "docs/reference/serial-format.md"
# Good bytes that follow damage, enough to end the longest frame that it can seem to begin.
QUIET = bytes(4200)


def frame(counter, counts=(1, 2, 3, 4), *, version=1, bits=16, rate_hz=4000, counts_per_g=0):
    """Of one channel, written from the manual's table."""
    fields = (version, bits, 1, len(counts), 1000 * rate_hz, counts_per_g, counter % 2**32)
    body = SYNC + struct.pack(f"<BBHHIfI{len(counts)}h", *fields, *counts)
    return body + struct.pack("<I", zlib.crc32(body))


def settings(**keys):
    return SerialSettings(port=Path("port"), **keys)


def receive(*portions, **keys):
    """Each portion is bytes and the time at which they come."""
    receiver = (RawReceiver if "format" in keys else FrameReceiver)(settings(**keys))
    for data, now_s in portions:
        receiver.feed(data, now_s)
    return list(receiver.stream.blocks) if receiver.stream else []


def test_the_manuals_vector_is_what_the_sender_writes_and_the_driver_reads(fake_libraries):
    vector = bytes.fromhex(re.search(r"```text\n(b5 42[^`]*)```", MANUAL.read_text())[1])
    counts = np.array([2048, -1024, 1, -1], "i4").tobytes()
    command = [fake_libraries / "sender", "250", "2", "16", "2048"]
    assert subprocess.run(command, input=counts, capture_output=True).stdout == vector
    (block,) = receive((vector, 0))
    assert (block.rate_hz, block.units) == (250, ("g", "g"))
    assert block.samples.tolist() == [[1, 1 / 2048], [-0.5, -1 / 2048]]


@given(st.data())
def test_whole_frames_are_found_among_damaged_ones_however_the_bytes_are_cut(data):
    stream, whole = b"", []
    for counter in range(data.draw(st.integers(1, 6))):
        # The samples spell the sync word too.
        sent = bytearray(frame(counter, struct.unpack("<2h", SYNC) * 8))
        at = data.draw(st.integers(0, len(sent) - 5))
        match data.draw(st.sampled_from(["whole", "cut", "flipped", "garbage"])):
            case "cut":
                del sent[at:]
            case "flipped":
                sent[at] ^= data.draw(st.integers(1, 255))
            case kind:
                whole.append(counter)
                stream += SYNC + data.draw(st.binary(max_size=40)) if kind == "garbage" else b""
        stream += sent
    parser, size = FrameParser(), data.draw(st.integers(1, 100))
    portions = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert [each.counter for part in (*portions, QUIET) for each in parser.feed(part)] == whole


@given(st.binary(min_size=18, max_size=18), st.integers(0, 30))
def test_any_header_with_a_true_crc_gives_sound_blocks_or_none(header, bits):
    body = SYNC + bytes([1, bits, header[2] % 3, 0, header[4], 0]) + header[6:]
    body += bytes(header[2] % 3 * header[4] * (2 if bits <= 16 else 3))
    for block in receive((body + struct.pack("<I", zlib.crc32(body)), 0), baud=10**12):
        assert block.rate_hz >= 200
        assert np.isfinite(block.samples).all()


def test_noise_does_not_pile_up():
    parser, noise = FrameParser(), frame(0, range(2000))[:22] + bytes(5000)
    tracemalloc.start()
    assert not any(parser.feed(noise) for _ in range(1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_lost_frames_are_counted_exactly_across_the_counters_wrap():
    blocks = receive((frame(-8) + frame(-4) + frame(0) + frame(12), 0), (frame(16), 0.001))
    assert [(b.index, b.lost, b.gap) for b in blocks] == [(0, 0, 0), (20, 8, 1), (24, 0, 0)]


@pytest.mark.parametrize("before", [1000, 2**32 - 10**6])
def test_a_restarted_sender_is_a_gap_as_long_as_its_silence(before):
    _, after = receive((frame(before), 10), (frame(0), 11.001))
    assert (after.gap, after.lost) == (True, 4000)


@pytest.mark.parametrize(
    ("sent", "stated", "unit", "value"),
    [(0, None, "unscaled", 0.25), (512, None, "g", 2), (512, 256, "g", 4)],
)
def test_the_scale_is_the_stated_one_or_the_senders_or_none(sent, stated, unit, value):
    (block,) = receive(
        (frame(0, [1024], bits=13, counts_per_g=sent), 0), counts_per_g=stated, baud=10**7
    )
    assert (block.units, block.samples.item()) == ((unit,), value)


def test_overload_is_judged_by_the_converters_bits():
    assert receive((frame(0, [0, 0, 0, -4096], bits=13), 0))[0].overloaded == {0}


@pytest.mark.parametrize(
    ("later", "text"),
    [
        (frame(4, rate_hz=8000), "changed its rate"),
        (frame(4, version=2), "of version 2, and ballpass reads 1"),
        (b"1.25,0.5\r\n", "check baud and format"),
    ],
)
def test_a_stream_that_cannot_be_read_says_why(later, text):
    with pytest.raises(DeviceError, match=text):
        receive((frame(0), 0), *((later, tenth / 10) for tenth in range(30)))


def raw_bytes(counts, name):
    width, order = int(name[1:3]) // 8, {"le": "little", "be": "big"}[name[3:]]
    return b"".join(int(count).to_bytes(width, order, signed=True) for count in counts)


NOISE = np.random.default_rng(0).normal(300, 400, 1600).round()


@pytest.mark.parametrize("name", ["s16le", "s16be", "s24le", "s24be"])
@pytest.mark.parametrize("missing", [0, 1, 2])
def test_raw_pcm_finds_where_samples_begin_after_lost_bytes(name, missing):
    data, width = raw_bytes(NOISE, name), int(name[1:3]) // 8
    size = len(data) // 8
    portions = [(data[at : at + size], at / width / 4000) for at in range(0, len(data), size)]
    portions[3] = (portions[3][0][missing:], portions[3][1])
    blocks = receive(*portions, format=name, rate_hz=4000, channels=1, counts_per_g=1)
    np.testing.assert_array_equal(joined(blocks)[0, :600], NOISE[:600])
    np.testing.assert_array_equal(joined(blocks)[0, -800:], NOISE[-800:])
    assert set(joined(blocks)[0]) <= set(NOISE)
    assert sum(block.lost for block in blocks) == (199 if missing % width else 0)


@pytest.mark.parametrize(("skipped", "now_s"), [(1, 0.2), (0, 1.2)])
def test_raw_channels_do_not_outlive_a_loss_unless_their_order_is_of_no_account(skipped, now_s):
    data = raw_bytes(NOISE, "s16le")
    portions = ((data, 0), (data[skipped:], now_s), (data, now_s + 0.2))
    keys = {"format": "s16le", "rate_hz": 4000, "channels": 2}
    with pytest.raises(DeviceError, match="order of the channels"):
        receive(*portions, **keys)
    assert any(block.lost for block in receive(*portions, **keys, any_channel_order=True))
