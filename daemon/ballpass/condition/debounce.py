"""The one way in which the daemon decides that something lasts."""


class Debounce:
    """Rises while a condition holds and drains while it does not, so that odd moments fade."""

    def __init__(self, needed: float) -> None:
        self.needed = needed
        self.level = 0.0

    def add(self, holds: bool, amount: float) -> bool:
        """Returns whether the condition has lasted, and then starts again from nothing."""
        self.level = max(0.0, self.level + (amount if holds else -amount))
        if not self.reaches(self.needed):
            return False
        self.level = 0.0
        return True

    def reaches(self, level: float) -> bool:
        # A window is a whole number of samples, and so may fall a hair short.
        return self.level >= level * (1 - 1e-3)
