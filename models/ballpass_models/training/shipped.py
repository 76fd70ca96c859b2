"""Rebuilds the shipped model from the simulator alone: `make model`."""

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from ballpass_models.arrays import Floats, Samples
from ballpass_models.card import Card
from ballpass_models.defects import DEFECTS
from ballpass_models.features.sets import EVIDENCE
from ballpass_models.inference import SHIPPED, Model
from ballpass_models.training import export
from ballpass_models.training.curriculum import lesson
from ballpass_models.training.network import fit_networks

SEED = 1
MACHINES = 100_000
THRESHOLD = 0.5

Labels = NDArray[np.bool_]


def simulate_lessons(seed: int, machines: int) -> tuple[Samples, Labels, NDArray[np.int_]]:
    """Feature vectors, their defects, and the number of the machine that each came from."""
    lessons = Parallel(n_jobs=-1, batch_size=200)(
        delayed(lesson)(seed, number) for number in range(machines)
    )
    rows = [
        (vector, [defect in made.defects for defect in DEFECTS], number)
        for number, made in enumerate(lessons)
        for vector in made.vectors
    ]
    vectors, labels, numbers = map(np.array, zip(*rows, strict=True))
    return vectors, labels, numbers


def _calibrate(classifier: Pipeline, vectors: Samples, has: Labels) -> None:
    """Platt's scaling, folded into the last layer."""
    odds = logit(classifier.predict_proba(vectors)[:, [1]].astype(float).clip(1e-7, 1 - 1e-7))
    scaling = LogisticRegression(C=100).fit(odds, has)
    network, slope = classifier[-1], scaling.coef_.item()
    network.coefs_[-1] = network.coefs_[-1] * slope
    network.intercepts_[-1] = network.intercepts_[-1] * slope + scaling.intercept_.item()


def calibration_error(probabilities: Floats, labels: Labels) -> float:
    """The mean gap between probability and frequency, over ten bins."""
    bins = np.minimum(probabilities * 10, 9).astype(np.intp).ravel()
    return float(np.abs(np.bincount(bins, (probabilities - labels).ravel())).sum() / bins.size)


def build(vectors: Samples, labels: Labels, numbers: NDArray[np.int_]) -> Model:
    calibrating, testing = numbers % 20 == 0, numbers % 20 == 1
    fitting = ~calibrating & ~testing
    classifiers = fit_networks(
        vectors[fitting],
        labels[fitting],
        layers=(64, 32),
        members=4,
        epochs=30,
        decay=0.05,
        seed=SEED,
    )
    graphs = {}
    for defect, classifier, has in zip(DEFECTS, classifiers, labels.T, strict=True):
        _calibrate(classifier, vectors[calibrating], has[calibrating])
        graph = export.convert(classifier, vectors.shape[1])
        expected = classifier.predict_proba(vectors)
        graphs[f"is{defect}"] = export.verified(f"is{defect}", graph, vectors, expected)
    tested = np.column_stack([export.run(g, vectors[testing])[:, 1] for g in graphs.values()])
    named, truth = tested >= THRESHOLD, labels[testing]
    card = Card(
        name="shipped-1",
        features="evidence",
        features_version=EVIDENCE.version,
        classifier="network",
        strategy="ova-sums",
        channels=None,
        rate_hz=(3500, 1_000_000),
        rpm=(30, 30_000),
        thresholds=dict.fromkeys(DEFECTS, THRESHOLD),
        trained_on={"source": "simulator", "seed": SEED, "machines": int(numbers.max()) + 1},
        scores={
            "on": "single windows and averages of simulated machines held out of training",
            "exact": round(float((named == truth).all(axis=1).mean()), 4),
            "sound_called_damaged": round(float(named[~truth.any(axis=1)].any(axis=1).mean()), 4),
            "calibration_error": round(calibration_error(tested, truth), 4),
        },
    )
    return export.assemble(card, graphs)


if __name__ == "__main__":
    model = build(*simulate_lessons(SEED, MACHINES))
    export.save(model, SHIPPED)
    print(f"Wrote {SHIPPED}: {model.card.scores}")
