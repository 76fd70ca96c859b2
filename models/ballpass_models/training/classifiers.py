"""The classifiers that a strategy can use. Each takes two classes or more, counted from 0."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ballpass_models.arrays import Floats, Indices
from ballpass_models.inference import INPUT
from ballpass_models.training import c45, export
from ballpass_models.training.graphs import Graph
from ballpass_models.training.lessons import SEED, Lessons

NETWORK_STEPS = 600
NETWORK_BATCH = 128
_TIE_BREAK = 1e-5  # a leaf with equal counts goes to the earlier class, as in C4.5


@dataclass(frozen=True)
class Fitted:
    graph: onnx.ModelProto
    answers: Floats
    """What the trained classifier, not the graph, gives for each lesson and class."""
    tree: c45.Node | None = None
    chosen: dict[str, float] | None = None
    """Its parameters, where the data chose them."""


def fit_naive_bayes(lessons: Lessons, classes: Indices, equal_priors: bool = False) -> Fitted:
    """Gaussian, with a mean and a variance for each class and feature."""
    vectors, counts = lessons.vectors.astype(float), np.bincount(classes)
    rows = [np.flatnonzero(classes == number) for number in range(counts.size)]
    means = np.array([vectors[own].mean(axis=0) for own in rows])
    spreads = np.array([lessons.spread(own) for own in rows])
    offsets = (0 if equal_priors else np.log(counts)) - np.log(spreads).sum(axis=1)
    distances = (((vectors[:, None] - means) / spreads) ** 2).sum(axis=2)

    graph = Graph(vectors.shape[1])
    stacked = graph.add("Unsqueeze", graph.double(), [1])
    deviations = graph.add("Div", graph.add("Sub", stacked, means), spreads)
    squares = graph.add("ReduceSumSquare", deviations, [2], keepdims=0)
    logs = graph.add("Sub", offsets, graph.add("Mul", squares, 0.5))
    finished = graph.finish(graph.add("Softmax", logs), counts.size)
    return Fitted(finished, softmax(offsets - distances / 2, axis=1))


def _shares(leaf: c45.Node) -> Floats:
    shares = leaf.counts / leaf.counts.sum() * (1 - _TIE_BREAK * np.arange(leaf.counts.size))
    normalised: Floats = shares / shares.sum()
    return normalised


def _tree_graph(tree: c45.Node, size: int) -> onnx.ModelProto:
    nodes, tests, weights = [tree], [], []
    for number, node in enumerate(nodes):
        if split := node.split:
            tests.append(("BRANCH_LEQ", split.feature, split.threshold, len(nodes), len(nodes) + 1))
            nodes += [split.low, split.high]
        else:
            tests.append(("LEAF", 0, 0.0, 0, 0))
            weights += [(number, *share) for share in enumerate(_shares(node).tolist())]
    modes, features, thresholds, lows, highs = zip(*tests, strict=True)
    leaves, classes, shares = zip(*weights, strict=True)
    graph = Graph(size)
    # The regressor gives the leaves' shares as they are; the classifier treats two classes apart.
    answers = graph.add(
        "TreeEnsembleRegressor",
        INPUT,
        domain="ai.onnx.ml",
        n_targets=tree.counts.size,
        nodes_treeids=[0] * len(nodes),
        nodes_nodeids=list(range(len(nodes))),
        nodes_modes=modes,
        nodes_featureids=features,
        nodes_values=thresholds,
        nodes_truenodeids=lows,
        nodes_falsenodeids=highs,
        target_treeids=[0] * len(leaves),
        target_nodeids=leaves,
        target_ids=classes,
        target_weights=shares,
    )
    return graph.finish(graph.double(answers), tree.counts.size)


def fit_c45(lessons: Lessons, classes: Indices) -> Fitted:
    tree = c45.fit_tree(lessons.vectors, classes)
    answers = np.array([_shares(c45.leaf_of(tree, vector)) for vector in lessons.vectors])
    return Fitted(_tree_graph(tree, lessons.vectors.shape[1]), answers, tree)


def fit_network(lessons: Lessons, classes: Indices) -> Fitted:
    vectors = lessons.vectors
    scaler = StandardScaler().fit(vectors)
    scaler.scale_ = lessons.spread()
    epochs = math.ceil(NETWORK_STEPS / math.ceil(len(vectors) / NETWORK_BATCH))
    network = MLPClassifier(
        (64, 32),
        alpha=0.3,
        batch_size=min(NETWORK_BATCH, len(vectors)),
        learning_rate_init=2e-3,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=SEED,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaler.transform(vectors), classes)
    pipeline = make_pipeline(scaler, network)
    return Fitted(export.convert(pipeline, vectors.shape[1]), pipeline.predict_proba(vectors))
