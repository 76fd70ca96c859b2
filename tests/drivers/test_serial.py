"""The serial driver through pyserial, on a pseudo-terminal."""

import os
import select
from contextlib import closing

import msgspec
import numpy as np
import pytest

from ballpass_drivers.errors import DeviceError, SetupError
from support.broker import wait_until
from support.devices import Terminal, blocks_for, blocks_until, joined, make_source, sine

RAW = {"format": "s16le", "rate_hz": 4000, "channels": 3, "counts_per_g": 1000}


@pytest.fixture
def terminal(tmp_path):
    with closing(Terminal(tmp_path / "port")) as made:
        yield made


@pytest.mark.parametrize(("rate_hz", "bits"), [(4000, 13), (32_768, 16), (32_768, 24)])
def test_the_reference_senders_samples_arrive_exactly(bench, rate_hz, bits):
    sender = bench["serial"]
    sender.rate_hz, sender.bits = rate_hz, bits
    counts = np.random.default_rng(0).permutation(4000) - 2000
    sender.play(counts / sender.counts_per_g)
    with sender.plug().source() as source:
        blocks = blocks_for(source, 0.2)
    start = counts.tolist().index(blocks[0].samples[0, 0] * sender.counts_per_g)
    for block in blocks:
        places = start + block.index + np.arange(block.samples.shape[1])
        np.testing.assert_array_equal(block.samples[0] * sender.counts_per_g, counts[places % 4000])
        assert (block.rate_hz, block.overloaded) == (rate_hz, set())


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"baud": 921_600}, "port: baud 921600 is too low .* at least 10566"),
        ({"channels": 3}, "channels is 3, but 2 are sent"),
    ],
)
def test_a_stream_that_does_not_fit_the_settings_is_refused(bench, keys, text):
    with pytest.raises(SetupError, match=text), bench["serial"].plug().source(**keys) as source:
        blocks_for(source)


def test_a_port_serves_one_source(bench):
    sender = bench["serial"].plug()
    with sender.source(), pytest.raises(DeviceError, match="is using it"), sender.source():
        pass


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"format": "s16le", "rate_hz": 4000}, "give rate_hz and channels"),
        ({"rate_hz": 32_768, "baud": 460_800}, "needs at least 655360"),
        ({"format": "s24le", "rate_hz": 4000, "channels": 1, "baud": 115_200}, "least 120000"),
    ],
)
def test_bad_settings_are_refused_without_the_port(keys, text):
    with pytest.raises(msgspec.ValidationError, match=text):
        make_source("serial", port="/absent", **keys)


def test_raw_pcm_is_stopped_and_started_so_that_its_channels_keep_their_order(terminal):
    commands = {"stop_command": "stop\r", "start_command": "start\r"}
    counts = np.outer(sine(512, 1000), [1, 2, 3]).astype("<i2")
    with make_source("serial", port=str(terminal.link), **RAW, **commands) as source:
        terminal.write(counts.tobytes())
        blocks = blocks_until(source, lambda block: block.index + block.samples.shape[1] == 512)
    np.testing.assert_allclose(joined(blocks), counts.T / 1000, rtol=1e-6)
    heard = b""
    while len(heard) < 16 and select.select([terminal.master], [], [], 30)[0]:
        heard += os.read(terminal.master, 100)
    assert heard == b"stop\rstart\rstop\r"


def test_raw_channels_are_not_joined_in_midstream(terminal, monkeypatch):
    def send_while_it_listens(_):
        terminal.write(b"\1\2")
        select.select([terminal.slave], [], [], 30)

    monkeypatch.setattr("ballpass_drivers.serial.port.time.sleep", send_while_it_listens)
    with (
        pytest.raises(DeviceError, match="already sending"),
        make_source("serial", port=str(terminal.link), **RAW),
    ):
        pass


def test_a_board_that_was_still_booting_is_started_again_but_only_until_it_sends(
    terminal, monkeypatch
):
    def heard():
        return (
            os.read(terminal.master, 100) if select.select([terminal.master], [], [], 0)[0] else b""
        )

    monkeypatch.setattr("ballpass_drivers.serial.port.BOOT_S", 0.2)
    counts = np.outer(sine(512, 1000), [1, 2, 3]).astype("<i2")
    with make_source("serial", port=str(terminal.link), **RAW, start_command="go") as source:
        assert wait_until(heard) == b"go"  # The bootloader swallows it.
        terminal.write(b"boot\n")
        assert wait_until(lambda: source.read(0) or heard()) == b"go"
        terminal.write(counts.tobytes())
        blocks = blocks_until(source, lambda block: block.index + block.samples.shape[1] == 512)
        heard()
        assert source.read(0.3) is None
        assert not heard()
    np.testing.assert_allclose(joined(blocks), counts.T / 1000, rtol=1e-6)
