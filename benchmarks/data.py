"""Where the real recordings are, and how they become Raws."""

import os
from pathlib import Path

import mne
import numpy as np

from mne_sleepstage.core.stages import ADULT_STAGES

DATA = Path(os.environ.get("MNE_SLEEPSTAGE_DATA") or Path(__file__).parents[2] / "shared/data")


def stage_names(codes: np.ndarray) -> np.ndarray:
    return np.array([*ADULT_STAGES, "?"])[codes]


def as_raw(
    volts: np.ndarray, sfreq: float, names: tuple[str, ...] = ("C3-A2", "C4-A1")
) -> mne.io.BaseRaw:
    """Make a Raw of one EEG lead, or of a row for each."""
    leads = np.array(volts, float, ndmin=2)
    info = mne.create_info(list(names[: len(leads)]), float(sfreq), "eeg")
    return mne.io.RawArray(leads, info, verbose="error")


def ucddb_night(name: str) -> tuple[mne.io.BaseRaw, np.ndarray]:
    """Give a night's central EEG, and its stages with ``?`` where the signal is absent."""
    night = np.load(DATA / "ucddb_eeg" / f"{name}.npz", allow_pickle=False)
    raw = as_raw(night["EEG"] * 1e-6, night["sfreq"])
    return raw, stage_names(np.where(night["present"], night["stages"], -1))


def daytime_wake() -> list[mne.io.BaseRaw]:
    """Give Sleep-EDF's hours of Pz-Oz in which people were up and about."""
    days = map(np.load, sorted((DATA / "sleepedf_daytime_wake").glob("*.npz")))
    return [
        as_raw(day["EEG"] * day["uv_per_count"] * 1e-6, day["sfreq"], ("Pz-Oz",)) for day in days
    ]
