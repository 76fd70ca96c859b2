"""The tables [store] and [captures]."""

from typing import Annotated

import msgspec

from ballpass.config.tables import Settings

Count = Annotated[int, msgspec.Meta(ge=1, le=100_000_000)]


class StoreSettings(Settings, frozen=True, kw_only=True):
    outbox_messages_per_point: Count = 50_000
    events_per_point: Count = 10_000
    trends_per_point: Count = 100_000
    trend_hours_per_point: Count = 87_660


class CaptureSettings(Settings, frozen=True, kw_only=True):
    space_mb: Annotated[float, msgspec.Meta(ge=0)] = 1000.0
    """0 turns captures off."""
    keep_free_mb: Annotated[float, msgspec.Meta(ge=0)] = 200.0
