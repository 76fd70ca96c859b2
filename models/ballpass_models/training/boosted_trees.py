"""The shipped classifiers: boosted trees that each see their own defect's evidence.

A classifier free to use everything learns the simulator's habits, and errs on real machines. So
each gets few features, and monotonic constraints: more evidence can only raise its probability.
"""

from fnmatch import fnmatchcase

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from ballpass_models.arrays import Floats, Mask, Samples
from ballpass_models.features.sets import EVIDENCE

# Patterns of feature names, "{}" being the defect. A rise in such a feature may only raise the
# probability (1), only lower it (-1), or do either (0). The first pattern that matches counts.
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


def _constraint(defect: str, feature: str) -> int | None:
    """None if the defect's classifier does not see the feature."""
    for direction, patterns in (*_OWN[defect].items(), *_ANY_DEFECT.items()):
        if any(fnmatchcase(feature, pattern.format(defect)) for pattern in patterns.split()):
            return direction
    return None


def fit_trees(
    defect: str, vectors: Samples, has: Mask, weights: Floats, seed: int
) -> HistGradientBoostingClassifier:
    constraints = [_constraint(defect, feature) for feature in EVIDENCE.names]
    # Many small, strongly regularised trees, each split chosen among part of the features, so that
    # no single feature decides: one may read differently on a real machine.
    trees = HistGradientBoostingClassifier(
        max_iter=300,
        learning_rate=0.06,
        max_leaf_nodes=15,
        min_samples_leaf=60,
        l2_regularization=3,
        max_features=0.4,
        early_stopping=False,
        monotonic_cst=[constraint or 0 for constraint in constraints],
        random_state=seed,
    )
    # The features that it must not see are zeroed, since a constant column is never split on.
    return trees.fit(vectors * np.array([c is not None for c in constraints]), has, weights)
