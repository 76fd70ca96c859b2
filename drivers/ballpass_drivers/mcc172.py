"""The MCC 172, an IEPE board for the Raspberry Pi, alone or stacked."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from ballpass_drivers.errors import DeviceError, SetupError, missing_extra
from ballpass_drivers.live import (
    BUFFER_S,
    DEFAULT_RATE_HZ,
    IEPE_SETTLE_S,
    SENSITIVITY_ADVICE,
    AnalogueChannel,
    LiveSource,
    SettleSeconds,
    check_distinct,
)
from ballpass_drivers.registry import Driver, Found
from ballpass_drivers.source import Hints, SourceSettings
from ballpass_drivers.stream import Stream

RANGE_V = 5.0
MAX_RATE_HZ = 51_200
MAX_SAMPLES_PER_S = 307_200
SYNCHRONISE_S = 2.0
SPI_DEVICE = "spidev0.0"

# daqhats ends a board's scan when any object for that board is deleted, so all users share one.
_boards: WeakValueDictionary[int, Any] = WeakValueDictionary()
_boards_lock = threading.Lock()


class Mcc172Channel(AnalogueChannel, frozen=True, kw_only=True):
    board: Annotated[int, Meta(ge=0, le=7)] = 0
    input: Annotated[int, Meta(ge=0, le=1)]
    iepe: bool | None = None
    """By default on for acceleration and off for voltage."""


class Mcc172Settings(SourceSettings, frozen=True, kw_only=True):
    channels: Annotated[tuple[Mcc172Channel, ...], Meta(min_length=1)]
    rate_hz: Annotated[float, Meta(ge=200, le=MAX_RATE_HZ)] = DEFAULT_RATE_HZ
    settle_s: SettleSeconds = IEPE_SETTLE_S

    def __post_init__(self) -> None:
        check_distinct([f"board {each.board} input {each.input}" for each in self.channels])
        rate_hz = self.real_rate_hz
        if len(self.channels) * rate_hz > MAX_SAMPLES_PER_S:
            raise ValueError(
                f"a stack carries {MAX_SAMPLES_PER_S} samples a second, not "
                f"{len(self.channels)} channels at {rate_hz:g} Hz: lower rate_hz"
            )

    @property
    def real_rate_hz(self) -> float:
        """The board divides its clock by the nearest whole number."""
        return MAX_RATE_HZ / int(MAX_RATE_HZ / self.rate_hz + 0.5)


class Mcc172(LiveSource):
    hints: ClassVar[Hints] = {
        "dead": "check the cable, and that iepe is not false for an IEPE sensor",
        "overloaded": "the range is fixed at 5 V, so fit a less sensitive sensor",
        "drift": "raise settle_s, and check for a loose connector",
        "lost": "lower rate_hz, or take other load off the Pi and its SPI bus",
        "unscaled": 'for an accelerometer, give sensitivity_mv_per_g in place of kind = "voltage"',
    }
    # Each read through daqhats defines a class, which takes far longer than the read itself.
    poll_s = 0.025

    def __init__(self, settings: Mcc172Settings) -> None:
        super().__init__()
        self._settings = settings
        scanned = sorted((channel.board, channel.input) for channel in settings.channels)
        self._rows = [scanned.index((each.board, each.input)) for each in settings.channels]
        self._inputs = {
            address: [number for board, number in scanned if board == address]
            for address, _ in scanned
        }
        self._boards: dict[int, Any] = {}
        self._held: dict[int, NDArray[np.float64]] = {}
        """Each board's samples, shaped (n, inputs), until the others have as many."""
        self.channel_count = len(settings.channels)
        self.requested_rate_hz = settings.rate_hz

    def start(self, cleanup: ExitStack) -> None:
        channels = self._settings.channels
        with _daqhats():
            stack = _addresses()
            cleanup.callback(self._boards.clear)
            for address in self._inputs:
                if address not in stack:
                    raise DeviceError(f"no MCC 172 is at address {address}: check its jumpers")
                board = _board(address)
                _claim(cleanup, board.serial(), f"the MCC 172 at address {address} is in use")
                self._boards[address] = board
                cleanup.callback(_shut_down, board)
            for channel in channels:
                board = self._boards[channel.board]
                powered = channel.kind == "acceleration" if channel.iepe is None else channel.iepe
                board.iepe_config_write(channel.input, int(powered))
                board.a_in_sensitivity_write(channel.input, channel.sensitivity_mv_per_g or 1000)
            self.stream = Stream(
                self._start_clocks(cleanup, stack),
                [channel.unit for channel in channels],
                [RANGE_V * channel.units_per_volt for channel in channels],
                settle_s=self._settings.settle_s,
            )
            self._start_scans(self.stream)

    def fetch(self) -> bool:
        stream = self.stream
        assert stream
        with _daqhats():
            for address, board in self._boards.items():
                held, width = self._held[address], len(self._inputs[address])
                # With a timeout, the library would spin until the samples come.
                result = board.a_in_scan_read_numpy(max(1, stream.max_block_frames - len(held)), 0)
                if result.hardware_overrun or result.buffer_overrun:
                    stream.lose()
                    for each in self._boards.values():
                        each.a_in_scan_stop()
                        each.a_in_scan_cleanup()
                    self._start_scans(stream)
                    return False
                if not result.running:
                    raise DeviceError(f"the MCC 172 at address {address} has stopped its scan")
                joined = np.concatenate([held, result.data.reshape(-1, width)])
                if len(joined) > BUFFER_S * stream.rate_hz:
                    raise DeviceError("a stacked MCC 172 gives no samples: is it fully seated?")
                self._held[address] = joined
        count = min(map(len, self._held.values()))
        samples = np.hstack([held[:count] for held in self._held.values()])
        self._held = {address: held[count:] for address, held in self._held.items()}
        stream.push(samples.T[self._rows], time.monotonic())
        return count >= stream.max_block_frames

    def _start_clocks(self, cleanup: ExitStack, stack: list[int]) -> float:
        from daqhats import SourceType

        first, *others = self._boards.values()
        if others:
            # Two masters drive one wire against each other, which can damage the boards.
            rule = "only one source on a stack may span boards"
            _claim(cleanup, f"clock-{_board(stack[0]).serial()}", rule)
            for address in set(stack) - set(self._boards):
                if _board(address).a_in_clock_config_read().clock_source == SourceType.MASTER:
                    raise DeviceError(f"board {address} is already the clock master, and {rule}")
        for board in others:
            board.a_in_clock_config_write(SourceType.SLAVE, self._settings.rate_hz)
        role = SourceType.MASTER if others else SourceType.LOCAL
        first.a_in_clock_config_write(role, self._settings.rate_hz)
        deadline = time.monotonic() + SYNCHRONISE_S
        for address, board in self._boards.items():
            while not board.a_in_clock_config_read().synchronized:
                if time.monotonic() > deadline:
                    raise DeviceError(
                        f"the clock of the MCC 172 at address {address} does not lock"
                    )
                time.sleep(0.005)
        # The library drops the fraction, giving 3938 for 3938.46, so its figure is only a check.
        reported_hz = first.a_in_clock_config_read().sample_rate_per_channel
        rate_hz = self._settings.real_rate_hz
        if abs(reported_hz - rate_hz) >= 1:
            raise DeviceError(f"the MCC 172 samples at {reported_hz:g} Hz, not {rate_hz:g}")
        return rate_hz

    def _start_scans(self, stream: Stream) -> None:
        from daqhats import OptionFlags

        self._held = {address: np.empty((0, len(used))) for address, used in self._inputs.items()}
        for address, board in self._boards.items():
            mask = sum(1 << number for number in self._inputs[address])
            board.a_in_scan_start(mask, round(BUFFER_S * stream.rate_hz), OptionFlags.CONTINUOUS)


def discover() -> list[Found]:
    with _daqhats():
        return [
            Found(
                f"MCC 172 at address {address}: 2 inputs up to {MAX_RATE_HZ} Hz, with IEPE supply",
                {
                    "rate_hz": int(DEFAULT_RATE_HZ),
                    "channels": [
                        {"board": address, "input": number, "sensitivity_mv_per_g": 100}
                        for number in (0, 1)
                    ],
                },
                SENSITIVITY_ADVICE,
            )
            for address in _addresses()
        ]


@contextmanager
def _daqhats() -> Iterator[None]:
    """Import daqhats, and turn its errors into ours."""
    try:
        from daqhats import HatError
    except ModuleNotFoundError as error:
        raise missing_extra("mcc172", "daqhats") from error
    try:
        yield
    except HatError as error:
        raise DeviceError(f"the MCC 172 at address {error.address}: {error.value}") from error


def _addresses() -> list[int]:
    from ctypes import CDLL

    from daqhats import HatIDs, hat_list

    try:
        CDLL("libdaqhats.so.1")  # Without it daqhats lists no boards, and does not say why.
    except OSError as error:
        raise SetupError(
            "libdaqhats is not installed: run install.sh from github.com/mccdaq/daqhats"
        ) from error
    return sorted(hat.address for hat in hat_list(HatIDs.MCC_172))


def _board(address: int) -> Any:
    with _boards_lock:
        board = _boards[address] = _boards.get(address) or _open_board(address)
    return board


def _open_board(address: int) -> Any:
    from daqhats import HatError, mcc172

    before = _spi_descriptors()
    try:
        return mcc172(address)
    except HatError as error:
        # Keep only the text. The error holds the half-made object, which closes this address
        # whenever it is deleted, even if a later try has opened it by then.
        cause = error.value
    # When a board does not answer, the library forgets the descriptor that it opened for it.
    for descriptor in _spi_descriptors() - before:
        os.close(descriptor)
    raise DeviceError(
        f"the MCC 172 at address {address}: {cause} Check that it is fully seated, that the user "
        "is in the groups spi and gpio, and that root owns /tmp/.mcc_spi_lockfile"
    )


def _spi_descriptors() -> set[int]:
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # Closed since it was listed.
            if link.readlink().name == SPI_DEVICE:
                found.add(int(link.name))
    return found


def _claim(cleanup: ExitStack, name: str, refusal: str) -> None:
    """Lock a name against every process, for as long as this one lives.

    The library would let two programs scan one board, each taking some of the samples. An
    abstract socket's name needs no permission, and is seen from outside a private /tmp.
    """
    lock = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    try:
        lock.bind(f"\0ballpass-mcc172-{name}")
    except OSError as error:
        raise DeviceError(f"{refusal}: another source or another ballpass has it") from error


def _shut_down(board: Any) -> None:
    from daqhats import HatError, SourceType

    with suppress(HatError):
        board.a_in_scan_stop()
    with suppress(HatError):
        board.a_in_scan_cleanup()
        board.a_in_clock_config_write(SourceType.LOCAL, MAX_RATE_HZ)
        for number in (0, 1):
            board.iepe_config_write(number, 0)


DRIVER = Driver(Mcc172Settings, Mcc172, discover)
