"""The three defects, and the eight states that they combine to."""

from collections.abc import Iterable
from itertools import combinations

from ballpass_models.errors import ModelError

DEFECTS = ("BPFI", "BPFO", "BSF")
PARTS = {"BPFI": "inner race", "BPFO": "outer race", "BSF": "ball"}
STATES = tuple(frozenset(c) for size in range(4) for c in combinations(DEFECTS, size))


def state_name(defects: Iterable[str]) -> str:
    """Return `normal`, or the defects joined in their fixed order, such as `BPFI+BPFO`."""
    present = set(defects)
    return "+".join(defect for defect in DEFECTS if defect in present) or "normal"


def parse_state(name: str) -> frozenset[str]:
    """The inverse of `state_name`, in any letter case and order."""
    defects = frozenset(part.strip().upper() for part in name.split("+"))
    if defects == {"NORMAL"}:
        return frozenset()
    if not defects <= set(DEFECTS):
        raise ModelError(f"{name!r} is no state: use normal, or BPFI, BPFO and BSF joined by +")
    return defects
