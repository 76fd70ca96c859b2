"""Runs the classifiers on the bearings that a sensor hears, and says which has each defect.

A `Reader` judges the averaged spectra as if they came from one given bearing. `known` chooses among
the readings of stated bearings, and `inferred` works out which bearing to read when none is stated.
"""

from ballpass_models.attribution.inferred import infer
from ballpass_models.attribution.known import choose
from ballpass_models.attribution.reading import Attribution, Reader
from ballpass_models.inference import Model
from ballpass_models.machinery import Machinery
from ballpass_models.observer import Observer


def attribute(
    model: Model, observer: Observer, machinery: Machinery, ratio: float = 1.0
) -> Attribution:
    """Of the observer's mean, if the shaft turns at `ratio` times the speed that it was given."""
    spectra = observer.mean if ratio == 1 else observer.mean.at_speed(ratio)
    reader = Reader(model, observer, machinery, spectra)
    return choose(reader, machinery) if machinery.bearings else infer(reader)
