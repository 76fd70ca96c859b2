"""Follows a point's shaft: sizes its windows by the speed, and reads its tachometer."""

from ballpass.acquisition.speed import ShaftSpeed, motion_at
from ballpass.acquisition.windows import Sizes
from ballpass.config.point_settings import PointSettings
from ballpass_models import tachometer
from ballpass_models.analysis import shortest_window_s
from ballpass_models.arrays import Samples
from ballpass_models.inference import Model

# Resampling keeps the lines sharp, but past this the machine is running up or down.
TRACKED_WITHIN = 0.05
# Evidence adds up only over windows of one length, so a small change of speed leaves it alone.
_RESIZE_BEYOND = 1.2
_FIRST_GUESS_HZ = 25.0


class Tracker:
    def __init__(self, settings: PointSettings, model: Model) -> None:
        self._settings, self._model = settings, model
        self._sized_for_hz = settings.rpm / 60 if settings.rpm else _FIRST_GUESS_HZ
        self.sizes = self._sizes(max(self._sized_for_hz, settings.slowest_hz))
        self.longest_s = self._sizes(settings.slowest_hz).window_s

    def follow(self, shaft_hz: float) -> None:
        shaft_hz = max(shaft_hz, self._settings.slowest_hz)
        if not 1 / _RESIZE_BEYOND < shaft_hz / self._sized_for_hz < _RESIZE_BEYOND:
            self._sized_for_hz, self.sizes = shaft_hz, self._sizes(shaft_hz)

    def read_tachometer(
        self, pulse_signal: Samples, rate_hz: float, said: ShaftSpeed
    ) -> tuple[ShaftSpeed, tachometer.Rotation | None]:
        settings = self._settings.tachometer
        assert settings
        pulses = tachometer.find_pulses(pulse_signal, settings.least_swing)
        frames = len(pulse_signal)
        rotation = tachometer.measure_rotation(pulses, frames, rate_hz, settings.pulses_per_turn)
        if rotation:
            steady = rotation.change <= TRACKED_WITHIN
            return motion_at(rotation.shaft_hz, steady, self._settings), rotation
        if len(pulses):
            # The count is enough to size the next window, which may hold enough turns.
            self.follow(len(pulses) / settings.pulses_per_turn * rate_hz / frames)
        at_rest = not len(pulses) and not said.running
        return ShaftSpeed(reason="stopped" if at_rest else "speed_unknown"), None

    def _sizes(self, shaft_hz: float) -> Sizes:
        window_s = self._settings.window_s or self._model.window_s(shaft_hz)
        return Sizes(window_s, self._settings.hop_s or window_s, shortest_window_s(shaft_hz))
