"""Attention within and across epochs on spectrograms, for any subset of EEG, EOG and EMG."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
from keras import layers, ops

from ...bundles.bundle import Bundle
from .. import loop
from ..batches import Labelled, draw_windows, perturbed
from ..examples import Example
from ..examples import predict as predict
from ..spectrogram_networks import Inputs, fit_bundle, inputs_of, labelled, masked, network_input
from ..spectrogram_networks import prepare as prepare

_WIDTH, _HEADS = 48, 2


def _block(x: keras.KerasTensor) -> keras.KerasTensor:
    """Apply self-attention over the last axis but one, at any rank, and a feed-forward layer."""
    parts = ops.split(layers.Dense(3 * _WIDTH)(layers.LayerNormalization()(x)), 3 * _HEADS, axis=-1)
    heads = []
    for query, key, value in zip(parts[0::3], parts[1::3], parts[2::3], strict=True):
        swapped = ops.transpose(key, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))
        heads.append(
            ops.matmul(ops.softmax(ops.matmul(query, swapped) * (_HEADS / _WIDTH) ** 0.5), value)
        )
    x = x + layers.Dense(_WIDTH)(ops.concatenate(heads, -1))
    return x + layers.Dense(_WIDTH)(
        layers.Dense(_WIDTH, activation="relu")(layers.LayerNormalization()(x))
    )


def _build(n_classes: int) -> tuple[keras.Model, keras.Model, keras.Model]:
    """Give the stager, its encoder of single epochs, and that encoder's attention."""
    inputs, spectra, _ = network_input()
    windows = _block(layers.Dense(_WIDTH, activation="relu")(spectra))
    attention = ops.softmax(layers.Dense(1)(layers.Dense(16, activation="tanh")(windows))[..., 0])
    epochs = ops.sum(windows * ops.expand_dims(attention, -1), axis=2)
    # A convolution tells attention which epochs are neighbours.
    x = _block(
        epochs
        + layers.Conv1D(_WIDTH, 5, padding="same", activation="relu")(layers.Dropout(0.1)(epochs))
    )
    proba = layers.Dense(n_classes, activation="softmax")(layers.LayerNormalization()(x))
    return (
        keras.Model(inputs, proba, name="transformer"),
        keras.Model(inputs, epochs),
        keras.Model(inputs, attention),
    )


def _pretrain(
    encoder: keras.Model,
    recordings: list[Labelled],
    inputs: Inputs,
    rng: np.random.Generator,
    chances: Sequence[float],
    steps: int,
    *,
    progress: bool,
) -> None:
    """Teach the encoder to find, among others, the epoch next to a given one. It needs no labels."""
    codes = layers.UnitNormalization()(layers.Dense(32)(encoder.outputs[0]))
    likeness = ops.softmax(ops.matmul(codes[:, 0], ops.transpose(codes[:, 1])) * 5)

    def batches() -> Iterator[loop.Batch]:
        while True:
            pairs = inputs.scaled(draw_windows(recordings, rng, 64, 2)[0])
            views = perturbed(masked(pairs.reshape(128, 1, -1), rng, chances), rng).reshape(
                pairs.shape
            )
            yield views, *loop.one_hot(np.arange(64), 64)

    loop.fit(
        keras.Model(encoder.inputs[0], likeness, name="pretraining"),
        batches(),
        steps=steps,
        progress=progress,
    )


def fit(
    examples: Sequence[Example],
    seed: int,
    *,
    steps: int = 1500,
    pretrain_steps: int = 0,
    unscored: Sequence[Example] = (),
    masking: bool = True,
    progress: bool = True,
) -> Bundle:
    if unscored and not pretrain_steps:
        raise ValueError(
            "Unscored recordings serve only for pretraining. Pass pretrain_steps too, such as 500."
        )
    keras.utils.set_random_seed(seed)
    inputs, rng = inputs_of(examples), np.random.default_rng(seed)
    model, encoder, attention = _build(len(inputs.classes))
    chances = (0.2, 0.35, 0.35) if masking else (0, 0, 0)
    if pretrain_steps:
        recordings = inputs.recordings + [labelled(example, inputs.classes) for example in unscored]
        _pretrain(encoder, recordings, inputs, rng, chances, pretrain_steps, progress=progress)
    return fit_bundle(
        "transformer",
        model,
        examples,
        inputs,
        rng,
        chances,
        steps=steps,
        progress=progress,
        attention=attention,
    )
