"""Rebuilds the shipped model from the simulator alone: `make model`."""

from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from ballpass_models.arrays import Floats
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS
from ballpass_models.features.sets import EVIDENCE
from ballpass_models.inference import Model
from ballpass_models.training import export
from ballpass_models.training.curriculum import Lesson, lessons
from ballpass_models.training.monotone import PREVALENCE, fit_trees

SEED = 1
MACHINES = 39_000
HELD_OUT = 10  # every tenth machine
THRESHOLD = 0.5


def calibration_error(probabilities: Floats, labels: NDArray[np.bool_], weights: Floats) -> float:
    """The mean gap between probability and frequency, over ten bins."""
    bins = np.minimum(probabilities * 10, 9).astype(np.intp).ravel()
    gaps = np.bincount(bins, ((probabilities - labels) * weights).ravel())
    return float(np.abs(gaps).sum() / weights.sum())


def build(machines: Sequence[list[Lesson]]) -> Model:
    taught = [lesson for batch in machines for lesson in batch]
    vectors = np.array([lesson.vector for lesson in taught])
    labels = np.array([[defect in lesson.defects for defect in DEFECTS] for lesson in taught])
    weights = np.array([lesson.weight for lesson in taught])[:, None]
    weights = weights * np.where(labels, [PREVALENCE[defect] for defect in DEFECTS], 1)
    testing = np.repeat(np.arange(len(machines)) % HELD_OUT == 0, list(map(len, machines)))
    graphs = {}
    for defect, has, weight in zip(DEFECTS, labels.T, weights.T, strict=True):
        trees = fit_trees(defect, vectors[~testing], has[~testing], weight[~testing], SEED)
        graph, name = export.convert(trees, vectors.shape[1]), f"is{defect}"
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


def rebuild() -> Model:
    jobs = (delayed(lessons)(SEED, number) for number in range(MACHINES))
    return build(Parallel(n_jobs=-1, batch_size=200)(jobs))
