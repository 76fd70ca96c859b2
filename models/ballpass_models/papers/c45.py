"""Quinlan's C4.5 decision tree (release 8) for continuous features with no missing values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, xlogy

from ballpass_models.arrays import Floats, Indices, Samples

# These two are C4.5's defaults: the fewest cases in a branch, and the confidence for pruning.
MIN_CASES = 2
CONFIDENCE = 0.25
MAX_DEPTH = 200  # keeps the recursion within Python's limit
_SMALL = 1e-6  # gains and ratios that differ by less are equal
_PRUNING_SLACK = 0.1  # of an error, in favour of the smaller tree


@dataclass(frozen=True)
class Node:
    counts: Indices
    """The training cases of each class that reach it."""
    branches: tuple["Node", ...] = ()
    """For values of the feature up to the threshold, and above it. A leaf has none."""
    feature: int = 0
    threshold: float = 0.0

    def leaves(self) -> list["Node"]:
        return [leaf for branch in self.branches for leaf in branch.leaves()] or [self]

    def leaf_for(self, vector: Samples) -> "Node":
        if not self.branches:
            return self
        return self.branches[int(vector[self.feature] > self.threshold)].leaf_for(vector)

    @property
    def errors(self) -> int:
        """On the training cases, if it were a leaf."""
        return int(self.counts.sum() - self.counts.max())


def _information(counts: Indices) -> Floats:
    """The entropy in bits of counts along the last axis, times their total."""
    total = counts.sum(axis=-1)
    bits: Floats = (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2)
    return bits


def _best_cut(values: Samples, classes: Indices, counts: Indices) -> tuple[float, float, float]:
    """One feature's gain, gain ratio and cut. The gain is not positive if no cut is worth it."""
    cases, order = values.size, values.argsort()
    ordered = values[order]
    # C4.5 asks of each branch a tenth of the mean class, within these bounds.
    fewest = min(25, max(MIN_CASES, 0.1 * cases / counts.size))
    sizes = np.flatnonzero(ordered[:-1] < ordered[1:]) + 1
    sizes = sizes[(sizes >= fewest - _SMALL) & (cases - sizes >= fewest - _SMALL)]
    if not sizes.size:
        return 0.0, 0.0, 0.0
    low = np.cumsum(classes[order, None] == np.arange(counts.size), axis=0)[sizes - 1]
    gains = (_information(counts) - _information(low) - _information(counts - low)) / cases
    best = int(np.argmax(gains >= gains.max() - _SMALL))
    size = sizes[best]
    # Release 8's correction: subtract the bits needed to say which of the cuts was chosen.
    gain = float(gains[best]) - math.log2(sizes.size) / cases
    ratio = gain * cases / float(_information(np.array([size, cases - size])))
    return gain, ratio, (ordered.item(size - 1) + ordered.item(size)) / 2


def extra_errors(cases: int, errors: int) -> float:
    """How far the upper confidence limit of a leaf's errors lies above those that it made."""
    if not errors:
        return float(cases * (1 - CONFIDENCE ** (1 / cases)))
    if errors + 0.5 >= cases:
        return cases - errors
    z, share = float(ndtri(1 - CONFIDENCE)), (errors + 0.5) / cases
    reach = z * math.sqrt(share * (1 - share) / cases + (z / (2 * cases)) ** 2)
    return cases * (share + z * z / (2 * cases) + reach) / (1 + z * z / cases) - errors


def _pessimistic_errors(tree: Node) -> float:
    return sum(n.errors + extra_errors(int(n.counts.sum()), n.errors) for n in tree.leaves())


@dataclass(frozen=True)
class _Cases:
    """The training set. Its methods take the rows that reach a node."""

    vectors: Samples
    classes: Indices
    class_count: int

    def leaf(self, rows: Indices) -> Node:
        return Node(np.bincount(self.classes[rows], minlength=self.class_count))

    def part(self, rows: Indices, feature: int, threshold: float) -> tuple[Indices, Indices]:
        low = self.vectors[rows, feature] <= threshold
        return rows[low], rows[~low]

    def grow(self, rows: Indices, depth: int) -> Node:
        leaf = self.leaf(rows)
        if not leaf.errors or depth == MAX_DEPTH:
            return leaf
        classes = self.classes[rows]
        gains, ratios, cuts = np.transpose(
            [_best_cut(values, classes, leaf.counts) for values in self.vectors[rows].T]
        )
        useful = gains > _SMALL
        if not useful.any():
            return leaf
        # Only cuts of at least average gain compete: the ratio alone favours very uneven ones.
        ratios[~useful | (gains < gains[useful].mean() - 1e-3)] = -1
        feature = int(np.argmax(ratios >= ratios.max() - _SMALL))
        # The threshold is a value that occurs, anywhere in the training set.
        column = self.vectors[:, feature].astype(float)
        threshold = float(column[column <= cuts[feature]].max())
        branches = [self.grow(part, depth + 1) for part in self.part(rows, feature, threshold)]
        tree = Node(leaf.counts, tuple(branches), feature, threshold)
        return tree if sum(node.errors for node in tree.leaves()) < leaf.errors else leaf

    def refill(self, tree: Node, rows: Indices) -> Node:
        """The same tests, with the counts of other rows."""
        branches = map(self.refill, tree.branches, self.part(rows, tree.feature, tree.threshold))
        return replace(tree, counts=self.leaf(rows).counts, branches=tuple(branches))

    def prune(self, tree: Node, rows: Indices) -> Node:
        """Replace a subtree by a leaf, or by its larger branch, if that is likely to err less."""
        if not tree.branches:
            return tree
        lows, highs = self.part(rows, tree.feature, tree.threshold)
        low, high = map(self.prune, tree.branches, (lows, highs))
        kept = replace(tree, branches=(low, high))
        leaf, raised = Node(tree.counts), self.refill(low if lows.size > highs.size else high, rows)
        as_kept, as_leaf, as_raised = map(_pessimistic_errors, (kept, leaf, raised))
        if as_leaf <= min(as_kept, as_raised) + _PRUNING_SLACK:
            return leaf
        return self.prune(raised, rows) if as_raised <= as_kept + _PRUNING_SLACK else kept


def fit_tree(vectors: Samples, classes: Indices) -> Node:
    """Classes are counted from 0."""
    cases, rows = _Cases(vectors, classes, int(classes.max()) + 1), np.arange(len(classes))
    return cases.prune(cases.grow(rows, 0), rows)


def rules(
    tree: Node, features: Sequence[str], classes: Sequence[str], tests: tuple[str, ...] = ()
) -> Iterator[str]:
    """A sentence for each leaf."""
    if tree.branches:
        for branch, sign in zip(tree.branches, ("<=", ">"), strict=True):
            test = f"{features[tree.feature]} {sign} {tree.threshold:.6g}"
            yield from rules(branch, features, classes, (*tests, test))
    else:
        condition = f"if {' and '.join(tests)} then" if tests else "always"
        cases = f"{tree.counts.sum()} cases, {tree.errors} wrong"
        yield f"{condition} {classes[int(tree.counts.argmax())]} ({cases})"
