"""What outlasts a restart: each point's state, its history, and the outbox."""

from ballpass.store.history import StoredEvent, TrendRow
from ballpass.store.store import Store

__all__ = ["Store", "StoredEvent", "TrendRow"]
