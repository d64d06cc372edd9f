"""StageNet: a CNN on multitaper spectra, and an RNN over epochs that also sees their summaries."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from ...bundles.bundle import Bundle
from ..examples import Example
from ..examples import predict as predict
from ..spectrogram_networks import fit_bundle, inputs_of, network_input
from ..spectrogram_networks import prepare as prepare

ARCHITECTURES = ("cnn-rnn", "cnn", "rnn")


def _build(architecture: str, n_classes: int) -> keras.Model:
    inputs, spectra, x = network_input()
    x = layers.Dense(48, activation="relu")(x)
    if architecture != "rnn":
        for size, stride in (1, 1), (3, 2), (3, 2):
            spectra = layers.Conv2D(48, (1, size), (1, stride), activation="relu")(spectra)
        x = ops.concatenate([ops.mean(spectra, axis=2), ops.max(spectra, axis=2), x], -1)
    x = layers.Dense(64, activation="relu")(layers.Dropout(0.2)(x))
    if architecture != "cnn":
        x = x + layers.Bidirectional(layers.LSTM(32, return_sequences=True))(x)
    return keras.Model(inputs, layers.Dense(n_classes, activation="softmax")(x), name="stagenet")


def fit(
    examples: Sequence[Example],
    seed: int,
    *,
    architecture: str = "cnn-rnn",
    steps: int = 1500,
    progress: bool = True,
) -> Bundle:
    if architecture not in ARCHITECTURES:
        raise ValueError(
            f"architecture={architecture!r} is not known. Pass one of {ARCHITECTURES}."
        )
    keras.utils.set_random_seed(seed)
    inputs = inputs_of(examples)
    model = _build(architecture, len(inputs.classes))
    # EOG and EMG are left out now and then, since they do fail in use.
    return fit_bundle(
        "stagenet",
        model,
        examples,
        inputs,
        np.random.default_rng(seed),
        (0, 0.1, 0.1),
        steps=steps,
        progress=progress,
    )
