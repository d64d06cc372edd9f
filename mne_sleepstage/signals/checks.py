"""What a recording must satisfy before it is scored."""

from datetime import date
from typing import NamedTuple

import numpy as np
from mne.io import BaseRaw

from ..core.stages import EPOCH_SECONDS
from ..core.timeline import MAX_DAYS, duration
from .edf import gaps

_ANONYMOUS_DATE = date(1985, 1, 1)  # what EDF writers put in place of a date


def scored_span(raw: BaseRaw, tmin: float | None, tmax: float | None) -> tuple[float, float]:
    """Check `raw` and the bounds, and give the seconds at which scoring starts and stops."""
    if not isinstance(raw, BaseRaw):
        raise TypeError(
            f"Expected an MNE Raw, got {type(raw).__name__}. Open the file with mne.io.read_raw."
        )
    end = duration(raw)
    start, stop = 0.0 if tmin is None else tmin, end if tmax is None else min(tmax, end)
    if not 0 <= start < stop:
        raise ValueError(
            f"tmin={tmin} and tmax={tmax} select nothing of this {end:g} s recording. "
            "Pass seconds from its first sample, with 0 <= tmin < tmax."
        )
    if stop - start < EPOCH_SECONDS - 1 / raw.info["sfreq"]:
        raise ValueError(
            f"There are {stop - start:g} s to score, and one epoch needs {EPOCH_SECONDS} s. "
            "Pass a longer recording, or wider tmin and tmax."
        )
    if stop - start > MAX_DAYS * 86400:
        raise ValueError(
            f"The recording lasts {(stop - start) / 86400:.1f} days, and the limit is {MAX_DAYS}. "
            "Check its sampling rate, or score it in parts, cut with raw.copy().crop(tmin, tmax)."
        )
    pauses = [(time, length) for time, length in gaps(raw) if start < time < stop - 0.5]
    if pauses:
        listed = ", ".join(f"{length:g} s at {time:g} s" for time, length in pauses[:5])
        raise ValueError(
            f"This is a discontinuous EDF+D file with {len(pauses)} gap(s) that MNE has closed, so "
            f"later times are wrong: {listed}. Scoring needs continuous time. Score each part by "
            f"itself, such as raw.copy().crop(tmax={pauses[0][0]:g}), or export it as continuous EDF+C."
        )
    return float(start), float(stop)


def continuous_span(raw: BaseRaw, start: float, stop: float) -> tuple[float, float]:
    """Widen a `scored_span` to the recording's ends, or to the nearest gaps of an EDF+D file."""
    pauses = [time for time, _ in gaps(raw)]
    return (
        max([0.0, *(time for time in pauses if time <= start)]),
        min([duration(raw), *(max(time, stop) for time in pauses if time > start)]),
    )


class StatedAge(NamedTuple):
    """An age that is known without a birthday, to carry in ``raw.info["temp"]``."""

    days: int


def age_in_days(raw: BaseRaw) -> int | None:
    """Give the subject's age at the recording, where the Raw shows it."""
    if isinstance(stated := raw.info.get("temp"), StatedAge):
        return stated.days
    birthday = (raw.info["subject_info"] or {}).get("birthday")
    measured = raw.info["meas_date"]
    if not birthday or not measured or measured.date() == _ANONYMOUS_DATE:
        return None
    days = (measured.date() - birthday).days
    return days if 0 <= days < 120 * 365 else None


def refuse_shared_average(raw: BaseRaw, sensors: list[str], *, least_volts: float = 0) -> None:
    """Stop if an average reference has mixed `sensors` with the EEG, and some are that large."""
    if not sensors or not (raw.info["custom_ref_applied"] or raw.proj):
        return
    types = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    averaged = [name for name, kind in types if kind == "eeg" and name not in raw.info["bads"]]
    mixed = [name for name in sensors if name in averaged]
    if not mixed:
        return
    middle = raw.n_times // 2
    data = np.nan_to_num(raw.get_data(averaged, middle, middle + 1000))
    if np.abs(data.sum(0)).max() < 1e-4 * np.abs(data).max() and np.abs(data).max() > least_volts:
        raise ValueError(
            f"An average reference has mixed {mixed} with the EEG, because MNE types every EDF "
            "channel as EEG. That destroyed SpO2, breathing and EEG alike. Score the Raw before "
            "re-referencing, or give those channels the type 'misc' first."
        )
