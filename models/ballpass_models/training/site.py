"""The default site model: the shipped classifiers, tuned to one machine and taught its defects."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import fft
from scipy.special import expit, logit

from ballpass_models.arrays import Floats, Samples
from ballpass_models.defects import DEFECTS, PARTS, STATES, state_name
from ballpass_models.errors import ModelError
from ballpass_models.examples import Example, Progress
from ballpass_models.features.sets import EVIDENCE_AND_SHAPE, SETTING_SIZE
from ballpass_models.inference import Model, shipped_model
from ballpass_models.training import export, graft
from ballpass_models.training.mixtures import Mixture, mixtures
from ballpass_models.training.network import fit_networks

SEED = 1
MIXTURES = 5000
BATCHES = 20
MARGIN = 0.5  # in log-odds, above what the machine gives without the defect
HIGHEST_THRESHOLD = 0.99
SPEED_REACH = 1.15  # how far past its recordings' speeds a site's own classifier is trusted


@dataclass(frozen=True)
class Trained:
    model: Model
    notes: list[str]
    """What the user should know, a sentence each."""


def _at_rate(example: Example, rate_hz: float) -> Example:
    if example.rate_hz <= rate_hz:
        return example
    frames = round(example.samples.shape[1] * rate_hz / example.rate_hz)
    spectrum = fft.rfft(example.samples, norm="forward")
    samples = fft.irfft(spectrum, frames, norm="forward").astype(np.float32)
    return replace(example, samples=samples, rate_hz=rate_hz)


def _folds(examples: Sequence[Example]) -> list[set[int]]:
    """The folds in which each recording may serve. Speeds alternate, so sums stay in one fold."""
    folds = []
    for example in examples:
        peers = [other for other in examples if other.defects == example.defects]
        speeds = sorted({round(50 * np.log(other.shaft_hz)) for other in peers})
        if len(speeds) > 1:
            folds.append({speeds.index(round(50 * np.log(example.shaft_hz))) % 2})
        elif len(peers) > 1:
            folds.append({[other is example for other in peers].index(True) % 2})
        else:
            folds.append({0, 1})
    return folds


def _threshold(shipped: Floats, usual: float) -> float:
    """The shipped threshold, or above nearly all that the machine gives without the defect."""
    if not shipped.size:
        return usual
    highest = logit(np.clip(np.quantile(shipped, 0.99), 1e-6, 1 - 1e-6))
    return float(np.clip(expit(highest + MARGIN), usual, HIGHEST_THRESHOLD))


def _fit(vectors: Samples, labels: NDArray[np.bool_], members: int) -> list[Any]:
    return fit_networks(
        vectors, labels, layers=(64, 32), members=members, epochs=30, decay=0.3, seed=SEED
    )


def _held_out(
    vectors: Samples, labels: NDArray[np.bool_], made: list[Mixture], folds: list[set[int]]
) -> Floats:
    """Probabilities from classifiers that saw none of a mixture's recordings; NaN where none."""
    member = np.array([[all(f in folds[i] for i in m.parts) for f in (0, 1)] for m in made])
    both = member.all(axis=1)
    member[both, 0] = np.arange(both.sum()) % 2 == 0
    member[both, 1] = ~member[both, 0]
    probabilities = np.full(labels.shape, np.nan)
    for fitting, testing in (member.T, member.T[::-1]):
        if fitting.any() and testing.any():
            fitted = _fit(vectors[fitting], labels[fitting], members=1)
            answers = [classifier.predict_proba(vectors[testing])[:, 1] for classifier in fitted]
            probabilities[testing] = np.column_stack(answers)
    return probabilities


def _familiar_range(vectors: Samples) -> tuple[Floats, Floats]:
    """Bounds that admit the rate and the speeds of those vectors, and any other feature."""
    low, high = np.full((2, vectors.shape[1]), [[-np.inf], [np.inf]])
    reach = np.log([1.01, SPEED_REACH])
    low[-SETTING_SIZE:] = vectors[:, -SETTING_SIZE:].min(axis=0) - reach
    high[-SETTING_SIZE:] = vectors[:, -SETTING_SIZE:].max(axis=0) + reach
    return low, high


def _mix(examples: Sequence[Example], count: int, progress: Progress) -> list[Mixture]:
    jobs = (delayed(mixtures)(examples, SEED, range(b, count, BATCHES)) for b in range(BATCHES))
    made = []
    for done, batch in enumerate(Parallel(-1, return_as="generator", max_nbytes="32K")(jobs), 1):
        made += batch
        progress("Extracting features", done, BATCHES)
    if not made:
        raise ModelError("no recording passes the quality gate")
    return made


def train_site(examples: Sequence[Example], progress: Progress, count: int = MIXTURES) -> Trained:
    shipped = shipped_model()
    channels = {len(example.samples) for example in examples}
    rate_hz = Counter(example.rate_hz for example in examples).most_common(1)[0][0]
    examples = [_at_rate(example, rate_hz) for example in examples]
    states = Counter(example.defects for example in examples)
    teachable = frozenset().union(*states) if frozenset() in states else frozenset()
    made = _mix(examples, count if teachable else count // 3, progress)
    vectors = np.array([m.vector for m in made])
    labels = np.array([[defect in m.defects for defect in DEFECTS] for m in made])
    pure = np.array([m.pure for m in made])
    if teachable:
        progress("Fitting", 0, 2)
        held_out = _held_out(vectors, labels, made, _folds(examples))
        progress("Fitting", 1, 2)
        fitted = _fit(vectors, labels, members=4)
        progress("Fitting", 2, 2)

    graphs, thresholds, scores, notes = dict(shipped.graphs), dict(shipped.thresholds), {}, []
    for column, defect in enumerate(DEFECTS):
        name, has = f"is{defect}", labels[:, column]
        base = export.run(shipped.graphs[name], vectors[:, : shipped.sizes[name]])[:, 1]
        threshold = _threshold(base[pure & ~has], shipped.thresholds[defect])
        title = f"{defect} ({PARTS[defect]})"
        if threshold == HIGHEST_THRESHOLD:
            notes.append(f"{title}: recordings labelled without it show it clearly; check them.")
        why = "no recording has it" if not has.any() else "no recording is normal"
        if defect in teachable and has.any():
            odds = threshold / (1 - threshold)
            tested = ~np.isnan(held_out[:, column])
            own = graft.combine(base, np.nan_to_num(held_out[:, column]), tested, odds) >= 0.5
            before = ((base >= shipped.thresholds[defect]) == has)[tested]
            after = (own == has)[tested]
            scores[defect] = {
                "held_out": int(tested.sum()),
                "shipped_right": int(before.sum()),
                "site_right": int(after.sum()),
            }
            why = "its own did no better on held-out recordings"
            if after.sum() > before.sum():
                graph = export.convert(fitted[column], vectors.shape[1])
                graph = graft.graft(graphs[name], graph, odds, *_familiar_range(vectors))
                yes = graft.combine(
                    base, fitted[column].predict_proba(vectors)[:, 1], np.ones(1), odds
                )
                graphs[name] = export.verified(
                    name, graph, vectors, np.column_stack([1 - yes, yes])
                )
                thresholds[defect] = 0.5
                notes.append(
                    f"{title}: learnt from these recordings; right on {after.mean():.1%} of "
                    f"held-out excerpts and sums, the shipped classifier on {before.mean():.1%}."
                )
                continue
        tuning = "its threshold suits this machine as it is"
        if threshold > thresholds[defect]:
            thresholds[defect] = round(threshold, 4)
            tuning = f"its threshold is tuned to this machine, at {threshold:.2f}"
        notes.append(f"{title}: keeps the shipped classifier, as {why}; {tuning}.")

    grafted = graphs != shipped.graphs
    digest = hashlib.sha256(b"".join(graphs.values()) + msgspec.json.encode(thresholds))
    speeds = [60 * example.shaft_hz for example in examples]
    card = msgspec.structs.replace(
        shipped.card,
        name=f"site-{digest.hexdigest()[:8]}",
        thresholds=thresholds,
        trained_on={
            "base": shipped.name,
            "recordings": {state_name(state): states[state] for state in STATES if states[state]},
            "excerpts_and_sums": len(made),
            "rate_hz": rate_hz,
            "rpm": [round(min(speeds), 1), round(max(speeds), 1)],
            "seed": SEED,
        },
        scores=scores,
    )
    if grafted:
        card = msgspec.structs.replace(
            card,
            features="evidence+shape",
            features_version=EVIDENCE_AND_SHAPE.version,
            channels=channels.pop() if len(channels) == 1 else None,
        )
    return Trained(export.assemble(card, graphs), notes)
