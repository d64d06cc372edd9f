"""The forest, its feature selection, and fine-tuning, on the feature tables of Sleep-EDF.

python benchmarks/sleepedf.py [forest] [finetune] [mgcaco]

"mgcaco" is "forest" without the two slow selectors beside it.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from data import DATA
from sklearn.feature_selection import SelectKBest, mutual_info_classif

from mne_sleepstage.evaluation import metrics
from mne_sleepstage.features.bands import network_inputs
from mne_sleepstage.features.bank import with_context
from mne_sleepstage.staging.fusion import decode
from mne_sleepstage.training.methods.forest_hmm import SELECTION_EPOCHS, hmm_settings, new_forest
from mne_sleepstage.training.mgcaco import MGCACO

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from adult_network import N_FOLDS, TableNight, as_scored, load_nights


def kappa(nights: list[TableNight], proba: list[np.ndarray]) -> float:
    stages = np.concatenate([night.stages for night in nights])
    return round(
        float(metrics.kappa(metrics.confusion_matrix(stages, np.vstack(proba).argmax(1), 5))), 3
    )


def candidates(night: TableNight) -> np.ndarray:
    """Give the table's own features, and the band ratios that the bank also has, in context."""
    powers = night.rows[:, 6:11]
    ratios = [powers[:, a] - powers[:, b] for a, b in zip(*np.triu_indices(5, 1), strict=True)]
    return with_context(np.column_stack([night.rows, night.table[:, 24:31], *ratios]))


def forest(nights: list[TableNight], *, beside_others: bool = True) -> None:
    nights = sorted((night for night in nights if night.cassette), key=lambda night: night.fold)
    selectors = {
        "MGCACO": MGCACO(40, random_state=0),
        "mutual information": SelectKBest(
            lambda X, y: mutual_info_classif(X[:5000], y[:5000], random_state=0), k=40
        ),
        "no selection": SelectKBest(k="all"),
    }
    if not beside_others:
        selectors = {"MGCACO": selectors["MGCACO"]}
    alone, decoded = ({name: [] for name in selectors} for _ in range(2))
    for fold in range(N_FOLDS):
        seen = [night for night in nights if night.fold != fold]
        hmm = hmm_settings([night.stages for night in seen], 5)
        X, y = (
            np.vstack([candidates(night) for night in seen]),
            np.concatenate([night.stages for night in seen]),
        )
        rows = np.random.default_rng(fold).permutation(np.flatnonzero(y >= 0))
        for name, selector in selectors.items():
            selector.fit(X[rows[:SELECTION_EPOCHS]], y[rows[:SELECTION_EPOCHS]])
            trees = new_forest(80, 0).fit(selector.transform(X[rows]), y[rows])
            for night in (night for night in nights if night.fold == fold):
                alone[name].append(trees.predict_proba(selector.transform(candidates(night))))
                decoded[name].append(decode(alone[name][-1] + 0.005, hmm))
    print(
        f"forest-hmm, {len(nights)} cassette nights, {N_FOLDS} folds by subject, {X.shape[1]} features"
    )
    for name in selectors:
        print(
            f"  {name}: kappa {kappa(nights, alone[name])}, with the HMM {kappa(nights, decoded[name])}"
        )


def finetune(nights: list[TableNight]) -> None:
    import keras

    from mne_sleepstage.training.loop import fit
    from mne_sleepstage.training.methods.finetune import STEPS, adapted
    from mne_sleepstage.training.sequence import build_network, sequence_batches

    keras.utils.set_random_seed(0)
    model = build_network()
    cassette = [(night.rows, night.stages) for night in nights if night.cassette]
    fit(model, sequence_batches(cassette, np.random.default_rng(0)), steps=1000, progress=False)
    tested = [night for night in nights if not night.cassette and night.exact_labels]
    others = [
        n for n in nights if not n.cassette and n.subject not in {one.subject for one in tested}
    ]

    def score(network: keras.Model) -> float:
        return kappa(
            tested,
            [
                network.predict_on_batch(network_inputs(as_scored(night.rows))[None])[0]
                for night in tested
            ],
        )

    after = []
    for seed in range(3):
        five = [
            others[index][:2] for index in np.random.default_rng(seed).permutation(len(others))[:5]
        ]
        after.append(
            score(adapted("bilstm", model.get_weights(), five, seed, STEPS, progress=False))
        )
    print(f"finetune, {len(tested)} telemetry nights: kappa {score(model)}; after 5 others {after}")


if __name__ == "__main__":
    parts = {"forest": forest, "finetune": finetune, "mgcaco": partial(forest, beside_others=False)}
    for part in sys.argv[1:] or ["forest", "finetune"]:
        parts[part](load_nights(DATA / "sleepedf_features"))
