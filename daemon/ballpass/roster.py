"""The daemon's points: builds them from a configuration, and again from a changed one."""

import threading
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from ballpass.acquisition import Acquisition
from ballpass.alarms import Flag
from ballpass.config import Config
from ballpass.memory import decode
from ballpass.plans import Plan, plan_point
from ballpass.point import Point, Sinks
from ballpass_models.inference import Model


def plan_points(config: Config, sources: dict[str, Acquisition]) -> list[Plan]:
    models: dict[Path, Model] = {}
    return [
        plan_point(config, name, sources[point.source].channel_count, models)
        for name, point in config.points.items()
    ]


class Roster:
    def __init__(self, sources: dict[str, Acquisition], sinks: Sinks, place: str) -> None:
        """`place` names the store in errors."""
        self.lock = threading.RLock()
        """Held by whoever calls a point's methods."""
        # These are replaced whole, so that other threads may read them without the lock.
        self.points: dict[str, Point] = {}
        self.by_source: dict[str, list[Point]] = {}
        self._listeners: dict[str, list[Point]] = {}
        self._sources, self._sinks, self._place = sources, sinks, place
        self._subscribed: set[str] = set()

    def adopt(self, plans: list[Plan]) -> None:
        """A point that stays keeps its flags, its baseline and its place in the signal."""
        with self.lock:
            plans = [self._resumed(plan) for plan in plans]
            old, points = dict(self.points), {}
            machines: dict[str, dict[str, dict[str, Flag]]] = defaultdict(dict)
            self._sinks.outputs.set_points([plan.name for plan in plans])
            for place, plan in enumerate(plans):
                settings, point = plan.settings, old.pop(plan.name, None)
                machine = machines[settings.machine] if settings.machine else None
                if point and point.plan.settings.source == settings.source:
                    point.replan(plan, machine)
                else:
                    if point:
                        point.close()
                    source = self._sources[settings.source]
                    point = Point(plan, source, self._sinks, machine, place)
                points[plan.name] = point
            for point in old.values():
                point.close()
            for point in points.values():
                point.announce()
            self.points = points
            self.fit_rings()
            self._listen()

    def fit_rings(self) -> None:
        by_source: dict[str, list[Point]] = {name: [] for name in self._sources}
        for point in self.points.values():
            by_source[point.plan.settings.source].append(point)
        for name, points in by_source.items():
            channels = [channel for point in points for channel in point.plan.settings.inputs]
            self._sources[name].ring.keep(channels, max((p.ring_s for p in points), default=0.0))
        self.by_source = by_source

    def _resumed(self, plan: Plan) -> Plan:
        if point := self.points.get(plan.name):
            return plan.resumed(point.plan.saved)
        stored = self._sinks.store.load_state(plan.name)
        return plan.resumed(decode(stored, f"{self._place}: the state of point {plan.name}"))

    def _listen(self) -> None:
        listeners = defaultdict(list)
        for point in self.points.values():
            for topic in point.inputs.topics:
                listeners[topic].append(point)
        self._listeners = dict(listeners)
        for topic in listeners.keys() - self._subscribed:
            self._subscribed.add(topic)
            self._sinks.outputs.subscribe(topic, partial(self._receive, topic))

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        for point in self._listeners.get(topic, ()):
            point.inputs.receive(topic, payload, retained, time.monotonic())
