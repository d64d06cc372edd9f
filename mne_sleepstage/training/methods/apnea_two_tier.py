"""The two-tier design on a full PSG: normal, hypopnea or apnea first, and then the apnea's type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from mne.io import BaseRaw

from ...bundles.bundle import Bundle
from ...core.intervals import fill
from ...core.timeline import Timeline
from ...core.vocabulary import OBSTRUCTIVE, TYPED_APNEAS, UNTYPED
from ...evaluation.event_agreement import TYPES
from ...events.breathing import learned
from ...events.breathing.assessment import assess
from ...events.breathing.sensors import Sensors, choose_channels, read_sensors
from ...events.breathing.traces import RATE
from ...io.annotations.stage_reader import read_staging
from ...pipeline.apnea import choose_rules, stage_if_possible
from ...results.breathing import Breathing
from ...results.events import event_spans
from ...results.findings import Findings
from ...results.provenance import Provenance
from ...signals.channels import find_channels
from ...signals.checks import scored_span
from ..batches import Labelled, fit_windows
from ..examples import Picks, new_card, subject_folds
from ..export import classifier_to_onnx
from ..loop import to_onnx
from ..two_tier import NETWORKS, build_tier_one, extra_trees

# Windows in a batch, and the share of those without any event that are drawn again.
_BATCH, _SKIP_NORMAL = 24, 0.8
# Tier 2 sees so many normal seconds for each one in an event, and at most so many in all.
_NORMAL_PER_EVENT, _MOST_SECONDS = 2, 100_000
# Its trees, and the seconds or apneas in a leaf: there are far fewer apneas than seconds.
_TREES, _DETECTOR_LEAF, _TYPER_LEAF = 30, 40, 3


@dataclass
class Example:
    sensors: Sensors
    inputs: np.ndarray
    reference: Breathing
    subject: str = ""

    def labelled(self) -> Labelled:
        """Give each second's class. An apnea without a type trains tier 1 as an obstructive one."""
        events, codes = self.reference.events, np.zeros(len(self.inputs), int)
        for kind in TYPES:
            code = learned.CLASSES.index(OBSTRUCTIVE if kind == UNTYPED else kind)
            codes[fill(event_spans(events[events["type"] == kind]).round(), len(codes))] = code
        assert self.sensors.flow is not None
        return Labelled(
            self.inputs, np.where(self.sensors.flow.for_apnea[::RATE] >= 0, codes, -1), self.subject
        )


def prepare(raw: BaseRaw, picks: Picks, *, assume_scored: bool = False) -> Example:
    scored_span(raw, None, None)
    reference, found = (
        Breathing.from_annotations(raw, scorer="human", assume_scored=assume_scored),
        find_channels(raw),
    )
    rules = choose_rules(raw, reference.staging)
    chosen = choose_channels(
        raw,
        found,
        {role: picks.get(role) for role in ("airflow", "thorax", "abdomen", "spo2")},
        rules,
    )
    sensors = read_sensors(raw, found, chosen, rules)
    if sensors.flow is None:
        raise ValueError("it needs working airflow or belts. Name the channels, or leave it out.")
    return Example(
        sensors,
        learned.second_inputs(
            raw,
            sensors,
            sensors.flow,
            read_staging(Timeline.from_raw(raw)) or stage_if_possible(raw, found),
        ),
        reference,
    )


def predict(example: Example, bundle: Bundle) -> Breathing:
    assert example.sensors.flow is not None
    found = learned.learned_reductions(example.inputs, example.sensors.flow, bundle)
    rules, minutes = example.sensors.flow.rules, Findings(example.sensors.seconds)
    events, findings = assess(example.sensors, minutes, rules, rules.desaturation, learned=found)
    return Breathing(
        events, findings, example.reference.staging, provenance=Provenance(bundle.name)
    )


def _meta_learner(
    name: str,
    rows: np.ndarray,
    codes: np.ndarray,
    kept: np.ndarray,
    files: dict[str, bytes],
    leaf: int,
) -> dict[str, Any] | None:
    """Fit on the `kept` rows, and note how to restore the class shares of all rows."""
    if len(set(codes[kept])) < 2:
        return None
    trees = (
        extra_trees()
        .set_params(n_estimators=_TREES, min_samples_leaf=leaf)
        .fit(rows[kept], codes[kept])
    )
    files[f"{name}.onnx"] = classifier_to_onnx(trees)
    ratio = [float((codes == code).sum() / (codes[kept] == code).sum()) for code in trees.classes_]
    return {"graph": f"{name}.onnx", "codes": trees.classes_.tolist(), "prior_ratio": ratio}


def fit(
    examples: Sequence[Example],
    seed: int,
    *,
    steps: int = 600,
    meta_learner: bool = True,
    progress: bool = True,
) -> Bundle:
    """Train the networks on each half of the subjects, and tier 2 on their votes for the other."""
    rng, recordings = np.random.default_rng(seed), [example.labelled() for example in examples]
    folds = subject_folds([example.subject for example in examples], 2, seed)
    if not all(
        any(one.codes.max() > 0 for one, own in zip(recordings, folds, strict=True) if own == fold)
        for fold in (0, 1)
    ):
        raise ValueError(
            "Both halves of the subjects need scored apneas or hypopneas. Pass more subjects who have some."
        )
    files, members = {}, [[f"{kind}-{fold}.onnx" for kind in NETWORKS] for fold in (0, 1)]
    for fold, graphs in enumerate(members):
        others = [one for one, own in zip(recordings, folds, strict=True) if own != fold]
        for kind, graph in zip(NETWORKS, graphs, strict=True):
            keras.utils.set_random_seed(int(rng.integers(2**31)))
            model = build_tier_one(kind, recordings[0].inputs.shape[1], len(learned.CLASSES))
            fit_windows(
                model,
                others,
                rng,
                shape=(_BATCH, learned.WINDOW),
                steps=steps,
                progress=progress,
                skip_normal=_SKIP_NORMAL,
            )
            files[graph] = to_onnx(model)

    networks = Bundle({}, files)
    votes = [
        learned.tier_one(one.inputs, networks, members[fold])
        for one, fold in zip(recordings, folds, strict=True)
    ]
    apneas = [
        (learned.for_typing(own[int(onset) : int(onset + length)]), TYPED_APNEAS.index(kind))
        for example, own in zip(examples, votes, strict=True)
        for onset, length, kind in example.reference.events[
            ["onset", "duration", "type"]
        ].to_numpy()
        if kind in TYPED_APNEAS
    ]
    settings = {
        "recipe": learned.RECIPE,
        "members": members,
        "typed": bool(apneas),
        "detector": None,
        "typer": None,
    }
    if meta_learner:
        codes = np.concatenate([one.codes for one in recordings]).clip(max=2)
        kept = (codes > 0) | (
            (codes == 0) & (rng.random(len(codes)) < _NORMAL_PER_EVENT * np.mean(codes > 0))
        )
        kept &= rng.random(len(codes)) < _MOST_SECONDS / kept.sum()
        settings["detector"] = _meta_learner(
            "detector", learned.for_detection(np.vstack(votes)), codes, kept, files, _DETECTOR_LEAF
        )
        if apneas:
            rows, kinds = map(np.array, zip(*apneas, strict=True))
            settings["typer"] = _meta_learner("typer", rows, kinds, kinds >= 0, files, _TYPER_LEAF)
    manifest = {
        "name": "apnea-two-tier",
        "task": "breathing",
        "classes": learned.CLASSES,
        "seconds": settings,
    }
    return Bundle(manifest | {"card": new_card("apnea-two-tier", examples)}, files)
