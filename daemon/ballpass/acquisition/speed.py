"""A point's one source of shaft speed: its stated rpm, a topic, or a tachometer."""

import math
import threading
from collections import deque
from dataclasses import dataclass

from ballpass.acquisition.topic_values import parse_value
from ballpass.acquisition.windows import Sizes, Window
from ballpass.config.point_settings import PointSettings, TachometerSettings, TopicSettings
from ballpass.problems import Problems
from ballpass_models.diagnosis import Reason
from ballpass_models.features.speed.resampling import Rotation
from ballpass_models.inference import Model
from ballpass_models.observer import shortest_window_s
from ballpass_models.tachometer import find_pulses, measure_rotation

# Lines smear when the speed changes by more than this during a window.
STEADY_WITHIN = 0.02
# With a tachometer, resampling keeps them sharp up to this; beyond it the machine runs up or down.
TRACKED_WITHIN = 0.05
# A drive at rest reports a little noise: up to this share of `min_rpm`.
AT_REST_BELOW = 0.05
# Only windows of one length can be averaged, so the length follows only a larger change of speed.
_RESIZE_BEYOND = 1.2
_FIRST_GUESS_HZ = 25.0


@dataclass(frozen=True, slots=True)
class ShaftSpeed:
    """What is known of the shaft during one window, apart from its vibration."""

    shaft_hz: float | None = None
    reason: Reason | None = None
    """Why the window cannot be judged, if the inputs are right."""
    running: bool = False
    """An input says so."""
    confirmed: bool = False
    """It said so lately, which is enough to let a flag fall."""
    rotation: Rotation | None = None
    """From a tachometer: how to resample the window to shaft angle."""


def longest_window_s(settings: PointSettings, model: Model) -> float:
    return settings.window_s or model.window_s(settings.slowest_hz)


class SpeedSource:
    """It also sizes the windows, which span a number of turns.

    Topics' messages arrive on another thread. Times are monotonic.
    """

    def __init__(self, name: str, settings: PointSettings, model: Model) -> None:
        self._name, self._settings = name, settings
        self._lock = threading.Lock()
        self._speeds: deque[tuple[float, float]] = deque(maxlen=1000)
        self._running: tuple[float, bool] | None = None
        self.configure(settings, model)

    def configure(self, settings: PointSettings, model: Model) -> None:
        """A topic that is unchanged keeps its value, since that may not be sent again."""
        with self._lock:
            if settings.speed != self._settings.speed:
                self._speeds.clear()
            if settings.running != self._settings.running:
                self._running = None
            self._settings, self._model, self.problems = settings, model, Problems()
        self.steady_hz = settings.stated_hz
        """The stated speed, or else the latest steady one."""
        self._sized_for_hz = settings.stated_hz or _FIRST_GUESS_HZ
        self.sizes = self._sizes(self.rough_hz)

    def receive(self, topic: TopicSettings, payload: bytes, retained: bool, now: float) -> None:
        speed, running = self._settings.speed, self._settings.running
        # A retained value may be days old.
        if speed and speed == topic and not retained:
            value = self._parse("speed", speed, payload)
            if value is not None:
                with self._lock:
                    self._speeds.append((now, abs(value) * speed.rpm_per_unit / 60))
        if running and running == topic:
            value = self._parse("running", running, payload)
            self._running = None if value is None else (-math.inf if retained else now, value != 0)

    def during(self, window: Window, now: float) -> ShaftSpeed:
        """For the window that ends now. The next window's length follows it."""
        settings, said = self._settings, self._running
        running = bool(said and said[1])
        if settings.speed:
            speed = self._from_topic(now, settings.speed.stale_after_s)
        elif settings.tachometer:
            speed = self._from_tachometer(window, settings.tachometer, running=running)
        else:
            fresh = said and settings.running and now - said[0] <= settings.running.stale_after_s
            speed = ShaftSpeed(
                settings.slowest_hz, running=running, confirmed=running and bool(fresh)
            )
        if speed.shaft_hz:
            self._resize(speed.shaft_hz)
        if not speed.reason:
            self.steady_hz = speed.shaft_hz
        return ShaftSpeed(reason="stopped") if said and not running else speed

    @property
    def rough_hz(self) -> float:
        """A speed that is always there, though it may be a guess."""
        return max(self._sized_for_hz, self._settings.slowest_hz)

    def _from_topic(self, now: float, stale_after_s: float) -> ShaftSpeed:
        speeds, earlier = [], 0
        with self._lock:
            if not self._speeds or now - self._speeds[-1][0] > stale_after_s:
                return ShaftSpeed(reason="speed_unknown")
            # Two values from before the window: a slow publisher shows a ramp only as a step.
            for at, shaft_hz in reversed(self._speeds):
                speeds.append(shaft_hz)
                earlier += at < now - self.sizes.window_s
                if earlier == 2:
                    break
        steady = max(speeds) - min(speeds) <= STEADY_WITHIN * speeds[0]
        during = speeds[: max(1, len(speeds) - earlier)] if steady else speeds[:1]
        return self._measured(sum(during) / len(during), steady)

    def _from_tachometer(
        self, window: Window, tachometer: TachometerSettings, *, running: bool
    ) -> ShaftSpeed:
        signal, rate_hz = window.samples[-1], window.rate_hz
        pulses = find_pulses(signal, tachometer.least_swing)
        if rotation := measure_rotation(pulses, len(signal), rate_hz, tachometer.pulses_per_turn):
            return self._measured(rotation.shaft_hz, rotation.change <= TRACKED_WITHIN, rotation)
        if len(pulses):
            # The count is enough to size the next window, which may hold enough turns.
            self._resize(len(pulses) / tachometer.pulses_per_turn * rate_hz / len(signal))
        return ShaftSpeed(reason="speed_unknown" if len(pulses) or running else "stopped")

    def _measured(
        self, shaft_hz: float, steady: bool, rotation: Rotation | None = None
    ) -> ShaftSpeed:
        slowest_hz = self._settings.slowest_hz
        if shaft_hz < AT_REST_BELOW * slowest_hz:
            return ShaftSpeed(shaft_hz, "stopped")
        if not steady:
            return ShaftSpeed(shaft_hz, "speed_unknown")
        if shaft_hz < slowest_hz:
            return ShaftSpeed(shaft_hz, "out_of_range")
        return ShaftSpeed(shaft_hz, running=True, confirmed=True, rotation=rotation)

    def _resize(self, shaft_hz: float) -> None:
        shaft_hz = max(shaft_hz, self._settings.slowest_hz)
        if not 1 / _RESIZE_BEYOND < shaft_hz / self._sized_for_hz < _RESIZE_BEYOND:
            self._sized_for_hz, self.sizes = shaft_hz, self._sizes(shaft_hz)

    def _sizes(self, shaft_hz: float) -> Sizes:
        window_s = self._settings.window_s or self._model.window_s(shaft_hz)
        return Sizes(window_s, self._settings.hop_s or window_s, shortest_window_s(shaft_hz))

    def _parse(self, key: str, topic: TopicSettings, payload: bytes) -> float | None:
        try:
            value = parse_value(payload, topic.field)
        except ValueError as error:
            self.problems.report(key, f"points.{self._name}.{key}: {topic.topic}: {error}")
            return None
        self.problems.clear(key)
        return value
