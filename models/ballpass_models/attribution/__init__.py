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


def attribute(model: Model, observer: Observer, machinery: Machinery) -> Attribution:
    reader = Reader(model, observer, machinery)
    return choose(reader, machinery) if machinery.bearings else infer(reader)
