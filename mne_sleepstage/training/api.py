"""Train a bundle on a lab's own scoring, and measure how well models do on it."""

import inspect
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np
from mne.io import BaseRaw

from ..bundles.bundle import Bundle
from ..bundles.registry import Model, load_bundle
from ..evaluation.comparison import compare
from ..evaluation.event_agreement import BreathingAgreement
from ..evaluation.stage_agreement import Agreement
from ..pipeline.apnea import apnea
from ..pipeline.stage import stage
from ..pipeline.tasks import channel_roles
from ..results.breathing import Breathing
from .examples import scorers_stages, subject_folds
from .recordings import as_recordings, each

METHODS = ("finetune", "forest-hmm", "stagenet", "transformer", "neonatal-bilstm", "apnea-two-tier")

_EXTRA = ("keras", "tensorflow", "tf2onnx", "onnx", "skl2onnx", "sklearn", "networkx")


def _method(name: str) -> ModuleType:
    if name not in METHODS:
        raise ValueError(f"method={name!r} is not known. Pass one of {', '.join(METHODS)}.")
    try:
        if name != "forest-hmm":
            import_module("tf2onnx")  # which Keras would miss only after training
        return import_module(f"{__package__}.methods.{name.replace('-', '_')}")
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        raise ImportError(
            f"Training needs {error.name}, which is in the extra 'train'. Run: pip install "
            "'mne-sleepstage[train]', or in a clone of the project, pip install '.[train]'."
        ) from error


def _split_options(module: ModuleType, options: Mapping[str, Any]) -> tuple[dict, dict, dict]:
    """Give the channel arguments, and the options that `prepare` and `fit` take."""
    accepted = [
        [
            name
            for name, one in inspect.signature(function).parameters.items()
            if one.kind is one.KEYWORD_ONLY
        ]
        for function in (module.prepare, module.fit)
    ]
    known = [*channel_roles(), *dict.fromkeys(accepted[0] + accepted[1])]
    if unknown := sorted(set(options) - {*known, "progress"}):
        raise TypeError(
            f"{unknown} are not options of this method. Pass any of {', '.join(known)}."
        )
    picks, for_prepare, for_fit = (
        {key: options[key] for key in keys if key in options}
        for keys in (channel_roles(), *accepted)
    )
    return picks, for_prepare, for_fit


def _examples(
    method: str,
    recordings: Any,
    subjects: Sequence | None,
    hypnogram_options: Mapping | None,
    options: Mapping[str, Any],
) -> tuple[ModuleType, list, dict]:
    module = _method(method)
    picks, for_prepare, for_fit = _split_options(module, options)
    found = as_recordings(recordings, hypnogram_options)
    _check_length("subjects", subjects, len(found))
    examples, guessed = each(
        found,
        "Reading",
        lambda raw: module.prepare(raw, picks, **for_prepare),
        progress=options["progress"],
    )
    for example, subject in zip(examples, guessed if subjects is None else subjects, strict=True):
        example.subject = str(subject)
    if for_fit.get("unscored"):
        unscored = as_recordings(for_fit["unscored"], None)
        for_fit["unscored"] = each(
            unscored,
            "Reading",
            lambda raw: module.prepare(raw, picks, False),
            progress=options["progress"],
        )[0]
    return module, examples, for_fit


def _check_length(name: str, values: Sequence | None, count: int) -> None:
    if values is not None and len(values) != count:
        raise ValueError(
            f"{name} has {len(values)} entries for {count} recordings. Pass one for each."
        )


def train(
    recordings: Any,
    method: str = "finetune",
    *,
    subjects: Sequence | None = None,
    hypnogram_options: Mapping[str, Any] | None = None,
    name: str | None = None,
    seed: int = 0,
    progress: bool = True,
    **options: Any,
) -> Bundle:
    """Train a model on scored recordings. Needs the extra ``train``.

    Recordings are opened one at a time, and only their features are kept.

    Parameters
    ----------
    recordings : list | path-like
        Annotated Raws or their paths, (recording, hypnogram) pairs of paths, or the root of a BIDS
        dataset. Only a scorer's annotations count as labels, and this package's own only after
        `accept`.
    method : str
        ``"finetune"``, ``"forest-hmm"``, ``"stagenet"``, ``"transformer"``, ``"neonatal-bilstm"``
        or ``"apnea-two-tier"``. See :doc:`/training`.
    subjects : list | None
        Who each recording is of, so that nobody is on both sides of a split. None reads BIDS and
        Sleep-EDF names and the Raw's subject id, and else takes each recording for a new subject.
    hypnogram_options : dict | None
        Arguments for `read_hypnogram`, such as ``{"scheme": "boas"}``.
    name : str | None
        The model's name. The default is that of the method.
    seed : int
        The seed of all random choices.
    progress : bool
        Whether to show progress bars.
    **options
        Channels, as for `stage` and `apnea`, and the options of the method.

    Returns
    -------
    Bundle
        The model, which `stage` or `apnea` runs without TensorFlow.
    """
    module, examples, for_fit = _examples(
        method, recordings, subjects, hypnogram_options, {**options, "progress": progress}
    )
    bundle = module.fit(examples, seed, **for_fit)
    return Bundle({**bundle.manifest, "name": name}, bundle.files) if name else bundle


def cross_validate(
    recordings: Any,
    method: str = "finetune",
    *,
    folds: int | Literal["leave-one-out"] = 5,
    datasets: Sequence | None = None,
    subjects: Sequence | None = None,
    hypnogram_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool = True,
    **options: Any,
) -> Agreement | BreathingAgreement:
    """Score every recording with a model that was trained without its subject.

    Selection and scaling are fitted inside each fold.

    Parameters
    ----------
    recordings, method : list, str
        As for `train`.
    folds : int | "leave-one-out"
        How many folds to deal the subjects into.
    datasets : list | None
        The data set of each recording. If given, each data set is a fold instead.
    subjects, hypnogram_options, seed, progress, **options
        As for `train`.

    Returns
    -------
    Agreement | BreathingAgreement
        Of all recordings, in their order, with their scorer.
    """
    if folds != "leave-one-out" and not (isinstance(folds, int) and folds >= 2):
        raise ValueError(f"folds={folds!r} is no way to split. Pass 2 or more, or 'leave-one-out'.")
    module, examples, for_fit = _examples(
        method, recordings, subjects, hypnogram_options, {**options, "progress": progress}
    )
    _check_length("datasets", datasets, len(examples))
    who = np.array([example.subject for example in examples])
    fold_of = (
        subject_folds(list(who), folds if isinstance(folds, int) else len(who), seed)
        if datasets is None
        else np.array(datasets)
    )
    predictions: dict[Any, Any] = {}
    for fold in np.unique(fold_of):
        # A subject who is in two data sets is left out of training for both.
        seen = np.flatnonzero(~np.isin(who, who[fold_of == fold]))
        if not len(seen):
            raise ValueError(
                f"Nothing is left to train on without the subjects {sorted(set(who.tolist()))[:5]}. Pass "
                "recordings of two or more subjects and data sets, and subjects= if they share an id."
            )
        bundle = module.fit([examples[index] for index in seen], seed, **for_fit)
        predictions |= {
            index: module.predict(examples[index], bundle)
            for index in np.flatnonzero(fold_of == fold)
        }
    return compare(
        [example.reference for example in examples], [predictions[n] for n in range(len(examples))]
    )


def evaluate(
    recordings: Any,
    model: Model = "adult",
    *,
    hypnogram_options: Mapping[str, Any] | None = None,
    assume_scored: bool = False,
    progress: bool = True,
    **options: Any,
) -> Agreement | BreathingAgreement:
    """Compare a model with the scoring of some recordings. The recordings are not changed.

    Parameters
    ----------
    recordings : list | path-like
        As for `train`.
    model : str | path-like | Bundle
        A model for `stage` or for `apnea`.
    hypnogram_options, progress
        As for `train`.
    assume_scored : bool
        For breathing: whether a recording without respiratory events was scored, and has none.
    **options
        Channels and other options of `stage` or `apnea`.

    Returns
    -------
    Agreement | BreathingAgreement
        Of all recordings, in their order.
    """
    bundle = load_bundle(model)

    def both(raw: BaseRaw) -> tuple[Any, Any]:
        if bundle.manifest["task"] == "breathing":
            return Breathing.from_annotations(
                raw, scorer="human", assume_scored=assume_scored
            ), apnea(raw, bundle, annotate=False, **options)
        reference = scorers_stages(raw)
        # Ours may have been scored from a later start, which the prediction must share.
        grid: dict[str, Any] = {"tmin": float(reference.onsets[0] % reference.epoch_seconds)}
        predicted = stage(raw, bundle, annotate=False, **grid | options)
        predicted._evidence = None  # a cohort's features would fill the memory
        return reference, predicted

    nights, _ = each(
        as_recordings(recordings, hypnogram_options), "Scoring", both, progress=progress
    )
    return compare(*map(list, zip(*nights, strict=True)))
