"""The default classifier: several small neural networks, merged into one."""

import warnings
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ballpass_models.arrays import Samples

BATCH = 256
MIN_SCALE = 0.15


def fit_networks(
    vectors: Samples,
    labels: NDArray[np.bool_],
    *,
    layers: tuple[int, ...],
    members: int,
    epochs: int,
    decay: float,
    seed: int,
) -> list[Pipeline]:
    """A binary classifier for each column of `labels`.

    The columns are learnt together, since what explains one defect away bears on the others. The
    members' log-odds are averaged, which steadies the answer on signals unlike the training set.
    """
    scaler = StandardScaler().fit(vectors)
    # A feature that barely varies in training, such as one site's rate, must not be magnified.
    scaler.scale_ = np.maximum(scaler.scale_, MIN_SCALE)
    scaled = scaler.transform(vectors)
    fitted = []
    for member in range(members):
        network = MLPClassifier(
            layers,
            alpha=decay,
            batch_size=min(BATCH, len(vectors)),
            random_state=seed + member,
            warm_start=True,
            n_iter_no_change=epochs,
        )
        for rate, share in ((2e-3, 0.6), (4e-4, 0.4)):
            network.set_params(learning_rate_init=rate, max_iter=max(1, round(share * epochs)))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                network.fit(scaled, labels)
        fitted.append(network)
    weights = list(zip(*(network.coefs_ for network in fitted), strict=True))
    biases = list(zip(*(network.intercepts_ for network in fitted), strict=True))
    hidden = [np.hstack(weights[0]), *(block_diag(*layer) for layer in weights[1:-1])]
    # Weight decay leaves dead weights denormal, which processors multiply very slowly.
    hidden = [np.where(np.abs(layer) < 1e-6, 0, layer) for layer in hidden]
    last = np.vstack(weights[-1]) / members
    last[np.abs(last) < 1e-6] = 0
    classifiers = []
    for column in range(labels.shape[1]):
        merged = deepcopy(fitted[0])
        merged.hidden_layer_sizes = tuple(members * size for size in layers)
        merged.coefs_ = [*hidden, last[:, [column]]]
        merged.intercepts_ = [*map(np.hstack, biases[:-1]), np.mean(biases[-1], axis=0)[[column]]]
        merged.n_outputs_, merged.classes_ = 1, np.arange(2)
        merged._label_binarizer.fit(merged.classes_)
        classifiers.append(make_pipeline(scaler, merged))
    return classifiers
