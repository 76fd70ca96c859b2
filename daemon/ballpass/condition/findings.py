"""Makes one check's finding last: a single jolt neither raises nor clears it."""

from ballpass.condition.debounce import Debounce
from ballpass.config.point_settings import PointSettings
from ballpass_models.diagnosis import RANKS, Finding
from ballpass_models.findings.check import Check, Measurement


def _rank(finding: Finding | None) -> int:
    return RANKS[finding.severity] if finding else 0


class LastingFinding:
    def __init__(self, check: Check, settings: PointSettings, held: Finding | None = None) -> None:
        self.held = held
        self._check = check
        needed = settings.anomaly_after_s if check.slow else settings.raise_after_windows
        self._rising, self._falling = Debounce(needed), Debounce(needed)
        self._mildest: Finding | None = None
        """Of the findings that are counting towards a rise: only that much has lasted."""

    def update(self, measured: Measurement, seconds: float, windows: float) -> None:
        if not self._check.applies(measured):
            return
        amount = seconds if self._check.slow else windows
        found, eased = self._check.find(measured, False), self._check.find(measured, True)
        worse = _rank(found) > _rank(self.held)
        if worse:
            self._mildest = min(found, self._mildest, key=_rank) if self._rising.count else found
        if self._rising.add(worse, amount):
            self.held = self._mildest
        elif self._falling.add(_rank(eased) < _rank(self.held), amount):
            self.held = eased
