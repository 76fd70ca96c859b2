"""Seeded data for C4.5, and what Weka's J48 makes of it.

To make j48.json again, install Debian's weka and run `python tests/support/j48.py`. J48 runs
at its defaults (-C 0.25 -M 2), through weka.classifiers.trees.J48 -t TRAIN -T TEST.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from random import Random

import numpy as np

KEPT = Path(__file__).with_name("j48.json")
WEKA = ["java", "-cp", "/usr/share/java/weka.jar", "weka.classifiers.trees.J48"]
TESTS = 200
# Training cases, features, classes, the share of wrong labels, and distinct values of a feature.
SHAPES = [
    (8, 18, 4, 0.0, 4096),
    (64, 72, 4, 0.05, 4096),
    (150, 3, 2, 0.2, 8),
    (300, 6, 3, 0.1, 4096),
    (400, 4, 2, 0.25, 16),
    (500, 5, 8, 0.15, 32),
    (900, 3, 4, 0.3, 64),
]


def data(seed):
    """Training vectors, their classes, and test vectors. Every value is exact in float32."""
    cases, features, count, noise, levels = SHAPES[seed % len(SHAPES)]
    # Python keeps this stream the same from version to version; numpy does not.
    draw = Random(seed).random
    table = np.array([[draw() for _ in range(features + 2)] for _ in range(cases + TESTS)])
    vectors = np.floor(table[:, :features] * levels).astype(np.float32)
    x, y, z = (vectors[:cases, :3].astype(float) / levels).T
    classes = ((x + y * y + 0.5 * (z > 0.6)) * count / 1.6).astype(int) % count
    wrong, other = table[:cases, -2] < noise, (table[:cases, -1] * count).astype(int)
    classes = np.unique(np.where(wrong, other, classes), return_inverse=True)[1]
    return vectors[:cases], classes, vectors[cases:]


def write_arff(path, vectors, classes, count):
    lines = ["@relation seeded", *(f"@attribute x{i} numeric" for i in range(vectors.shape[1]))]
    lines += [f"@attribute class {{{','.join(map(str, range(count)))}}}", "@data"]
    lines += [",".join(map(str, row)) for row in np.column_stack([vectors, classes]).astype(int)]
    path.write_text("\n".join(lines))


def ask_weka(seed):
    vectors, classes, tests = data(seed)
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        write_arff(train, vectors, classes, classes.max() + 1)
        write_arff(test, tests, np.zeros(TESTS), classes.max() + 1)
        command = [*WEKA, "-t", train, "-T", test]
        tree = subprocess.check_output(command, text=True)
        listing = subprocess.check_output([*command, "-p", "0"], text=True)
    return {
        "leaves": int(re.search(r"Number of Leaves\s*:\s*(\d+)", tree)[1]),
        "predictions": "".join(re.findall(r"^\s*\d+\s+\d+:\d+\s+\d+:(\d+)", listing, re.M)),
    }


if __name__ == "__main__":
    KEPT.write_text(
        json.dumps([ask_weka(seed) for seed in range(2 * len(SHAPES))], indent=1) + "\n"
    )
