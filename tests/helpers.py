import subprocess
import sys

import edfio
import mne
import numpy as np

MIXED_RATES = {
    "C4-M1": 100,
    "E1-M2": 50,
    "Chin": 100,
    "Airflow": 25,
    "Thorax": 10,
    "Abdomen": 10,
    "SpO2": 1,
}


def make_raw(channels, sfreq=100.0, types="eeg"):
    return mne.io.RawArray(
        np.array(list(channels.values()), float), mne.create_info(list(channels), sfreq, types)
    )


def changed(raw, function, picks="all"):
    return raw.copy().apply_function(function, picks=picks)


def same(first, second):
    return np.mean(first.stages == second.stages)


def write_edf(path, raw, rates=MIXED_RATES, annotations=None, **fields):
    """Write channels at their own rates, as a PSG system does."""
    signals = []
    for name, rate in rates.items():
        is_volts = raw.get_channel_types([name]) != ["misc"]
        samples = raw.get_data([name])[0, :: int(raw.info["sfreq"] // rate)] * (
            1e6 if is_volts else 1
        )
        signals.append(
            edfio.EdfSignal(samples, rate, label=name, physical_dimension="uV" * is_volts, **fields)
        )
    edfio.Edf(signals, annotations=annotations).write(path)
    return path


def run_python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
