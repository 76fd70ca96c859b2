"""What a point remembers across restarts, and its stored form."""

import hashlib
import logging
import re

import msgspec

from ballpass.condition.alarms import Flag
from ballpass.condition.baseline import Baseline
from ballpass.config.point_settings import PointSettings
from ballpass.messages import refuse_newer
from ballpass_drivers.source import SourceSettings

log = logging.getLogger(__name__)

VERSION = 1
# A count is stored this far ahead, so that it still rises after a power cut.
COUNT_RESERVE = 10_000
_SCALING_KEY = re.compile("sensitivity|scale|unit|channel")


class PointState(msgspec.Struct):
    """A point's flags and baseline. It has one for live signal, and another for replays."""

    setup: str = ""
    flags: dict[str, Flag] = {}
    baseline: Baseline = msgspec.field(default_factory=Baseline)
    acknowledged: bool = False
    since_capture_s: float | None = None

    def clear(self) -> None:
        """The bearing is new."""
        self.flags, self.baseline, self.acknowledged = {}, Baseline(), False
        self.since_capture_s = None

    def adopt(self, setup: str) -> bool:
        """Drop the amplitudes of another set-up, and say if there were any. Flags stay."""
        changed, self.setup = self.setup not in ("", setup), setup
        if changed:
            self.baseline = Baseline()
            for flag in self.flags.values():
                flag.onsets, flag.amplitude, flag.peak, flag.level = {}, 0.0, 0.0, None
        return changed


class ModelChoice(msgspec.Struct):
    """A model loaded while running. It holds until the configuration names another."""

    folder: str
    instead_of: str


class StoredState(msgspec.Struct):
    version: int = VERSION
    count: int = 0
    live: PointState = msgspec.field(default_factory=PointState)
    replayed: PointState = msgspec.field(default_factory=PointState)
    model: ModelChoice | None = None

    def encode(self, count: int, *, last: bool = False) -> bytes:
        self.count = count if last else count + COUNT_RESERVE
        return msgspec.json.encode(self)

    def is_running_out(self, count: int) -> bool:
        return count > self.count - COUNT_RESERVE // 2


def decode(data: bytes | None, place: str) -> StoredState:
    if data is None:
        return StoredState()
    try:
        refuse_newer(data, VERSION, place)
        return msgspec.json.decode(data, type=StoredState)
    except msgspec.DecodeError as error:
        log.error("%s is damaged, so its flags and baseline start afresh: %s", place, error)
        return StoredState()


def setup_of(point: PointSettings, driver: str, source: SourceSettings) -> str:
    """Changes with the point's channels, their sensitivity or its bearing, and nothing else."""
    scaling = {}
    for key, value in msgspec.structs.asdict(source).items():
        if value is not None and _SCALING_KEY.search(key):
            # A list has an entry for each channel, and those of other points do not matter.
            whole = not isinstance(value, tuple | list) or len(value) <= max(point.channels)
            scaling[key] = value if whole else [value[channel] for channel in point.channels]
    facts = (driver, scaling, point.channels, point.bearing.build())
    return hashlib.sha256(msgspec.json.encode(facts, enc_hook=str, order="sorted")).hexdigest()[:16]
