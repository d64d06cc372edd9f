"""Respiratory events, and the airflow, effort, SpO2 and heartbeats that go with them."""

import numpy as np
import pandas as pd
from scipy import ndimage

from ..core.intervals import fill
from ..core.stages import EPOCH_SECONDS
from ..core.vocabulary import APNEAS, HYPOPNEA
from .synthesis import add_waves, bump, wander

#: The rate at which breathing is simulated, in Hz.
RATE = 25
FAULTS = ("drift", "noise", "clipping", "inverted belt", "position", "dropouts")

_TYPES = {APNEAS[0]: 0.35, APNEAS[1]: 0.12, APNEAS[2]: 0.08, HYPOPNEA: 0.45}


def draw_events(rng: np.random.Generator, stages: np.ndarray, ahi: float) -> pd.DataFrame:
    """Place `ahi` events per hour of sleep, in runs, each in a slot of its own."""
    slot = min(55.0, 3400 / max(ahi, 1))
    starts = np.arange(60, len(stages) * EPOCH_SECONDS - slot - 60, slot)
    asleep = stages != "W"
    starts = starts[
        np.all([asleep[((starts + t) // EPOCH_SECONDS).astype(int)] for t in (0, slot / 2)], 0)
    ]
    count = min(round(ahi * asleep.sum() * EPOCH_SECONDS / 3600), len(starts))
    liking = wander(rng, len(starts), 12) + rng.normal(0, 0.4, len(starts))
    starts = np.sort(starts[np.argsort(-liking)[:count]])
    kinds = rng.choice(list(_TYPES), count, p=list(_TYPES.values()))
    durations = rng.uniform(np.where(kinds == APNEAS[2], 18, 12), max(slot - 20, 19))
    apnea = kinds != HYPOPNEA
    return pd.DataFrame(
        {
            "onset": (starts + rng.uniform(0, 4, count)).round(1),
            "duration": durations.round(1),
            "type": kinds,
            "flow_drop": np.where(apnea, rng.uniform(94, 99, count), rng.uniform(42, 65, count)),
            "desaturation": rng.uniform(4, 6, count) + apnea * durations / 8,
        }
    )


def breathing_signals(
    rng: np.random.Generator, events: pd.DataFrame, seconds: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Make airflow, belts and SpO2 at `RATE`, and the times of the heartbeats."""
    size = seconds * RATE
    times = np.arange(size) / RATE
    flow, effort, paradox = np.ones(size), np.ones(size), np.zeros(size)
    desaturation, surge = np.zeros(size), np.zeros(size)
    lag = rng.uniform(12, 25)

    def add(signal: np.ndarray, knots: list[float], values: list[float]) -> None:
        part = slice(int(knots[0] * RATE), int(knots[-1] * RATE))
        signal[part] += np.interp(times[part], knots, values)

    for onset, length, kind, drop, fall in events.itertuples(index=False):
        end, during = onset + length, slice(int(onset * RATE), int((onset + length) * RATE))
        progress = (times[during] - onset) / length
        flow[during] = 1 - drop / 100
        struggling = progress >= {APNEAS[1]: 1, APNEAS[2]: rng.uniform(0.4, 0.6)}.get(kind, 0)
        effort[during] = np.where(struggling, rng.uniform(0.4, 0.7) + 0.3 * progress, 0.03)
        # Chest and belly move against each other so far that their sum follows the flow.
        paradox[during] = (
            struggling * np.arccos((flow[during] / effort[during]).clip(max=1)) * 2 / np.pi
        )
        for signal in flow, effort:
            add(signal, [end, end + 12], [rng.uniform(0.2, 0.6), 0])
        add(desaturation, [onset + lag, end + lag, end + lag + 11], [0, fall, 0])
        add(surge, [onset, end, end + 5, end + 16], [0, -0.06, 0.16, 0])

    rate = rng.uniform(0.21, 0.3) * np.exp(0.06 * wander(rng, size, 20 * RATE))
    phase = 2 * np.pi * np.cumsum(rate) / RATE
    depth = np.exp(0.06 * wander(rng, size, 5 * RATE) + 0.06 * wander(rng, size, 300 * RATE))
    flow, effort, paradox = (ndimage.uniform_filter1d(one, RATE) for one in (flow, effort, paradox))
    signals = {
        "Airflow": depth * flow * (np.sin(phase) + 0.12 * np.sin(2 * phase)),
        "Thorax": -depth * effort * np.cos(phase - np.pi * paradox),
        "Abdomen": -depth * effort * np.cos(phase + 0.15),
    }
    for signal in signals.values():
        signal += rng.normal(0, 0.015, size)
    spo2 = rng.uniform(95.5, 97.5) + 0.3 * wander(rng, size, 200 * RATE) - desaturation
    signals["SpO2"] = np.repeat(spo2[::RATE].round().clip(max=100), RATE)
    pulse = surge + 0.03 * flow * np.sin(phase) + 0.012 * wander(rng, size, 5 * RATE)
    cycles = (
        np.cumsum(rng.uniform(0.95, 1.15) * np.exp(pulse + 0.03 * wander(rng, size, 600 * RATE)))
        / RATE
    )
    return signals, np.interp(np.arange(1, cycles[-1]), cycles, times)


def add_faults(
    rng: np.random.Generator, signals: dict[str, np.ndarray], faults: tuple[str, ...]
) -> None:
    """Spoil the signals in place, in some of the ways of `FAULTS`."""
    size = len(signals["Airflow"])
    turns = np.searchsorted(
        np.sort(rng.integers(size, size=size // (3600 * RATE) + 1)), np.arange(size)
    )
    for name in "Airflow", "Thorax", "Abdomen":
        signal = signals[name]
        if "position" in faults:
            signal *= rng.lognormal(0, 0.35, turns[-1] + 1)[turns]
        if "clipping" in faults:
            np.clip(signal, -0.95, 0.95, out=signal)
        if "drift" in faults:
            signal += 0.8 * wander(rng, size, 150 * RATE)
        if "noise" in faults:
            signal += rng.normal(0, 0.07, size)
    if "position" in faults:
        signals["Position"] = rng.integers(1, 5, turns[-1] + 1)[turns].astype(float)
    if "inverted belt" in faults:
        signals["Abdomen"] *= -1
    if "dropouts" in faults:
        for name, longest in ("Airflow", 600), ("SpO2", 90), ("SpO2", 90), ("Thorax", 900):
            start = rng.integers(size // RATE) * RATE
            signals[name][
                fill(np.array([start, start + RATE * rng.integers(longest // 2, longest)]), size)
            ] = 0


def ecg_signal(
    rng: np.random.Generator, beats: np.ndarray, sfreq: float, n_times: int
) -> np.ndarray:
    """Make an ECG in µV."""
    t = np.arange(round(0.6 * sfreq)) / sfreq - 0.2
    wave = 1000 * bump(t, 0, 0.014) - 200 * bump(t, 0.035, 0.014) + 220 * bump(t, 0.25, 0.045)
    ecg = 12 * rng.standard_normal(n_times)
    add_waves(
        ecg, np.round((beats - 0.2) * sfreq).astype(int), wave, rng.normal(1, 0.03, len(beats))
    )
    return ecg
