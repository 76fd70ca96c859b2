"""The shipped classifiers: boosted trees that each see their own defect's evidence.

A classifier free to use everything learns the simulator's habits, and errs on real machines. So
each gets few features, and more evidence can only ever raise its probability.
"""

from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from ballpass_models.arrays import Floats, Samples
from ballpass_models.features.evidence.vector import NAMES

# Patterns of feature names, "{}" being the defect, and which way each may move the probability.
# The first that matches counts; 0 is either way.
_ANY_DEFECT = {
    1: "{}.line? {}.score {}.*depth* {}.*overtones",
    -1: "{}.slip {}.borrowed leftover.line leftover.depth",
    0: "turns averaged bands bandwidth shaft.support shaft.anchored shaft.depth {}.* "
    "B*.depth B*.mean_depth B*.score",
}
_OWN = {
    "BPFI": {1: "BPFI.sidebands"},
    "BPFO": {
        1: "plain.low* plain.contrast plain.high_most",
        -1: "leftover.plain* plain.cage_lines",
        0: "rate plain.reach",
    },
    "BSF": {
        1: "cage.line[12] cage.depth? cage.sidebands *.ball* *.bursts[12]",
        0: "cage.* leftover.line leftover.depth shaft.line? mean.*",
    },
}


# In plants outer races fail most often and balls least, which our machines' shares do not reflect.
PREVALENCE = {"BPFI": 0.75, "BPFO": 0.9, "BSF": 0.7}


def directions(defect: str) -> list[int | None]:
    """For each feature, its direction; None if the defect's classifier does not see it."""
    rules = [
        (pattern.format(defect), direction)
        for table in (_OWN[defect], _ANY_DEFECT)
        for direction, patterns in table.items()
        for pattern in patterns.split()
    ]
    return [next((way for rule, way in rules if fnmatchcase(name, rule)), None) for name in NAMES]


def fit_trees(
    defect: str, vectors: Samples, has: NDArray[np.bool_], weights: Floats, seed: int
) -> HistGradientBoostingClassifier:
    ways = directions(defect)
    trees = HistGradientBoostingClassifier(
        max_iter=300,
        learning_rate=0.06,
        max_leaf_nodes=15,
        min_samples_leaf=60,
        l2_regularization=3,
        max_features=0.4,
        early_stopping=False,
        monotonic_cst=[way or 0 for way in ways],
        random_state=seed,
    )
    # A constant column is never split on, so the trees still take the whole vector.
    return trees.fit(vectors * np.array([way is not None for way in ways]), has, weights)
