import json

import numpy as np
import pytest

from ballpass_models.papers import c45
from ballpass_models.papers.classifiers import fit_c45
from ballpass_models.training import export
from support import j48
from support.examples import training_set

J48 = json.loads(j48.KEPT.read_text())


def sentences(values, classes):
    tree = c45.fit_tree(np.float32(values)[:, None], np.array(classes))
    return list(c45.rules(tree, ["x"], ["no", "yes"]))


@pytest.mark.parametrize("seed", range(len(J48)))
def test_the_onnx_tree_predicts_what_wekas_j48_did(seed):
    vectors, classes, tests = j48.data(seed)
    fitted = fit_c45(training_set(vectors), classes)
    answers = export.run(fitted.graph.SerializeToString(), tests)
    assert "".join(map(str, answers.argmax(axis=1))) == J48[seed]["predictions"]
    assert len(fitted.tree.leaves()) == J48[seed]["leaves"]


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_the_threshold_is_a_value_that_occurs_however_small(scale):
    assert sentences(scale * np.array([1, 2, 3, 7, 8, 9]), [0, 0, 0, 1, 1, 1]) == [
        f"if x <= {3 * scale:g} then no (3 cases, 0 wrong)",
        f"if x > {3 * scale:g} then yes (3 cases, 0 wrong)",
    ]


def test_one_case_gets_no_leaf_of_its_own():
    assert sentences([1, 2, 3, 4, 5, 90], [0, 0, 0, 0, 0, 1]) == ["always no (6 cases, 1 wrong)"]


def test_neighbouring_floats_are_parted_in_onnx_too():
    low = np.float32(0.1)
    vectors = np.repeat([low, np.nextafter(low, np.float32(1))], 3)[:, None]
    classes = np.repeat([0, 1], 3)
    graph = fit_c45(training_set(vectors), classes).graph.SerializeToString()
    assert export.run(graph, vectors).argmax(axis=1).tolist() == classes.tolist()
