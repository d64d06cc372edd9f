"""Each training method on subjects that it has not seen, with ablations.

    python benchmarks/methods.py [stagers] [real] [apnea] [newborn] [scorers]

Only "real" and "scorers" use real data. The rest shows that the code learns, and claims no accuracy.
"""

import sys
import warnings
from functools import partial

import files
import mne
import numpy as np
from data import DATA, stage_names, ucddb_night
from interfaces import on_file, seconds

import mne_sleepstage as api
from mne_sleepstage.simulation.respiration import FAULTS

train = partial(api.train, progress=False)
evaluate = partial(api.evaluate, progress=False)


def simulated(
    seed: int, kind: str = "adult", noise: dict[str, float] | None = None
) -> mne.io.BaseRaw:
    """Make a scored recording. Clean simulation is too easy to compare anything, so noise is added."""
    raw, staging, breathing = api.simulate_night(
        3, kind=kind, seed=seed, ahi=35, faults=FAULTS[:-1], return_truth=True
    )
    rng = np.random.default_rng(seed)
    for name, size in (noise or {}).items():
        white = rng.normal(size=raw.n_times)
        waxing = np.repeat(rng.lognormal(0, 0.6, raw.n_times // 1000), 1000)
        coloured = mne.filter.filter_data(
            white, 100, None, 2, method="iir", iir_params={"order": 1, "ftype": "butter"}
        )
        raw[name] = raw.get_data([name]) + size * waxing * (0.3 * white + coloured / coloured.std())
    annotations = staging.to_annotations()
    return raw.set_annotations(
        annotations + breathing.to_annotations() if breathing else annotations
    )


def timed(name: str, bundle: api.Bundle) -> None:
    if bundle.manifest["task"] == "breathing":
        call = on_file(api.apnea, files.edf("apnea", files.BREATHING), bundle)
    else:
        call = on_file(api.stage, files.edf("staging", files.STAGING), bundle)
    print(f"{name}: {seconds(call):.2f} s for 8 h")


def stagers() -> None:
    nights = [
        simulated(seed, noise={"C4-M1": 14e-6, "E1-M2": 20e-6, "Chin": 6e-6}) for seed in range(9)
    ]
    seen, unseen = nights[:4], nights[6:]
    variants = {
        "finetune": ("finetune", {"steps": 40}),
        "forest-hmm": ("forest-hmm", {}),
        **{
            f"stagenet {kind}": ("stagenet", {"architecture": kind, "steps": 300})
            for kind in ("cnn-rnn", "cnn", "rnn")
        },
        "transformer": ("transformer", {"steps": 400}),
        "transformer without masking": ("transformer", {"steps": 400, "masking": False}),
    }
    for name, (method, options) in variants.items():
        bundle = train(seen, method, **options)
        kappas = {"all channels": evaluate(unseen, bundle).kappa}
        if method == "transformer":
            kappas["EEG alone"] = evaluate(unseen, bundle, eog=False, emg=False).kappa
            any_role = api.Bundle(
                bundle.manifest | {"scorable_from": ["eeg", "eog", "emg"]}, bundle.files
            )
            kappas["no EEG"] = evaluate(unseen, any_role, eeg=False).kappa
        print(name, {key: round(value, 3) for key, value in kappas.items()}, flush=True)
        if name in ("stagenet cnn-rnn", "transformer"):
            timed(name, bundle)
    for options in {}, {"pretrain_steps": 300, "unscored": nights[1:6]}:
        bundle = train(seen[:1], "transformer", steps=200, **options)
        print(
            f"transformer from one night, pretrained: {bool(options)}:",
            evaluate(unseen, bundle),
            flush=True,
        )


def real() -> None:
    nights = {
        path.stem: ucddb_night(path.stem) for path in sorted((DATA / "ucddb_eeg").glob("*.npz"))
    }
    raws = {
        name: raw.set_annotations(api.Staging(stages).to_annotations())
        for name, (raw, stages) in nights.items()
    }
    whole = raws.pop("ucddb018")
    found = evaluate(list(raws.values()), train(whole, "forest-hmm"))
    print(f"forest-hmm from ucddb018, on {len(raws)} partial nights: accuracy {found.accuracy:.3f}")
    first, second = whole.copy().crop(0, 411 * 30, include_tmax=False), whole.copy().crop(411 * 30)
    print("halves of ucddb018:", *(api.Staging.from_annotations(half) for half in (first, second)))
    for method in "stagenet", "transformer":
        print(
            f"{method} from the first half, on the second:",
            evaluate(second, train(first, method, steps=300)),
            flush=True,
        )


def apnea() -> None:
    nights = [
        simulated(seed, noise={"Airflow": 0.06, "Thorax": 0.08, "Abdomen": 0.08})
        for seed in range(9)
    ]
    bundle = train(nights[:6], "apnea-two-tier", steps=300)
    averaged = bundle.manifest | {
        "seconds": bundle.manifest["seconds"] | {"detector": None, "typer": None}
    }
    for name, model in {
        "apnea-two-tier": bundle,
        "without meta-learners": api.Bundle(averaged, bundle.files),
        "the rules": "apnea",
    }.items():
        found = evaluate(nights[6:], model, ecg=False)
        print(f"{name}: event F1 {found.f1:.3f}, same type {found.type_agreement:.3f}", flush=True)
    timed("apnea-two-tier", bundle)


def newborn() -> None:
    noise = {
        "Fp1": 40e-6,
        "Fp2": 40e-6,
        "T3": 30e-6,
        "T4": 30e-6,
        "C3": 8e-6,
        "C4": 8e-6,
        "O1": 8e-6,
        "O2": 8e-6,
    }
    infants = [simulated(seed, "neonatal", noise) for seed in range(9)]
    clean = [simulated(seed, "neonatal") for seed in range(5, 9)]
    print("neonatal bundle, without added noise:", evaluate(clean, "neonatal"))
    for name, options in {"selected leads": {}, "all leads": {"max_channels": None}}.items():
        bundle = train(infants[:5], "neonatal-bilstm", steps=300, **options)
        plain = api.Bundle(
            {key: value for key, value in bundle.manifest.items() if key != "fusion"}, bundle.files
        )
        kappas = [round(evaluate(infants[5:], model).kappa, 3) for model in (bundle, plain)]
        print(
            f"neonatal-bilstm, {name} {bundle.manifest['sites']}: with and without the HMM {kappas}",
            flush=True,
        )


def scorers() -> None:
    for cohort in "dodh", "dodo":
        nights = [
            stage_names(codes)
            for codes in np.load(DATA / f"hypnograms/{cohort}_5scorers.npz").values()
        ]
        print(cohort, api.compare_scorers(nights).agg(["mean", "min", "max"]).round(3), sep="\n")


if __name__ == "__main__":
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (stagers, real, apnea, newborn, scorers)}
    for name in sys.argv[1:] or parts:
        parts[name]()
