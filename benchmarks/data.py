"""Where the real recordings are, and how they become Raws."""

import os
from pathlib import Path

import mne
import numpy as np

from mne_sleepstage.core.stages import ADULT_STAGES

DATA = Path(os.environ.get("MNE_SLEEPSTAGE_DATA") or Path(__file__).parents[2] / "shared/data")


def stage_names(codes: np.ndarray) -> np.ndarray:
    return np.array([*ADULT_STAGES, "?"])[codes]


def ucddb_night(name: str) -> tuple[mne.io.BaseRaw, np.ndarray]:
    """Give a night's central EEG, and its stages with ``?`` where the signal is absent."""
    night = np.load(DATA / "ucddb_eeg" / f"{name}.npz", allow_pickle=False)
    info = mne.create_info(["C3-A2"], float(night["sfreq"]), "eeg")
    raw = mne.io.RawArray(night["EEG"][None] * 1e-6, info, verbose="error")
    return raw, stage_names(np.where(night["present"], night["stages"], -1))
