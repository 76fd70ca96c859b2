"""Training sets from bare vectors."""

from ballpass_models.training.examples import Example, TrainingSet


def training_set(vectors, states=None):
    """Each vector counts as a recording of its own."""
    rows = zip(vectors, states or [frozenset()] * len(vectors), strict=True)
    return TrainingSet(Example(vector, state, (at,)) for at, (vector, state) in enumerate(rows))
