"""What the plant says of a shaft: its speed and whether it runs, from MQTT topics."""

import logging
import math
import threading
from collections import deque
from dataclasses import dataclass

import msgspec

from ballpass.config.point_settings import PointSettings, TopicSettings
from ballpass_models.diagnosis import Reason

log = logging.getLogger(__name__)

# Lines smear when the speed changes by more than this during a window.
STEADY_WITHIN = 0.02
# A drive at rest reports a little noise: this share of `min_rpm`.
AT_REST_BELOW = 0.05
MAX_PAYLOAD_BYTES = 16_384
_WORDS = {"true": 1.0, "on": 1.0, "running": 1.0, "false": 0.0, "off": 0.0, "stopped": 0.0}


@dataclass(frozen=True, slots=True)
class ShaftSpeed:
    """What is known of the shaft during one window, apart from its vibration."""

    shaft_hz: float | None = None
    reason: Reason | None = None
    """Why the window cannot be judged."""
    running: bool = False
    """An input says so."""
    certain: bool = False
    """It said so lately, which is enough to let a flag fall."""


def parse_value(payload: bytes, field: str | None) -> float:
    """A number or a truth value, bare or in JSON. Raises `ValueError` with the cause."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise ValueError(f"the payload is over {MAX_PAYLOAD_BYTES} bytes")
    try:
        value = msgspec.json.decode(payload)
    except (ValueError, RecursionError):
        value = payload.decode(errors="replace")
    for key in field.split(".") if field else ():
        if not isinstance(value, dict) or key not in value:
            raise ValueError(f"the payload is no JSON object with the field {field}")
        value = value[key]
    if isinstance(value, dict):
        raise ValueError("the payload is a JSON object: say which `field` holds the value")
    try:
        number = _WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value
        if math.isfinite(number := float(number)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("the payload is not a number with a decimal point, true or false")


def motion_at(shaft_hz: float, steady: bool, settings: PointSettings) -> ShaftSpeed:
    """The meaning of a measured speed."""
    if shaft_hz < AT_REST_BELOW * settings.slowest_hz:
        return ShaftSpeed(shaft_hz, "stopped")
    if not steady:
        return ShaftSpeed(shaft_hz, "speed_unknown")
    if shaft_hz < settings.slowest_hz:
        return ShaftSpeed(shaft_hz, "out_of_range")
    return ShaftSpeed(shaft_hz, running=True, certain=True)


class Inputs:
    """One point's topics. Messages arrive on another thread; times are monotonic."""

    def __init__(self, name: str, settings: PointSettings) -> None:
        self.problems: dict[str, str] = {}
        self._name, self._settings = name, settings
        self._lock = threading.Lock()
        self._speeds: deque[tuple[float, float]] = deque(maxlen=1000)
        self._running: tuple[float, bool] | None = None

    def adopt(self, settings: PointSettings) -> None:
        """After a reload. An input that is unchanged keeps its value: it may not be sent again."""
        with self._lock:
            if settings.speed != self._settings.speed:
                self._speeds.clear()
            if settings.running != self._settings.running:
                self._running = None
            self._settings, self.problems = settings, {}

    def receive(self, feed: TopicSettings, payload: bytes, retained: bool, now: float) -> None:
        speed, running = self._settings.speed, self._settings.running
        # A retained value may be days old.
        if speed and speed == feed and not retained:
            value = self._parse("speed", speed, payload)
            if value is not None:
                with self._lock:
                    self._speeds.append((now, abs(value) * speed.rpm_per_unit / 60))
        if running and running == feed:
            value = self._parse("running", running, payload)
            self._running = None if value is None else (-math.inf if retained else now, value != 0)

    def motion(self, now: float, window_s: float) -> ShaftSpeed:
        """For the window that ends now. A tachometer's speed is not known here."""
        settings, said = self._settings, self._running
        if said and not said[1]:
            return ShaftSpeed(reason="stopped")
        if settings.speed:
            return self._measured(now, window_s, settings.speed.stale_after_s)
        shaft_hz = settings.rpm / 60 if settings.rpm else None
        if said and settings.running:
            fresh = now - said[0] <= settings.running.stale_after_s
            return ShaftSpeed(shaft_hz, running=True, certain=fresh)
        return ShaftSpeed(shaft_hz)

    def _measured(self, now: float, window_s: float, stale_after_s: float) -> ShaftSpeed:
        speeds, earlier = [], 0
        with self._lock:
            if not self._speeds or now - self._speeds[-1][0] > stale_after_s:
                return ShaftSpeed(reason="speed_unknown")
            # Two values from before the window: a slow publisher shows a ramp only as a step.
            for at, shaft_hz in reversed(self._speeds):
                speeds.append(shaft_hz)
                earlier += at < now - window_s
                if earlier == 2:
                    break
        steady = max(speeds) - min(speeds) <= STEADY_WITHIN * speeds[0]
        during = speeds[: max(1, len(speeds) - earlier)] if steady else speeds[:1]
        return motion_at(sum(during) / len(during), steady, self._settings)

    def _parse(self, key: str, source: TopicSettings, payload: bytes) -> float | None:
        problems = {k: text for k, text in self.problems.items() if k != key}
        value = None
        try:
            value = parse_value(payload, source.field)
        except ValueError as error:
            problems[key] = f"points.{self._name}.{key}: {source.topic}: {error}"
            if key not in self.problems:
                log.warning("%s", problems[key])
        self.problems = problems
        return value
