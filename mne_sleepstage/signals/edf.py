"""What MNE knows of an EDF or BDF file but does not offer: native samples, sensors and gaps.

MNE upsamples every channel to the file's highest rate, which is slow, makes SpO2 ring, and is
wrong for part of a file. This is the only module that touches MNE's private attributes.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mne.io import BaseRaw

# Scaling in pieces that fit the CPU's cache is three times faster.
_CACHED_SAMPLES = 2**15


@dataclass(frozen=True)
class _Part:
    """One channel in one of the files behind a Raw."""

    path: Path
    header: dict[str, Any]
    index: int  # among the channels that MNE read
    first: int  # samples of the file that the Raw holds, at the Raw's rate
    stop: int

    @property
    def signal(self) -> int:
        return int(self.header["sel"][self.index])

    @property
    def slowdown(self) -> float:
        return float(self.header["max_samp"] / self.header["n_samps"][self.signal])

    def read(self, start: int, stop: int, dtype: type = float) -> np.ndarray:
        """Read native samples, counted from the file's first, scaled as MNE scales them."""
        header, size = self.header, int(self.header["n_samps"][self.signal])
        first_record = start // size
        data = _signal_bytes(self.path, header, self.signal, first_record, -(-stop // size))
        if header["dtype_byte"] == 3:
            padded = np.pad(data.reshape(-1, 3), ((0, 0), (1, 0)))
            digital = padded.view("<i4").ravel() >> 8
        else:
            digital = data.view("<i2").ravel()
        digital, unit = (
            digital[start - first_record * size :][: stop - start],
            header["units"][self.index],
        )
        gain, offset = header["cal"][self.index] * unit, header["offsets"][self.index] * unit
        scaled: np.ndarray = np.empty(len(digital), dtype)
        for done in range(0, len(digital), _CACHED_SAMPLES):
            piece = digital[done : done + _CACHED_SAMPLES].astype(float)
            piece *= gain
            piece += offset
            scaled[done : done + _CACHED_SAMPLES] = piece
        return scaled


def _signal_bytes(
    path: Path, header: dict[str, Any], signal: int, first_record: int, stop_record: int
) -> np.ndarray:
    """Copy one signal's bytes out of some records, mapping only a few megabytes at a time."""
    edges = np.r_[0, np.cumsum(header["n_samps"])] * header["dtype_byte"]
    width, step = int(edges[-1]), max(2**24 // int(edges[-1]), 1)
    data = np.empty((stop_record - first_record, edges[signal + 1] - edges[signal]), np.uint8)
    for done in range(0, len(data), step):
        offset = header["data_offset"] + (first_record + done) * width
        records = np.memmap(path, np.uint8, "r", offset, (min(step, len(data) - done), width))
        data[done : done + step] = records[:, edges[signal] : edges[signal + 1]]
    return data


def _parts(raw: BaseRaw, name: str) -> list[_Part]:
    """Trace a channel to its EDF or BDF files. The list is empty if it has none."""
    position, parts = raw.ch_names.index(name), []
    sources = zip(raw._raw_extras, raw._read_picks, raw._first_samps, raw._last_samps, strict=False)
    for path, (header, picks, first, last) in zip(raw.filenames, sources, strict=False):
        if not isinstance(header, dict) or header.get("subtype") not in ("edf", "bdf"):
            return []
        if position >= len(picks) or picks[position] >= len(header["sel"]):
            return []  # added after reading
        if path is None or not Path(path).is_file():
            return []
        parts.append(_Part(Path(path), header, int(picks[position]), int(first), int(last) + 1))
    return parts


def _file_rate(header: dict[str, Any]) -> float:
    return float(header["max_samp"] * header["record_length"][1] / header["record_length"][0])


class NativeChannel:
    """A channel read from its files at the rate at which it was recorded."""

    def __init__(self, parts: list[_Part], raw_rate: float) -> None:
        slowdown = parts[0].slowdown
        lengths = np.cumsum([0] + [part.stop - part.first for part in parts])
        self._parts = parts
        self._edges = np.round(lengths / slowdown).astype(int)
        self._firsts = [
            min(round(part.first / slowdown), round(part.header["nsamples"] / slowdown) - size)
            for part, size in zip(parts, np.diff(self._edges), strict=True)
        ]
        self.sfreq = raw_rate / slowdown
        self.n_times = int(self._edges[-1])

    def read(self, start: int, stop: int, dtype: type) -> np.ndarray:
        """Read samples, counted from the one nearest to the Raw's first."""
        pieces = [
            part.read(max(first + max(start - low, 0), 0), first + min(stop, high) - low, dtype)
            for part, first, low, high in zip(
                self._parts, self._firsts, self._edges[:-1], self._edges[1:], strict=True
            )
            if low < stop and start < high
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, dtype), *pieces])


def native_channel(raw: BaseRaw, name: str) -> NativeChannel | None:
    """Open a channel at its native rate, unless the Raw's own samples are the ones to use."""
    parts, sfreq = _parts(raw, name), raw.info["sfreq"]
    if not parts or raw.proj or len({part.slowdown for part in parts}) > 1:
        return None
    if not np.isclose(_file_rate(parts[0].header), sfreq):
        return None  # resampled
    if raw.preload and (parts[0].slowdown == 1 or not _is_as_loaded(raw, name, parts)):
        return None
    return NativeChannel(parts, sfreq)


def _is_as_loaded(raw: BaseRaw, name: str, parts: list[_Part]) -> bool:
    """Tell whether a slow, preloaded channel is still what MNE made of the file."""
    data, done = raw._data[raw.ch_names.index(name)], 0
    for part in parts:
        held, done = data[done : done + part.stop - part.first], done + part.stop - part.first
        native = part.read(0, round(part.header["nsamples"] / part.slowdown))
        tolerance = 1e-6 * np.abs(native).max()
        # Upsampling a whole file keeps the samples at the instants that both rates share.
        step = part.header["max_samp"] // np.gcd(
            part.header["max_samp"], part.header["n_samps"][part.signal]
        )
        shared = np.arange(-(-part.first // step) * step, part.stop, step)
        expected = native[np.round(shared / part.slowdown).astype(int)]
        if np.allclose(held[shared - part.first], expected, rtol=0, atol=tolerance):
            continue
        if not np.allclose(held, _loaded_after_crop(part), rtol=0, atol=tolerance):
            return False
    return True


def _loaded_after_crop(part: _Part) -> np.ndarray:
    """Give what MNE loads for a slow channel of a Raw that was cropped while lazy."""
    from mne.io.edf.edf import _read_segment_file

    data = np.zeros((1, part.stop - part.first))
    arguments = part.first, part.stop, part.header, str(part.path), np.ones((1, 1)), None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the very edge artefacts that we look for
        _read_segment_file(data, np.array([part.index]), 0, *arguments)
    return data[0]


def recorded_rate(raw: BaseRaw, name: str) -> float:
    """Give the lowest rate at which a channel has been sampled, as far as it is known."""
    rates = [_file_rate(part.header) / part.slowdown for part in _parts(raw, name)]
    return min([raw.info["sfreq"], *rates])


def sensor_and_unit(raw: BaseRaw, name: str) -> tuple[str, str]:
    """Read a channel's transducer and unit fields, which MNE drops."""
    for part in _parts(raw, name)[:1]:
        count = len(part.header["n_samps"])
        with part.path.open("rb") as file:
            fields = file.read(256 + 104 * count)[256 + 16 * count :].decode("latin-1")
        sensor, unit = fields[80 * part.signal :][:80], fields[80 * count + 8 * part.signal :][:8]
        return sensor.strip(), unit.strip()
    return "", ""


def gaps(raw: BaseRaw) -> list[tuple[float, float]]:
    """List the pauses of EDF+D files that MNE closed: the time in the Raw, and their length."""
    found, elapsed = [], 0.0
    for part in _parts(raw, raw.ch_names[0]):
        header, sfreq = part.header, raw.info["sfreq"]
        with part.path.open("rb") as file:
            discontinuous = file.read(197)[195:] == b"+D"
        if discontinuous and len(header["tal_idx"]):
            lists = _signal_bytes(part.path, header, header["tal_idx"][0], 0, header["n_records"])
            onsets = np.array([float(row.tobytes().partition(b"\x14")[0]) for row in lists])
            seconds = header["max_samp"] / _file_rate(header)
            pauses = np.diff(onsets) - seconds
            for record in np.flatnonzero(np.abs(pauses) > 0.05):
                if part.first < (record + 1) * seconds * sfreq < part.stop:
                    time = elapsed + (record + 1) * seconds - part.first / sfreq
                    found.append((float(time), float(pauses[record])))
        elapsed += (part.stop - part.first) / sfreq
    return found
