"""Runs one continuous NI-DAQmx task, and lists the devices that NI-DAQmx sees."""

import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.live import BUFFER_S, DEFAULT_RATE_HZ, SENSITIVITY_ADVICE, LiveSource
from ballpass_drivers.nidaq.channels import add_channel, iepe_currents_a
from ballpass_drivers.nidaq.errors import OVERRUNS, if_offered, translated
from ballpass_drivers.nidaq.settings import NidaqSettings
from ballpass_drivers.registry import Found
from ballpass_drivers.source import Hints
from ballpass_drivers.stream import NONE, Stream

FLAGS = ("overloaded_chans", "open_chans", "overcurrent_chans")
# Reading a status flag may cost a round trip to the device, so it is done only this often. A flag
# stays set until it is read, so none is missed.
FLAG_INTERVAL_S = 0.1
# Some devices want a buffer that is a whole number of their transfers.
BUFFER_STEP = 8192
# Slower modules measure temperature and the like, and are not listed.
MIN_RATE_HZ = 1000


class Nidaq(LiveSource):
    hints: ClassVar[Hints] = {
        "dead": "check the BNC cable, and that excitation_ma is not 0 for an IEPE sensor",
        "overloaded": "raise range_v or fit a less sensitive sensor; DC coupling also overloads",
        "faulty": "check the BNC cable and the connector at the sensor",
        "drift": "raise settle_s, and check for a loose connector",
        "unscaled": 'for an accelerometer, give sensitivity_mv_per_g in place of kind = "voltage"',
    }

    def __init__(self, settings: NidaqSettings) -> None:
        super().__init__()
        self._settings = settings
        self._inputs = settings.inputs()
        self._numbers = {name.lower(): number for number, (name, _) in enumerate(self._inputs)}
        self.channel_count = len(self._inputs)
        self.requested_rate_hz = settings.rate_hz

    def start(self, cleanup: ExitStack) -> None:
        with translated():
            import nidaqmx
            from nidaqmx.constants import AcquisitionType, TaskMode
            from nidaqmx.stream_readers import AnalogMultiChannelReader

            task = self._task = nidaqmx.Task()
            cleanup.callback(_release, task)
            added = [add_channel(task, name, channel) for name, channel in self._inputs]
            task.timing.cfg_samp_clk_timing(
                self._settings.rate_hz, sample_mode=AcquisitionType.CONTINUOUS
            )
            rate_hz = task.timing.samp_clk_rate
            task.in_stream.input_buf_size = BUFFER_STEP * (
                int(BUFFER_S * rate_hz) // BUFFER_STEP + 1
            )
            # A committed task keeps the sensors powered when stopped, so a restart after an
            # overrun need not wait for them to settle.
            task.control(TaskMode.TASK_COMMIT)
            self.stream = Stream(
                rate_hz,
                [channel.unit for _, channel in self._inputs],
                [channel.ai_max for channel in added],
                settle_s=self._settings.settle_s,
            )
            self._reader = AnalogMultiChannelReader(task.in_stream)
            task.start()
            self._flags = [
                flag
                for flag in FLAGS
                if if_offered(partial(getattr, task.in_stream, f"{flag}_exist")) is not None
            ]
            self._flags_due = 0.0
            self._faulty = NONE

    def fetch(self) -> bool:
        assert self.stream
        with translated():
            from nidaqmx.errors import DaqError

            try:
                return self._take(self.stream)
            except DaqError as error:
                if error.error_code not in OVERRUNS:
                    raise
            self.stream.lose()
            # Stopping may report the error that ended the task once more.
            with suppress(DaqError):
                self._task.stop()
            self._task.start()
            return False

    def _take(self, stream: Stream) -> bool:
        # A read that times out loses samples, so ask only for those that have arrived.
        waiting: int = self._task.in_stream.avail_samp_per_chan
        if not waiting:
            if self._task.is_task_done():  # This also raises the error that stopped the task.
                raise DeviceError("NI-DAQmx: the task has stopped")
            return False
        samples = np.empty((len(self._inputs), min(waiting, stream.max_block_frames)))
        self._reader.read_many_sample(samples, samples.shape[1], timeout=1.0)
        now_s, overloaded = time.monotonic(), NONE
        if now_s >= self._flags_due:
            self._flags_due = now_s + FLAG_INTERVAL_S
            overloaded, broken, shorted = map(self._flagged, FLAGS)
            self._faulty = broken | shorted
        left = waiting - samples.shape[1]
        stream.push(samples, now_s - left / stream.rate_hz, overloaded, self._faulty)
        return bool(left)

    def _flagged(self, flag: str) -> frozenset[int]:
        in_stream = self._task.in_stream
        if flag not in self._flags or not getattr(in_stream, f"{flag}_exist"):
            return NONE
        return frozenset(self._numbers[name.lower()] for name in getattr(in_stream, flag))


def _release(task: Any) -> None:
    from nidaqmx.errors import Error

    with suppress(Error):
        task.close()


def discover() -> list[Found]:
    with translated():
        from nidaqmx.system import System

        return [found for device in System.local().devices if (found := _describe(device))]


def _describe(device: Any) -> Found | None:
    inputs = if_offered(lambda: device.ai_physical_chans.channel_names)
    max_rate_hz = inputs and if_offered(lambda: device.ai_max_multi_chan_rate)
    if not inputs or not max_rate_hz or max_rate_hz < MIN_RATE_HZ:
        return None
    iepe = bool(iepe_currents_a(device))
    keys = {"sensitivity_mv_per_g": 100} if iepe else {"kind": "voltage"}
    return Found(
        f"{device.product_type} as {device.name}: {len(inputs)} inputs up to {max_rate_hz:g} Hz, "
        f"{'with' if iepe else 'without'} IEPE supply",
        {
            "rate_hz": int(min(DEFAULT_RATE_HZ, max_rate_hz)),
            "channels": [{"input": name, **keys} for name in inputs],
        },
        SENSITIVITY_ADVICE if iepe else "",
    )
