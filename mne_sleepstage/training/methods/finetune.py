"""Adapt the pretrained networks and the fusion to a lab's own nights."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from mne.io import BaseRaw
from mne.utils import logger
from scipy.optimize import minimize

from ...bundles.bundle import Bundle, pack_arrays
from ...bundles.registry import Model, bundle_for
from ...evaluation import metrics
from ...staging.ensemble import Evidence, ask, ask_experts, fuse
from ...staging.experts.network import lead_descriptors
from ...staging.night import Night
from .. import loop
from ..augment_montage import ScoredLead
from ..examples import Example, Picks, classes_of_examples, measure_example, new_card, subject_folds
from ..examples import predict as predict
from ..sequence import build_network, sequence_batches

STEPS = 120

#: A night, the votes of all experts, and its stage codes.
Voted = tuple[Night, np.ndarray, np.ndarray]


def _base(model: Model) -> Bundle:
    bundle = bundle_for("staging", model)
    if "weights" not in bundle.manifest["experts"][0]:
        raise ValueError(
            f"The model {bundle.name!r} has no network to fine-tune. Pass base='adult' or 'adult-large'."
        )
    return bundle


def prepare(raw: BaseRaw, picks: Picks, *, base: Model = "adult") -> Example:
    return measure_example(raw, _base(base).manifest, picks)


def adapted(
    architecture: str,
    weights: Sequence[np.ndarray],
    leads: Sequence[ScoredLead],
    seed: int,
    steps: int,
    *,
    progress: bool,
) -> keras.Model:
    keras.utils.set_random_seed(seed)
    n_inputs = len(weights[0])  # fewer in a bundle of an earlier recipe
    model = build_network(architecture, n_inputs)
    model.set_weights([array.astype(np.float32) for array in weights])
    batches = sequence_batches(leads, np.random.default_rng(seed), shifted=0.3, n_inputs=n_inputs)
    loop.fit(model, batches, steps=steps, learning_rate=4e-4, progress=progress)
    return model


def _with_fusion(bundle: Bundle, changes: np.ndarray) -> Bundle:
    """Change the log weight of our network, the log sharpness, and each stage's bias."""
    network, *others = bundle.manifest["experts"]
    fusion = bundle.manifest["fusion"]
    network = network | {"weight": network.get("weight", 1) * np.exp(changes[0])}
    fusion = fusion | {
        "sharpness": fusion["sharpness"] * np.exp(changes[1]),
        "bias": (fusion["bias"] + changes[2:]).tolist(),
    }
    return Bundle(bundle.manifest | {"experts": [network, *others], "fusion": fusion}, {})


def _fitted_fusion(bundle: Bundle, nights: list[Voted]) -> Bundle:
    def loss(changes: np.ndarray) -> float:
        changed = _with_fusion(bundle, changes)
        chosen = np.concatenate(
            [
                fuse(night, votes, changed)[codes >= 0, codes[codes >= 0]]
                for night, votes, codes in nights
            ]
        )
        # Few nights move the settings only a little.
        return -np.log(chosen + 1e-9).mean() + 0.05 / len(nights) * changes @ changes

    return _with_fusion(
        bundle, minimize(loss, np.zeros(2 + len(bundle.classes)), options={"maxiter": 8}).x
    )


def _confusion(bundle: Bundle, nights: list[Voted]) -> np.ndarray:
    return np.sum(
        [
            metrics.confusion_matrix(
                codes, np.nan_to_num(fuse(night, votes, bundle)).argmax(1), len(bundle.classes)
            )
            for night, votes, codes in nights
        ],
        axis=0,
    )


def _voted(evidence: Evidence, codes: np.ndarray) -> list[Voted]:
    parts = np.split(codes, np.cumsum([len(night) for night in evidence.nights])[:-1])
    return [
        one
        for one in zip(evidence.nights, evidence.votes, parts, strict=True)
        if (one[2] >= 0).any()
    ]


def fit(
    examples: Sequence[Example],
    seed: int,
    *,
    base: Model = "adult",
    steps: int = STEPS,
    progress: bool = True,
) -> Bundle:
    """Tune each network without one fold, so that every night is scored by one that has not seen it."""
    bundle = _base(base)
    settings, classes = bundle.manifest["experts"][0], bundle.classes
    if classes_of_examples(examples) != classes:
        raise ValueError(
            f"Fine-tuning needs the stages {classes}. For newborns, pass method='neonatal-bilstm'."
        )
    voted = [
        _voted(ask_experts(example.night, bundle), example.codes(classes)) for example in examples
    ]
    subjects = [example.subject for example in examples]
    if by_subject := len(set(subjects)) > 1:
        fold_of = subject_folds(subjects, len(settings["graphs"]), seed)
        folds = [
            [one for own, night in zip(fold_of, voted, strict=True) if own == fold for one in night]
            for fold in np.unique(fold_of)
        ]
    else:
        folds = [
            [_half(one, late=late) for night in voted for one in night] for late in (False, True)
        ]

    files, tuned = dict(bundle.files), []
    for fold, (held, graph, weights) in enumerate(
        zip(folds, settings["graphs"], settings["weights"], strict=False)
    ):
        rest = [one for other in folds if other is not held for one in other]
        leads = [
            (lead_descriptors(lead), codes[lead.usable])
            for night, _, codes in rest
            for lead in night.of("eeg")
        ]
        start = list(bundle.arrays(weights).values())
        model = adapted(
            settings["architecture"], start, leads, seed + fold, steps, progress=progress
        )
        files[graph] = loop.to_onnx(model)
        files[weights] = pack_arrays(
            {f"arr_{n}": array for n, array in enumerate(model.get_weights())}
        )
        alone = Bundle(
            bundle.manifest | {"experts": [settings | {"graphs": [graph], "prior_ratio": 1}]}, files
        )
        tuned.append(
            [
                (night, np.array([ask(night, alone), *votes[1:]]), codes)
                for night, votes, codes in held
            ]
        )

    before = metrics.kappa(np.sum([_confusion(bundle, held) for held in folds], axis=0))
    nested = [
        _fitted_fusion(bundle, [one for other in tuned if other is not held for one in other])
        for held in tuned
    ]
    after = metrics.kappa(np.sum(list(map(_confusion, nested, tuned)), axis=0))
    outcome = "helped" if after > before else "did not help, so the pretrained model was kept"
    held_out = "subjects" if by_subject else "halves of the nights"
    verdict = f"Fine-tuning {outcome}: kappa on held-out {held_out} went from {before:.3f} to {after:.3f}."
    logger.info(verdict)

    manifest: Any = bundle.manifest
    if after > before:
        manifest = _fitted_fusion(bundle, [one for held in tuned for one in held]).manifest
        manifest["experts"][0] |= {
            "prior_ratio": 1,
            **{key: settings[key][: len(folds)] for key in ("graphs", "weights")},
        }
    old, new = bundle.manifest["card"], new_card("finetune", examples)
    card = old | new
    card["training_data"] = old["training_data"] + new["training_data"]
    card["limits"] = old["limits"] + new["limits"]
    card["scores"] = {
        "verdict": verdict,
        "kappa before": float(before),
        "kappa after": float(after),
    }
    if by_subject:
        card["validation"] = "Checked against the user's own scoring of held-out subjects."
        card["validated"] = True
    return Bundle(
        manifest | {"name": f"{bundle.name}-finetuned", "card": card},
        files if after > before else bundle.files,
    )


def _half(voted: Voted, *, late: bool) -> Voted:
    night, votes, codes = voted
    scored = np.cumsum(codes >= 0)
    return night, votes, np.where((scored > scored[-1] // 2) == late, codes, -1)
