"""The one way in which the daemon decides that something lasts."""


class Debounce:
    """Counts up while a condition holds and down while it does not, so that odd moments fade."""

    def __init__(self, needed: float) -> None:
        self.needed = needed
        self.count = 0.0

    def add(self, holds: bool, amount: float) -> bool:
        """Returns whether the condition has lasted, and then starts again from zero."""
        self.count = max(0.0, self.count + (amount if holds else -amount))
        if not self.reaches(self.needed):
            return False
        self.reset()
        return True

    def reaches(self, count: float) -> bool:
        # A window is a whole number of samples, and so may fall just short of its nominal length.
        return self.count >= count * (1 - 1e-3)

    def reset(self) -> None:
        self.count = 0.0
