"""Read channels of any Raw, in pieces or whole, without changing it."""

from collections.abc import Iterable

import numpy as np
from mne.io import BaseRaw

from .edf import native_channel


class Reader:
    """Some channels of a Raw, each at its native rate where that can be had."""

    def __init__(self, raw: BaseRaw, names: Iterable[str]) -> None:
        self._raw = raw
        self._native = {name: native_channel(raw, name) for name in names}

    def sfreq(self, name: str) -> float:
        native = self._native[name]
        return native.sfreq if native else float(self._raw.info["sfreq"])

    def read(self, tmin: float, tmax: float, dtype: type = float) -> dict[str, np.ndarray]:
        """Read the samples from `tmin` up to `tmax` that exist, for every channel."""

        def samples(sfreq: float, n_times: int) -> tuple[int, int]:
            return max(round(tmin * sfreq), 0), min(round(tmax * sfreq), int(n_times))

        data = {
            name: native.read(*samples(native.sfreq, native.n_times), dtype)
            for name, native in self._native.items()
            if native
        }
        others = [name for name in self._native if name not in data]
        if others:
            start, stop = samples(self._raw.info["sfreq"], self._raw.n_times)
            picks = [self._raw.ch_names.index(name) for name in others]
            data.update(
                zip(
                    others,
                    self._raw.get_data(picks, start, stop).astype(dtype, copy=False),
                    strict=True,
                )
            )
        return data


def duration(raw: BaseRaw) -> float:
    """Give the seconds that a Raw spans, to the end of its last sample."""
    return float(raw.n_times / raw.info["sfreq"])


def bad_spans(raw: BaseRaw, channels: Iterable[str]) -> np.ndarray:
    """Give the (start, stop) seconds that ``BAD`` annotations mark for any of `channels`."""
    annotations, wanted = raw.annotations, set(channels)
    bad = [
        index
        for index, description in enumerate(annotations.description)
        if description.lower().startswith("bad")
        and (not annotations.ch_names[index] or wanted & set(annotations.ch_names[index]))
    ]
    starts = annotations.onset[bad] - raw.first_time
    return np.column_stack([starts, starts + annotations.duration[bad]])
