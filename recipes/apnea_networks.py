"""Train tier 1 of the apnea bundle, once for each fold of subjects left out.

    python recipes/apnea_networks.py DATA --split subjects
    python recipes/apnea_networks.py DATA --split cohorts
    python recipes/apnea_networks.py DATA --split official

The split "subjects" uses all four cohorts and becomes the bundle. The split "cohorts" leaves out
one cohort at a time, to calibrate the estimated AHI. The split "official" leaves out the official
test records of Apnea-ECG, and serves only to score on those.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from apnea_data import ScoredNight, load_nights

from mne_sleepstage.events.breathing.detector import WINDOW
from mne_sleepstage.features.minutes import SIGNALS, minute_inputs, spo2_features

WORK = Path("build/apnea")
N_FOLDS = {"subjects": 5, "cohorts": 4, "official": 1}
# How often a night is drawn. UCDDB's beats are unaudited, and SLPDB's records are short.
DRAWS = {"hugcdn": 3, "apnea_ecg": 1.2, "ucddb": 0.4, "slpdb": 0.4}


def folds_of(nights: list[ScoredNight], split: str) -> np.ndarray:
    """Give the fold that leaves each night out, or -1 if all train on it."""
    if split == "official":
        return np.array([0 if night.name.startswith("x") else -1 for night in nights])
    if split == "cohorts":
        return np.array([list(DRAWS).index(night.cohort) for night in nights])
    rng, fold_of = np.random.default_rng(0), {}
    for cohort in DRAWS:
        subjects = sorted({night.subject for night in nights if night.cohort == cohort})
        fold_of |= zip(subjects, rng.permutation(len(subjects)) % N_FOLDS[split], strict=True)
    return np.array([fold_of[night.subject] for night in nights])


def scaling_of(nights: list[ScoredNight]) -> dict[str, np.ndarray]:
    scaling = {}
    for name in SIGNALS:
        parts = [night.signals[name] for night in nights if name in night.signals]
        # Without HuGCDN there is no SpO2, whose inputs then stay zero.
        parts = parts or [spo2_features(np.full(600, 96.0))]
        rows = np.vstack([features[valid] for features, valid in parts])
        scaling[name] = np.array([rows.mean(0), rows.std(0) + 0.05])
    return scaling


def views(night: ScoredNight, scaling: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give a night's inputs for each set of signals that a user might have."""
    found = {name: minute_inputs({name: signal}, scaling) for name, signal in night.signals.items()}
    return found | {"both": minute_inputs(night.signals, scaling)} if len(found) > 1 else found


def batches(
    nights: list[ScoredNight], scaling: dict[str, np.ndarray], rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    from mne_sleepstage.training.loop import one_hot

    shares = {"spo2": 0.6, "both": 0.25, "beats": 0.15}
    examples, weights = [], []
    for night in nights:
        for variant in (night, *night.variants):
            found = views(variant, scaling)
            for name, inputs in found.items():
                examples.append((inputs, np.where(inputs[:, -2:].any(1), variant.labels, -1)))
                share = shares[name] if len(found) > 1 else 1
                weights.append(DRAWS[night.cohort] * share / (1 + len(night.variants)))
    while True:
        inputs, labels = [], []
        for index in rng.choice(len(examples), 64, p=np.divide(weights, sum(weights))):
            start = rng.integers(len(examples[index][1]) - WINDOW + 1)
            inputs.append(examples[index][0][start : start + WINDOW])
            labels.append(examples[index][1][start : start + WINDOW])
        x = np.stack(inputs)
        # A shift of the whole window stands for another person and device.
        x[..., :-2] += (x[..., :-2] != 0) * rng.normal(0, 0.25, (64, 1, x.shape[2] - 2))
        yield x, *one_hot(np.stack(labels), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=N_FOLDS, default="subjects")
    parser.add_argument("--steps", type=int, default=1100)
    parser.add_argument("--work", type=Path, default=WORK)
    args = parser.parse_args()

    import keras

    from mne_sleepstage.training.loop import fit, to_onnx
    from mne_sleepstage.training.two_tier import NETWORKS, build_tier_one

    nights = load_nights(args.data)
    folds = folds_of(nights, args.split)
    args.work.mkdir(parents=True, exist_ok=True)
    for fold in range(N_FOLDS[args.split]):
        training = [night for night, own in zip(nights, folds, strict=True) if own != fold]
        scaling = scaling_of(training)
        np.savez(args.work / f"{args.split}-scaling-{fold}.npz", **scaling)
        for seed, kind in enumerate(NETWORKS, 10 * fold):
            keras.utils.set_random_seed(seed)
            model = build_tier_one(kind, views(training[0], scaling)["beats"].shape[1], 2)
            drawn = batches(training, scaling, np.random.default_rng(seed))
            fit(model, drawn, steps=args.steps, learning_rate=5e-3)
            (args.work / f"{args.split}-{kind}-{fold}.onnx").write_bytes(to_onnx(model))


if __name__ == "__main__":
    main()
