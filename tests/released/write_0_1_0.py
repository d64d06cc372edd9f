"""Write the files in this folder's `0.1.0`. Run it with release 0.1.0 (commit a2b52fe) installed.

The recordings are simulated. `expected.json` holds what that release read back from each file.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import mne_sleepstage as ms

assert ms.__version__ == "0.1.0"
OUT = Path(__file__).parent / "0.1.0"
shutil.rmtree(OUT, ignore_errors=True)
OUT.mkdir()
expected = {}


def night():
    return ms.simulate_night(0.75, seed=3, ahi=30, faults=["position"], return_truth=True)


def keep(name, raw):
    raw.annotations.save(OUT / f"{name}-annot.fif")
    found = {"first_time": raw.first_time, "n_times": int(raw.n_times)}
    staging, breathing = ms.Staging.from_annotations(raw), ms.Breathing.from_annotations(raw)
    expected[name] = found | {
        "stages": " ".join(staging.stages),
        "edited": np.flatnonzero(staging.edited).tolist(),
        "confidence": float(np.nanmean(staging.confidence)),
        "models": [staging.model, breathing.model],
        "breathing": breathing.statistics(),
        "events_in_wake": len(breathing.events_in_wake),
    }


def first(raw, text):
    return np.argmax(raw.annotations.description == text)


raw, stages, events = night()
raw.sleep.apnea()
keep("scored", raw)
keep("cropped", raw.copy().crop(0, 2100, include_tmax=False))

raw.annotations.description[first(raw, "Sleep stage N2")] = "Sleep stage R"
raw.annotations.description[first(raw, "Hypopnea")] = "Central apnea"
raw.annotations.append(2400, 60, "Sleep stage N1")
keep("corrected", raw)

source = OUT / "bids/sub-01/eeg/sub-01_task-sleep_eeg.edf"
source.parent.mkdir(parents=True)
source.touch()
raw.sleep.to_bids(source, OUT / "derivatives")
shutil.rmtree(OUT / "bids")

raw.sleep.stage()
raw.sleep.apnea()
keep("scored_again", raw)

raw = night()[0].set_annotations(stages.to_annotations() + events.to_annotations())
raw.sleep.stage()
raw.sleep.apnea()
keep("beside_a_scorer", raw)

raw = night()[0]
raw.sleep.apnea()
raw.set_annotations(
    raw.annotations + raw.copy().set_annotations(stages.to_annotations()).annotations
)
keep("scorer_added_later", raw)

raw = ms.simulate_night(1.5, seed=3, ahi=30).crop(100)
raw.sleep.stage()
raw.sleep.apnea(airflow=False)
keep("without_airflow", raw)

raw = night()[0].set_annotations(stages.to_annotations())
bundle = ms.train([raw], "forest-hmm", n_trees=3, n_features=8, progress=False)
bundle.save(OUT / "forest.zip")
expected["forest"] = " ".join(ms.stage(raw, bundle, annotate=False).stages)

(OUT / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
