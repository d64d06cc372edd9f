"""Read channels of any Raw, in pieces or whole, without changing it."""

from collections.abc import Iterable

import numpy as np
from mne.io import BaseRaw

from ..core.timeline import Timeline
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


def bad_spans(raw: BaseRaw, channels: Iterable[str]) -> np.ndarray:
    """Give the (start, stop) seconds that ``BAD`` annotations mark for any of `channels`."""
    timeline, wanted = Timeline.from_raw(raw), set(channels)
    bad = [
        row
        for row, (text, names) in enumerate(
            zip(timeline.texts, raw.annotations.ch_names, strict=True)
        )
        if text.lower().startswith("bad") and (not names or wanted & set(names))
    ]
    return timeline.spans[bad]
