"""Errors whose one-line message tells the user what to mend."""


class ModelError(ValueError):
    """A bearing, a model or a training set cannot be used as given."""
