"""Rebuilds the shipped model from the simulator alone: `make model`."""

from itertools import chain

import numpy as np
from joblib import Parallel, delayed
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

from ballpass_models.arrays import Floats, Mask
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS
from ballpass_models.features.sets import EVIDENCE
from ballpass_models.inference import INPUT, Model
from ballpass_models.training import export
from ballpass_models.training.boosted_trees import fit_trees
from ballpass_models.training.examples import SEED, TrainingSet
from ballpass_models.training.synthetic_dataset import machine_examples

MACHINES = 39_000
HELD_OUT = 10  # every tenth machine
THRESHOLD = 0.5
# The weight of an example that has the defect. In plants outer races fail most often and balls
# least, which the shares of our machines do not reflect.
PREVALENCE = {"BPFI": 0.75, "BPFO": 0.9, "BSF": 0.7}


def calibration_error(probabilities: Floats, labels: Mask, weights: Floats) -> float:
    """Expected calibration error: the mean gap between probability and frequency, in ten bins."""
    bins = np.minimum(probabilities * 10, 9).astype(np.intp).ravel()
    gaps = np.bincount(bins, ((probabilities - labels) * weights).ravel())
    return float(np.abs(gaps).sum() / weights.sum())


def rebuild() -> Model:
    jobs = (delayed(machine_examples)(SEED, number) for number in range(MACHINES))
    machines = Parallel(n_jobs=-1, batch_size=200)(jobs)
    data = TrainingSet(chain.from_iterable(machines))
    vectors, labels = data.vectors, data.labels
    weights = np.array([[example.weight] for example in data.examples])
    weights = weights * np.where(labels, [PREVALENCE[defect] for defect in DEFECTS], 1)
    testing = np.repeat(np.arange(len(machines)) % HELD_OUT == 0, list(map(len, machines)))
    graphs, inputs = {}, [(INPUT, FloatTensorType([None, vectors.shape[1]]))]
    for defect, has, weight in zip(DEFECTS, labels.T, weights.T, strict=True):
        trees = fit_trees(defect, vectors[~testing], has[~testing], weight[~testing], SEED)
        name, options = f"is{defect}", {"zipmap": False}  # a tensor of probabilities, not a map
        graph = to_onnx(trees, None, "classifier", inputs, export.OPSETS, options)
        graphs[name] = export.verified(name, graph, vectors, trees.predict_proba(vectors))
    tested = np.column_stack([export.run(g, vectors[testing])[:, 1] for g in graphs.values()])
    truth, weights = labels[testing], weights[testing]
    exact = ((tested >= THRESHOLD) == truth).all(axis=1).mean()
    card = Card(
        name="shipped-1",
        features="evidence",
        classifier="boosted-trees",
        strategy="ova-sums",
        channels=None,
        rate_hz=(3500, 1_000_000),
        rpm=(30, 30_000),
        thresholds=dict.fromkeys(DEFECTS, THRESHOLD),
        trained_on={"source": "simulator", "seed": SEED, "machines": len(machines)},
        scores={
            "on": "simulated machines held out of training",
            "exact": round(float(exact), 4),
            "calibration_error": round(calibration_error(tested, truth, weights), 4),
        },
    )
    return export.assemble(card, graphs, dict.fromkeys(graphs, EVIDENCE.names))
