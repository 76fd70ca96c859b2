"""A live driver from another package, whose mishaps a test orders through a file."""

import time
from pathlib import Path

import numpy as np

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.recordings import open_recording
from ballpass_drivers.registry import Driver
from ballpass_drivers.source import Block, Source, SourceSettings
from support.paths import python_path

PACE = 10


class LiveSettings(SourceSettings, frozen=True, kw_only=True):
    file: Path
    orders: Path
    sensitivity_mv_per_g: float = 100.0


class Live(Source):
    """Loops a recording with no gap, ten times faster than real time."""

    requested_rate_hz = 11_000.0

    def __init__(self, settings):
        self.settings = settings

    def open(self):
        if self._order() == "unplug":
            raise DeviceError("nothing is plugged in")
        with open_recording(self.settings.file) as recording:
            self.samples, self.rate_hz, self.index = recording.read(), recording.rate_hz, 0

    def read(self, timeout_s):
        time.sleep(0.25 / PACE)
        while (order := self._order()) == "hang":
            time.sleep(0.05)
        if order == "unplug":
            raise DeviceError("it was unplugged")
        lost = round(self.rate_hz) if order == "overrun" else 0
        if lost:
            self.settings.orders.unlink()
        start, self.index = self.index + lost, self.index + lost + round(0.25 * self.rate_hz)
        samples = self.samples.take(np.arange(start, self.index), axis=1, mode="wrap")
        now = time.time() + (float(order) if order[1:].isdigit() else 0)
        faulty = frozenset([0] if order == "open" else [])
        return Block(samples, ("g",), self.rate_hz, start, now, bool(lost), lost, faulty=faulty)

    def close(self):
        self.samples = None

    def _order(self):
        try:
            return self.settings.orders.read_text()
        except FileNotFoundError:
            return ""


DRIVER = Driver(LiveSettings, Live)


def plug_in(plant, name, file):
    """Give a plant this driver, and a source and point of that name. Returns the orders' file."""
    package = plant.folder / "packages" / "live-1.dist-info"
    package.mkdir(parents=True, exist_ok=True)
    (package / "METADATA").write_text("Name: live\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[ballpass.drivers]\nlive = {__name__}:DRIVER\n")
    plant.environment["PYTHONPATH"] = python_path(package.parent, Path(__file__).parents[1])
    orders = plant.folder / f"{name}.orders"
    plant.sources[name] = {"driver": "live", "file": file, "orders": orders}
    plant.point(name, name)
    return orders
