"""Turn the bytes from a port into a stream of samples. They are given the time."""

from ballpass_drivers.errors import DeviceError, SetupError
from ballpass_drivers.serial import pcm
from ballpass_drivers.serial.frames import OVERHEAD_BYTES, VERSION, Frame, FrameLayout, FrameParser
from ballpass_drivers.serial.settings import SerialSettings
from ballpass_drivers.source import Unit
from ballpass_drivers.stream import Stream

NO_FRAME_S = 2.0
# If the sample counter jumps further ahead of the clock than this, the sender has restarted.
COUNTER_SLACK_S = 5.0
RAW_LOST_AFTER_S = 0.25


def _scaling(bits: int, counts_per_g: float | None) -> tuple[Unit, float, float]:
    """The unit, what one count is in it, and the full scale."""
    top = 2 ** (bits - 1)
    return ("g", 1 / counts_per_g, top / counts_per_g) if counts_per_g else ("unscaled", 1 / top, 1)


class FrameReceiver:
    def __init__(self, settings: SerialSettings) -> None:
        self.stream: Stream | None = None
        self._settings = settings
        self._parser = FrameParser()
        self._layout: FrameLayout | None = None
        self._noise_since_s: float | None = None

    @property
    def begun(self) -> bool:
        return self.stream is not None

    def feed(self, data: bytes, now_s: float) -> None:
        frames = self._parser.feed(data)
        if not frames:
            if data:
                self._check_noise(now_s)
            return
        self._noise_since_s = None
        stream = self.stream = self.stream or self._begin(frames[0], now_s)
        run: list[bytes] = []
        for frame in frames:
            if frame.layout != self._layout:
                raise DeviceError("the sender changed its rate, channels or scale")
            if skipped := (frame.counter - self._expected) % 2**32:
                self._push(stream, run, now_s)
                run = []
                possible_s = now_s - self._heard_s + COUNTER_SLACK_S
                stream.lose(skipped if skipped < possible_s * stream.rate_hz else None)
            run.append(frame.payload)
            self._expected: int = frame.counter + frame.samples
        self._push(stream, run, now_s)
        self._heard_s: float = now_s

    def _begin(self, frame: Frame, now_s: float) -> Stream:
        settings, layout = self._settings, frame.layout
        if settings.channels not in (None, layout.channels):
            raise SetupError(f"channels is {settings.channels}, but {layout.channels} are sent")
        frames_per_s = layout.rate_hz / frame.samples
        try:
            settings.check_baud(frames_per_s * (len(frame.payload) + OVERHEAD_BYTES))
        except ValueError as error:
            raise SetupError(str(error)) from error
        self._layout, self._expected, self._heard_s = layout, frame.counter, now_s
        unit, self._scale, top = _scaling(layout.bits, settings.counts_per_g or layout.counts_per_g)
        count = layout.channels
        return Stream(layout.rate_hz, [unit] * count, [top] * count, settle_s=settings.settle_s)

    def _push(self, stream: Stream, run: list[bytes], now_s: float) -> None:
        if run and (layout := self._layout):
            samples = pcm.decode(b"".join(run), layout.channels, layout.sample_bytes)
            samples *= self._scale
            stream.push(samples, now_s)

    def _check_noise(self, now_s: float) -> None:
        if self._noise_since_s is None:
            self._noise_since_s, self._noisy_reads = now_s, 0
        self._noisy_reads += 1
        # A silence in the middle of a frame also gives bytes without a frame, however long it is.
        # So noise must last for several reads as well as for some time.
        if now_s - self._noise_since_s < NO_FRAME_S or self._noisy_reads < 10:
            return
        if version := self._parser.other_version:
            raise DeviceError(f"its frames are of version {version}, and ballpass reads {VERSION}")
        raise DeviceError("bytes come but no valid frame: check baud and format")


class RawReceiver:
    """Raw PCM marks neither where a sample begins nor which channel is the first."""

    def __init__(self, settings: SerialSettings) -> None:
        assert settings.rate_hz
        assert settings.channels
        count, width = settings.channels, settings.sample_bytes
        unit, self._scale, top = _scaling(8 * width, settings.counts_per_g)
        self.stream = Stream(
            settings.rate_hz,
            [unit] * count,
            [top] * count,
            settle_s=settings.settle_s,
            lost_after_s=RAW_LOST_AFTER_S,
        )
        self.needs_order = count > 1 and not settings.any_channel_order
        self._format = count, width, "<" if settings.format.endswith("le") else ">"
        self._row_bytes = count * width
        self._rest = b""
        self.begun = False

    def feed(self, data: bytes, now_s: float) -> None:
        data = self._rest = self._rest + data
        count = len(data) // self._row_bytes
        if count <= pcm.ALIGNMENT_SAMPLES:
            return
        slipped = pcm.misalignment(data, *self._format)
        if self.needs_order and (slipped or self.stream.is_late(count, now_s)):
            raise DeviceError("bytes were lost, and with them the order of the channels")
        if slipped:
            self._rest = data[(count - 1) * self._row_bytes + slipped :]
            if self.begun:
                self.stream.lose(count)
            return
        whole = count * self._row_bytes
        self._rest, self.begun = data[whole:], True
        self.stream.push(pcm.decode(data[:whole], *self._format) * self._scale, now_s)
