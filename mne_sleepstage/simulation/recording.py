"""Simulate a whole recording."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import mne
import numpy as np
from mne.io import RawArray

from ..bundles.registry import load_bundle
from ..core.stages import EPOCH_SECONDS, NEONATAL_PATTERNS
from ..results.breathing import Breathing
from ..results.staging import Staging
from . import respiration
from .adult import adult_hypnogram, adult_signals
from .newborn import newborn_hypnogram, newborn_signals

_START = datetime(2020, 1, 1, 23, tzinfo=UTC)

#: Each channel's MNE type and samples.
Channels = dict[str, tuple[str, np.ndarray]]


def simulate_night(
    hours: float = 8,
    *,
    kind: Literal["adult", "neonatal"] = "adult",
    seed: int | None = None,
    sfreq: float = 100,
    ahi: float = 10,
    faults: Sequence[str] = (),
    return_truth: bool = False,
) -> RawArray | tuple[RawArray, Staging, Breathing | None]:
    """Simulate a sleep study, for tests and tutorials. No accuracy claim can rest on it.

    Parameters
    ----------
    hours : float
        The length of the recording.
    kind : "adult" | "neonatal"
        An adult's EEG, EOG, chin EMG, ECG, airflow, belts and SpO2, or a newborn's nine EEG
        electrodes.
    seed : int | None
        The same seed gives the same recording.
    sfreq : float
        The sampling rate in Hz.
    ahi : float
        An adult's apneas and hypopneas per hour of sleep, up to 90.
    faults : list of str
        What goes wrong with an adult's breathing sensors: any of ``"drift"``, ``"noise"``,
        ``"clipping"``, ``"inverted belt"``, ``"position"`` and ``"dropouts"``.
    return_truth : bool
        Whether to give the stages and events that were simulated, too.

    Returns
    -------
    raw : mne.io.RawArray
        The recording, without annotations.
    staging : Staging
        Only with `return_truth`.
    breathing : Breathing | None
        Only with `return_truth`; None for a newborn.
    """
    if kind not in ("adult", "neonatal"):
        raise ValueError(f"kind={kind!r} is not known. Pass 'adult' or 'neonatal'.")
    if unknown := set(faults) - set(respiration.FAULTS):
        raise ValueError(
            f"faults={sorted(unknown)} are not known. Pass some of {respiration.FAULTS}."
        )
    n_epochs = round(hours * 3600 / EPOCH_SECONDS)
    if n_epochs < 1 or sfreq < 50 or not 0 <= ahi <= 90:
        raise ValueError(
            f"Cannot simulate hours={hours}, sfreq={sfreq}, ahi={ahi}. Pass at least 30 s and 50 Hz, "
            "and an AHI from 0 to 90."
        )
    rng = np.random.default_rng(seed)
    if kind == "adult":
        channels, staging, breathing = _adult(rng, n_epochs, sfreq, ahi, tuple(faults))
    else:
        transitions = load_bundle("neonatal").manifest["experts"][0]["transitions"]
        staging, breathing = (
            Staging(
                newborn_hypnogram(rng, n_epochs, np.array(transitions)),
                classes=NEONATAL_PATTERNS,
                start=_START,
            ),
            None,
        )
        signals = newborn_signals(
            rng, staging.stages, sfreq, round(n_epochs * EPOCH_SECONDS * sfreq)
        )
        channels = {name: ("eeg", samples) for name, samples in signals.items()}

    info = mne.create_info(list(channels), sfreq, [kind for kind, _ in channels.values()])
    info["description"] = "Simulated by mne-sleepstage"
    info.set_meas_date(_START)
    data = np.array([samples for _, samples in channels.values()], float)
    data[[kind != "misc" for kind, _ in channels.values()]] *= 1e-6
    raw = RawArray(data, info, verbose="error")
    return (raw, staging, breathing) if return_truth else raw


def _adult(
    rng: np.random.Generator, n_epochs: int, sfreq: float, ahi: float, faults: tuple[str, ...]
) -> tuple[Channels, Staging, Breathing | None]:
    seconds = n_epochs * EPOCH_SECONDS
    n_times = round(seconds * sfreq)
    stages = adult_hypnogram(rng, n_epochs)
    eeg, eog, emg = adult_signals(rng, stages, sfreq, n_times)
    events = respiration.draw_events(rng, stages, ahi)
    signals, beats = respiration.breathing_signals(rng, events, seconds)
    ecg = respiration.ecg_signal(rng, beats, sfreq, n_times)
    respiration.add_faults(rng, signals, faults)

    channels = {
        "C4-M1": ("eeg", eeg),
        "E1-M2": ("eog", eog),
        "Chin": ("emg", emg),
        "ECG": ("ecg", ecg),
    }
    positions = np.arange(n_times) * (respiration.RATE / sfreq)
    for name, signal in signals.items():
        stepwise = name in ("SpO2", "Position")
        resampled = (
            signal[positions.astype(int)]
            if stepwise
            else np.interp(positions, np.arange(len(signal)), signal)
        )
        channels[name] = ("misc", resampled)
    staging = Staging(stages, start=_START)
    findings = Breathing.annotated_findings(seconds, np.array([[0, seconds]]))
    return channels, staging, Breathing(events, findings, staging, _START)
