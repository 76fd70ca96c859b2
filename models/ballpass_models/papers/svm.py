"""A support vector machine with a polynomial kernel; pairwise for more than two classes."""

import warnings
from dataclasses import asdict, dataclass
from itertools import combinations, product

import numpy as np
import onnx
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from ballpass_models.arrays import Floats, Indices
from ballpass_models.papers.classifiers import Fitted
from ballpass_models.training.examples import TrainingSet
from ballpass_models.training.export import Graph

FOLDS = 3
MAX_ITERATIONS = 200_000  # bounds the time on classes that overlap
SHARPNESS = 4.0  # puts a vector on the margin at a membership of 0.9
VOTE_WEIGHT = 3.0  # a class one vote behind is a twentieth as likely


@dataclass(frozen=True)
class Kernel:
    """(x . y / features + 1) ** degree."""

    degree: int = 1
    penalty: float = 1.0


# The simplest first, since it wins a tie.
CANDIDATES = tuple(Kernel(*values) for values in product((1, 2, 3), (1.0, 10.0, 100.0)))


def _svm(kernel: Kernel, features: int) -> SVC:
    return SVC(
        C=kernel.penalty,
        kernel="poly",
        degree=kernel.degree,
        gamma=1 / features,
        coef0=1.0,
        decision_function_shape="ovo",
        max_iter=MAX_ITERATIONS,
    )


def _folds(classes: Indices, recordings: Indices) -> Indices:
    """Each class's recordings are dealt out in turn; a class with one is cut in time."""
    folds = np.zeros_like(classes)
    for number in np.unique(classes):
        own = classes == number
        places = np.unique(recordings[own], return_inverse=True)[1]
        in_time = np.arange(places.size) * FOLDS // places.size
        folds[own] = places % FOLDS if places.any() else in_time
    return folds


def _cross_validate(vectors: Floats, classes: Indices, recordings: list[int]) -> Kernel:
    """The candidate with the best mean recall over the classes."""
    folds = PredefinedSplit(_folds(classes, np.array(recordings)))
    if np.bincount(classes).min() < 2:
        return Kernel()

    def recall(kernel: Kernel) -> float:
        answers = cross_val_predict(_svm(kernel, vectors.shape[1]), vectors, classes, cv=folds)
        return float(balanced_accuracy_score(classes, answers))

    return max(CANDIDATES, key=recall)


def _pair_weights(svm: SVC) -> Floats:
    """(support vectors, pairs), from the packed form in which libsvm keeps them."""
    count = svm.classes_.size
    owners = np.repeat(np.arange(count), svm.n_support_)
    weights = svm.dual_coef_
    columns = [
        np.where(owners == first, weights[second - 1], 0)
        + np.where(owners == second, weights[first], 0)
        for first, second in combinations(range(count), 2)
    ]
    return np.column_stack(columns)


def _vote_table(count: int) -> tuple[Floats, Floats]:
    """Votes are `wins @ per_win + base`, where a pair's win is 1 if its first class wins."""
    firsts, seconds = np.eye(count)[np.transpose(list(combinations(range(count), 2)))]
    return firsts - seconds, seconds.sum(axis=0)


def _answers(svm: SVC, vectors: Floats) -> Floats:
    decisions, count = svm.decision_function(vectors), svm.classes_.size
    if count == 2:
        # Unlike a sigmoid this never rounds to 0 or 1, so memberships keep the decisions' order.
        softsign = decisions / (1 / SHARPNESS + np.abs(decisions))
        answers: Floats = np.column_stack([1 - softsign, 1 + softsign]) / 2
    else:
        per_win, base = _vote_table(count)
        answers = softmax(VOTE_WEIGHT * ((decisions > 0) @ per_win + base), axis=1)
    return answers


def _graph(svm: SVC, mean: Floats, spread: Floats) -> onnx.ModelProto:
    graph, count = Graph(mean.size), svm.classes_.size
    scaled = graph.add("Div", graph.add("Sub", graph.double(), mean), spread)
    products = graph.add("MatMul", scaled, svm.gamma * svm.support_vectors_.T)
    kernels = graph.add("Pow", graph.add("Add", products, svm.coef0), float(svm.degree))
    sums = graph.add("MatMul", kernels, _pair_weights(svm))
    decisions = graph.add("Add", sums, svm.intercept_)
    if count == 2:
        size = graph.add("Add", graph.add("Abs", decisions), 1 / SHARPNESS)
        softsign = graph.add("Mul", graph.add("Div", decisions, size), [-0.5, 0.5])
        return graph.finish(graph.add("Add", softsign, 0.5), count)
    per_win, base = _vote_table(count)
    wins = graph.double(graph.add("Greater", decisions, 0.0))
    votes = graph.add("Add", graph.add("MatMul", wins, per_win), base)
    return graph.finish(graph.add("Softmax", graph.add("Mul", votes, VOTE_WEIGHT)), count)


def fit_svm(data: TrainingSet, classes: Indices, fixed: Kernel | None = None) -> Fitted:
    """Standardises and cross-validates; with a `fixed` kernel, it does neither."""
    vectors = data.vectors.astype(float)
    mean, spread = vectors.mean(axis=0), data.spread()
    if fixed:
        mean, spread = np.zeros_like(mean), np.ones_like(spread)
    scaled = (vectors - mean) / spread
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel = fixed or _cross_validate(scaled, classes, [e.sources[0] for e in data.examples])
        svm = _svm(kernel, mean.size).fit(scaled, classes)
    return Fitted(_graph(svm, mean, spread), _answers(svm, scaled), chosen=asdict(kernel))
