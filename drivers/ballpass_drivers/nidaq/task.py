"""Runs one continuous NI-DAQmx task."""

import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.live import BUFFER_S, LiveSource
from ballpass_drivers.nidaq.channels import add_channel
from ballpass_drivers.nidaq.errors import OVERRUNS, if_offered, translated
from ballpass_drivers.nidaq.settings import NidaqSettings
from ballpass_drivers.source import Hints
from ballpass_drivers.stream import NONE, Stream

FLAGS = ("overloaded_chans", "open_chans", "overcurrent_chans")
# Reading a flag may cost a round trip to the device. It latches, so none is missed meanwhile.
FLAG_INTERVAL_S = 0.1
# Some devices want a buffer that is a whole number of their transfers.
BUFFER_STEP = 8192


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

    @property
    def channel_count(self) -> int:
        return len(self._inputs)

    @property
    def requested_rate_hz(self) -> float:
        return self._settings.rate_hz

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
            # Stopping a committed task leaves the device set up, so a restart need not settle.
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
        # A read that times out takes some samples with it, so ask only for those that are there.
        waiting: int = self._task.in_stream.avail_samp_per_chan
        if not waiting:
            if self._task.is_task_done():  # This also raises the error that stopped the task.
                raise DeviceError("NI-DAQmx: the task has stopped")
            return False
        samples = np.empty((len(self._inputs), min(waiting, stream.longest_block)))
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
