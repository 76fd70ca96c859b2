"""What another thread may see of the running daemon, and do to it."""

import time
from dataclasses import dataclass
from pathlib import Path

from ballpass.acquisition.windows import Window
from ballpass.condition.state import ModelChoice
from ballpass.config.config import Config
from ballpass.config.point_settings import PointSettings
from ballpass.messages import DiagnosisMessage, HealthMessage
from ballpass.service.health import Health
from ballpass.service.point import Point, Sinks
from ballpass.service.roster import Roster
from ballpass_models.inference import Model, load_model


@dataclass(frozen=True)
class PointView:
    name: str
    sent: DiagnosisMessage
    age_s: float
    """Since the message went out."""
    settings: PointSettings
    model: Model

    @property
    def message(self) -> DiagnosisMessage:
        return self.sent.aged(self.age_s)

    @property
    def stale(self) -> bool:
        return self.age_s > self.sent.valid_for_s


class Controls:
    """Every method is thread-safe, and raises `KeyError` for a point that does not exist.

    Looking never waits for the analysis. An action waits for the windows in hand.
    """

    def __init__(self, config: Config, roster: Roster, sinks: Sinks, health: Health) -> None:
        self.config = config
        """As it was at the start; `points()` follows reloads."""
        self.store, self.captures = sinks.store, sinks.captures
        self._roster, self._health = roster, health

    def points(self) -> list[PointView]:
        return [_view(point) for point in self._roster.points.values()]

    def point(self, name: str) -> PointView:
        return _view(self._roster.points[name])

    def window(self, name: str) -> Window | None:
        """A copy of the latest window, if the ring still holds it."""
        return self._roster.points[name].window()

    def health(self) -> HealthMessage | None:
        return self._health.latest

    def acknowledge(self, name: str) -> None:
        with self._roster.lock:
            self._roster.points[name].acknowledge()

    def capture(self, name: str) -> str | None:
        """Save the latest seconds. Returns the capture's id, or None if nothing was saved."""
        with self._roster.lock:
            return self._roster.points[name].capture()

    def reset(self, name: str) -> None:
        with self._roster.lock:
            self._roster.points[name].reset()

    def load_model(self, name: str, folder: Path) -> None:
        """It holds, across restarts too, until the point's `model` key changes.

        Raises `ModelError`, and changes nothing, if the model is bad or does not fit.
        """
        model = load_model(folder)
        with self._roster.lock:
            point = self._roster.points[name]
            plan = point.plan.with_model(model, point.acquisition.rate_hz)
            plan.saved.model = ModelChoice(str(folder.absolute()), str(plan.settings.model))
            point.replan(plan, point.monitor.machine)
            point.announce()
            self._roster.fit_rings()


def _view(point: Point) -> PointView:
    (message, sent_at), plan = point.latest, point.plan
    return PointView(point.name, message, time.monotonic() - sent_at, plan.settings, plan.model)
