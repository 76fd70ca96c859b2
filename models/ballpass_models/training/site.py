"""The default site model: the shipped classifiers, tuned to one machine and taught its defects."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import expit, logit

from ballpass_models.arrays import Floats, Samples
from ballpass_models.batches import in_batches
from ballpass_models.defects import DEFECTS, PARTS, STATES, state_name
from ballpass_models.errors import ModelError
from ballpass_models.examples import Example, Progress, commonest_rate_hz
from ballpass_models.features.sets import EVIDENCE_AND_SHAPE
from ballpass_models.inference import Model, shipped_model
from ballpass_models.observer import RECORDING_TURNS
from ballpass_models.training import export, graft
from ballpass_models.training.familiar import familiar
from ballpass_models.training.mixtures import Mixture, mixtures
from ballpass_models.training.network import fit_networks

SEED = 1
MIN_MIXTURES, MIXTURES = 1000, 5000
MAX_SAMPLES = 7e8  # in all mixtures together; about half a minute of one core
MARGIN = 0.5  # in log-odds, above what the machine gives without the defect
LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.2, 0.99
FALSE_ALARM_COST = 3.0  # beside a miss
MOVING_COST = 0.02  # for each unit of log-odds

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Trained:
    model: Model
    notes: list[str]
    """What the user should know, a sentence each."""


def at_rate(example: Example, rate_hz: float) -> Example:
    """Resampled down to that rate, if it is above it."""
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


def _threshold(shipped: Floats, has: Mask, usual: float) -> float:
    """Where the shipped probability best parts this machine's signals with and without a defect.

    It leaves the usual place only for a clear gain, and falls only on evidence of both kinds.
    """
    odds = logit(shipped.astype(float).clip(1e-9, 1 - 1e-9))
    lowest = LOWEST_THRESHOLD if has.any() and not has.all() else usual
    steps = np.append(np.linspace(logit(lowest), logit(HIGHEST_THRESHOLD), 60), logit(usual))
    false_alarms = (odds[~has] > steps[:, None] - MARGIN).sum(axis=1) / max(1, (~has).sum())
    misses = (odds[has] < steps[:, None]).sum(axis=1) / max(1, has.sum())
    costs = FALSE_ALARM_COST * false_alarms + misses + MOVING_COST * np.abs(steps - logit(usual))
    return round(float(expit(steps[costs.argmin()])), 4)


def _fit(vectors: Samples, labels: Mask, members: int) -> list[Any]:
    return fit_networks(
        vectors, labels, layers=(64, 32), members=members, epochs=30, decay=0.3, seed=SEED
    )


def _halves(made: list[Mixture], folds: list[set[int]]) -> tuple[Mask, Mask]:
    """Two sets of mixtures that share no recording, unless it is the only one of its state."""
    first, second = (np.array([all(f in folds[i] for i in m.parts) for m in made]) for f in (0, 1))
    even = np.arange(len(made)) % 2 == 0
    return first & (even | ~second), second & (~even | ~first)


def _strangers(examples: Sequence[Example], made: list[Mixture]) -> Iterator[tuple[Mask, Mask]]:
    """For each bearing whose defect another has too: its excerpts, and all made without it."""
    bearings = {(e.group, e.defects) for e in examples if e.defects and e.group}
    holders = Counter(defects for _, defects in bearings)
    pure = np.array([m.pure for m in made])
    for group, defects in bearings:
        if holders[defects] > 1:
            holds = np.array([any(examples[i].group == group for i in m.parts) for m in made])
            yield holds & pure & [m.defects == defects for m in made], ~holds


def _held_out(vectors: Samples, labels: Mask, halves: tuple[Mask, Mask]) -> Floats:
    """Probabilities from classifiers fitted on the other half; NaN for a mixture in neither."""
    probabilities = np.full(labels.shape, np.nan)
    for fitting, testing in (halves, halves[::-1]):
        if fitting.any() and testing.any():
            fitted = _fit(vectors[fitting], labels[fitting], members=1)
            answers = [classifier.predict_proba(vectors[testing])[:, 1] for classifier in fitted]
            probabilities[testing] = np.column_stack(answers)
    return probabilities


def mix(examples: Sequence[Example], count: int, progress: Progress) -> list[Mixture]:
    work = partial(mixtures, examples, SEED)
    made = in_batches(work, range(count), progress, "Extracting features", workers=True)
    if not made:
        raise ModelError("no recording passes the quality gate")
    return made


class _Teacher:
    """Fits the site's own classifiers, and grafts each that beats the shipped one held out."""

    def __init__(
        self, examples: Sequence[Example], made: list[Mixture], progress: Progress
    ) -> None:
        self.vectors, self.labels = _table(made)
        halves, damaged = _halves(made, _folds(examples)), self.labels.any(axis=1)
        progress("Fitting", 0, 2)
        self.held_out = _held_out(self.vectors, self.labels, halves)
        progress("Fitting", 1, 2)
        self.fitted = _fit(self.vectors, self.labels, members=4)
        first, second = (self.vectors[half & damaged] for half in halves)
        strangers = [
            (self.vectors[own], self.vectors[damaged & others])
            for own, others in _strangers(examples, made)
        ]
        self.known = familiar(self.vectors[damaged], (first, second), strangers)
        progress("Fitting", 2, 2)

    def score(self, column: int, base: Floats, usual: float, odds: float) -> dict[str, int]:
        tested = ~np.isnan(self.held_out[:, column])
        base, own, has = base[tested], self.held_out[tested, column], self.labels[tested, column]
        return {
            "held_out": int(tested.sum()),
            "shipped_right": int(((base >= usual) == has).sum()),
            "site_right": int(((graft.combine(base, own, odds) >= 0.5) == has).sum()),
        }

    def graft(self, column: int, name: str, shipped: Model, base: Floats, odds: float) -> bytes:
        classifier, vectors = self.fitted[column], self.vectors
        columns = EVIDENCE_AND_SHAPE.columns(shipped.inputs[name])
        converted = export.convert(classifier, vectors.shape[1])
        graph = graft.graft(shipped.graphs[name], columns, converted, odds, self.known)
        own = classifier.predict_proba(vectors)[:, 1] * self.known.trust(vectors)
        yes = graft.combine(base, own, odds)
        return export.verified(name, graph, vectors, np.column_stack([1 - yes, yes]))


def _table(made: list[Mixture]) -> tuple[Samples, Mask]:
    labels = [[defect in m.defects for defect in DEFECTS] for m in made]
    return np.array([m.vector for m in made]), np.array(labels)


def _mixture_count(examples: Sequence[Example]) -> int:
    """Little signal soon repeats itself, and many fast channels take long."""
    worthwhile = 2 * sum(example.turns for example in examples)
    sizes = [e.samples.size * min(1, RECORDING_TURNS / e.turns) for e in examples]
    affordable = MAX_SAMPLES * len(sizes) / sum(sizes)
    return int(max(MIN_MIXTURES, min(MIXTURES, worthwhile, affordable)))


def train_site(examples: Sequence[Example], progress: Progress) -> Trained:
    shipped = shipped_model()
    rate_hz = commonest_rate_hz(examples)
    examples = [at_rate(example, rate_hz) for example in examples]
    states = Counter(example.defects for example in examples)
    teachable = frozenset() in states and len(states) > 1
    count = _mixture_count(examples)
    made = mix(examples, count if teachable else count // 3, progress)
    vectors, labels = _table(made)
    pure = np.array([m.pure for m in made])
    teacher = _Teacher(examples, made, progress) if teachable and labels.any() else None

    graphs, thresholds, scores, notes = dict(shipped.graphs), dict(shipped.thresholds), {}, []
    inputs = dict(shipped.inputs)
    for column, defect in enumerate(DEFECTS):
        name, has, title = f"is{defect}", labels[:, column], f"{defect} ({PARTS[defect]})"
        base = export.run(graphs[name], vectors[:, EVIDENCE_AND_SHAPE.columns(inputs[name])])[:, 1]
        # Excerpts with a made-up machine mixed in say nothing of this one.
        real = pure | labels.any(axis=1)
        threshold = _threshold(base[real], has[real], thresholds[defect])
        if np.mean((base > HIGHEST_THRESHOLD) & pure & ~has) > 0.01:
            notes.append(f"{title}: recordings labelled without it show it clearly; check them.")
        why = "no recording is normal" if has.any() else "no recording has it"
        if teacher and has.any():
            odds = threshold / (1 - threshold)
            scores[defect] = score = teacher.score(column, base, thresholds[defect], odds)
            why = "its own did no better on held-out recordings"
            if score["site_right"] > score["shipped_right"]:
                graphs[name] = teacher.graft(column, name, shipped, base, odds)
                inputs[name] = EVIDENCE_AND_SHAPE.names
                thresholds[defect] = 0.5
                after, before = (
                    score[f"{who}_right"] / score["held_out"] for who in ("site", "shipped")
                )
                notes.append(
                    f"{title}: learnt from these recordings; right on {after:.1%} of held-out "
                    f"excerpts and sums, the shipped classifier on {before:.1%}."
                )
                continue
        tuning = "its threshold suits this machine as it is"
        if threshold != thresholds[defect]:
            thresholds[defect] = threshold
            tuning = f"its threshold is tuned to this machine, at {threshold:.2f}"
        notes.append(f"{title}: keeps the shipped classifier, as {why}; {tuning}.")

    channels = {len(example.samples) for example in examples}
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
            classifier="network",
            channels=channels.pop() if len(channels) == 1 else None,
        )
    return Trained(export.assemble(card, graphs, inputs), notes)
