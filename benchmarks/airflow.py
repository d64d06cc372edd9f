"""Event scoring on machine-scored CPAP flow, and on simulated nights beside psgscoring.

Neither is an accuracy claim: no expert scored these events. `breathing.py` has experts' nights.
"""

import warnings

import mne
import numpy as np
import pandas as pd
from data import DATA
from peers import psgscoring_events

from mne_sleepstage import Breathing, apnea, compare, simulate_night
from mne_sleepstage.evaluation.event_agreement import match_events
from mne_sleepstage.results.events import event_spans
from mne_sleepstage.simulation.respiration import FAULTS

NIGHTS = [
    (0, ()),
    (15, ()),
    (80, ()),
    *((30, (fault,)) for fault in FAULTS),
    (5, FAULTS),
    (60, FAULTS),
]


def cpap() -> pd.DataFrame:
    rows = {}
    for path in sorted((DATA / "cpap_flow").glob("*.npz")):
        info = mne.create_info(["CPAP Flow"], 25.0, "misc")
        found = apnea(mne.io.RawArray(np.load(path)["flow"][None], info))
        device = pd.read_csv(path.with_name(f"{path.stem}_events.tsv"), sep="\t")
        device = device[device["label"].astype(str).str.contains("apnea")]
        matched = len(match_events(event_spans(device), event_spans(found.events), 0.2))
        rows[path.stem] = (
            len(device),
            matched,
            len(found.events) - matched,
            found.statistics()["hours"],
        )
    return pd.DataFrame(rows, ["device's apneas", "found", "other apneas", "hours"]).T


def simulated() -> pd.DataFrame:
    nights = {}
    for seed, (ahi, faults) in enumerate(NIGHTS, 100):
        raw, staging, truth = simulate_night(
            4, seed=seed, ahi=ahi, faults=faults, return_truth=True
        )
        raw.pick(["Airflow", "Thorax", "Abdomen", "SpO2"]).set_annotations(staging.to_annotations())
        theirs = psgscoring_events(raw.copy(), list(staging.stages))
        name = f"AHI {ahi}, {'all faults' if faults == FAULTS else ', '.join(faults) or 'clean'}"
        nights[name] = truth, apnea(raw), Breathing(theirs, truth.findings, staging)
    groups = {name: [night] for name, night in nights.items()} | {"all": list(nights.values())}
    rows = {}
    for name, group in groups.items():
        truths, *others = map(list, zip(*group, strict=True))
        found = [compare(truths, other) for other in others]
        rows[name] = [
            getattr(one, key) for key in ("f1", "type_agreement", "ahi_bias") for one in found
        ]
    columns = pd.MultiIndex.from_product(
        [["event F1", "same type", "AHI bias"], ["ours", "psgscoring"]]
    )
    return pd.DataFrame(rows, columns).T


if __name__ == "__main__":
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    table = cpap()
    device, found, other, hours = table.sum()
    print(
        table.round(1),
        f"Found {found / device:.0%}; {other / hours:.2f} other apneas an hour\n",
        sep="\n",
    )
    print(simulated().round(3).to_string())
