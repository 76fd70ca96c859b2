"""The daemon's points: builds them from a configuration, and again from a changed one."""

import threading
import time
from collections import defaultdict
from functools import partial

from ballpass.acquisition.acquisition import Acquisition
from ballpass.acquisition.speed import SpeedSource
from ballpass.condition.alarms import Flag
from ballpass.condition.state import decode
from ballpass.config.point_settings import TopicSettings
from ballpass.outputs import Callback
from ballpass.service.plans import Plan
from ballpass.service.point import Point, Sinks


class Roster:
    def __init__(self, sources: dict[str, Acquisition], sinks: Sinks, place: str) -> None:
        """`place` names the store in errors."""
        self.lock = threading.RLock()
        """Held by whoever calls a point's methods."""
        # These are replaced whole, so that other threads may read them without the lock.
        self.points: dict[str, Point] = {}
        self.by_source: dict[str, list[Point]] = {}
        self._sources, self._sinks, self._place = sources, sinks, place
        self._machines: dict[str, dict[str, dict[str, Flag]]] = defaultdict(dict)
        self._callbacks: dict[tuple[SpeedSource, TopicSettings], Callback] = {}

    def adopt(self, plans: list[Plan]) -> None:
        """A point that stays keeps its flags, its baseline and its place in the signal.

        New and changed points publish at their next tick.
        """
        with self.lock:
            plans = [self._resumed(plan) for plan in plans]
            old, points = dict(self.points), {}
            members = {(plan.settings.machine, plan.name) for plan in plans}
            for name, flags in self._machines.items():
                for gone in [point for point in flags if (name, point) not in members]:
                    del flags[gone]
            self._sinks.outputs.set_points([plan.name for plan in plans])
            for place, plan in enumerate(plans):
                settings, point = plan.settings, old.pop(plan.name, None)
                machine = self._machines[settings.machine] if settings.machine else None
                if point and point.plan.settings.source == settings.source:
                    if plan.differs(point.plan):
                        point.replan(plan, machine)
                else:
                    if point:
                        point.close()
                    source = self._sources[settings.source]
                    point = Point(plan, source, self._sinks, machine, place)
                points[plan.name] = point
            for point in old.values():
                point.close()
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
        outputs, callbacks = self._sinks.outputs, {}
        for point in self.points.values():
            for topic in filter(None, (point.plan.settings.speed, point.plan.settings.running)):
                key = point.monitor.speed, topic
                if key in self._callbacks:
                    callbacks[key] = self._callbacks.pop(key)
                else:
                    callbacks[key] = partial(_receive, point.monitor.speed, topic)
                    outputs.subscribe(topic.topic, callbacks[key])
        for (_, topic), callback in self._callbacks.items():
            outputs.unsubscribe(topic.topic, callback)
        self._callbacks = callbacks


def _receive(speed: SpeedSource, topic: TopicSettings, payload: bytes, retained: bool) -> None:
    speed.receive(topic, payload, retained, time.monotonic())
