"""Run feature extractors over the leads of a recording, in blocks and on several threads."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from mne.io import BaseRaw

from ..core.stages import EPOCH_SECONDS
from ..core.threads import n_threads
from ..signals import quality
from ..signals.blocks import FRAME_EPOCHS, MARGIN_SECONDS, Block, bridge_gaps
from ..signals.montage import Lead
from ..signals.reading import Reader, bad_spans

#: Gives one row for each epoch of a block.
Extractor = Callable[[Block], np.ndarray]

_BLOCK_EPOCHS = 16 * FRAME_EPOCHS


@dataclass(frozen=True)
class Measured:
    """One lead over a run of epochs."""

    lead: Lead
    features: dict[Extractor, np.ndarray]
    #: The standard deviation of each epoch in 0.4-30 Hz. All `features` are free of gain.
    microvolts: np.ndarray
    #: Why each epoch cannot be used, or an empty text.
    faults: np.ndarray
    #: What `microvolts` must be multiplied by to undo the correction of an implausible gain.
    excess_gain: float

    @property
    def declared_microvolts(self) -> np.ndarray:
        """The amplitudes as recorded, for where low voltage is a finding and not a wrong gain."""
        return self.microvolts * self.excess_gain

    @property
    def usable(self) -> np.ndarray:
        return self.faults == ""

    def __getitem__(self, epochs: slice | np.ndarray) -> "Measured":
        features = {extractor: rows[epochs] for extractor, rows in self.features.items()}
        return replace(
            self, features=features, microvolts=self.microvolts[epochs], faults=self.faults[epochs]
        )


def measure(
    raw: BaseRaw,
    leads: Sequence[Lead],
    onsets: np.ndarray,
    extractors: Mapping[str, Sequence[Extractor]],
) -> list[Measured]:
    """Apply each role's extractors to its leads, in the consecutive epochs at `onsets`."""
    reader = Reader(raw, [name for lead in leads for name in lead.channels])

    def measure_block(first_epoch: int) -> list[list[np.ndarray]]:
        starts = onsets[first_epoch : first_epoch + _BLOCK_EPOCHS]
        tmin = max(starts[0] - MARGIN_SECONDS, 0)
        data = reader.read(tmin, starts[-1] + EPOCH_SECONDS + MARGIN_SECONDS, np.float32)
        results = []
        for lead in leads:
            sfreq = reader.sfreq(lead.active)
            first = round(starts[0] * sfreq) - round(tmin * sfreq)
            samples = data[lead.active]
            statistics = quality.sample_statistics(samples, sfreq, first, len(starts))
            if lead.reference:
                other, other_rate = data[lead.reference], reader.sfreq(lead.reference)
                if other_rate != sfreq:  # one of the two was changed in memory
                    times = np.arange(len(samples)) * other_rate / sfreq
                    other = np.interp(times, np.arange(len(other)), other)
                samples = np.subtract(samples, bridge_gaps(other), dtype=np.float32)
            block = Block(bridge_gaps(samples), sfreq, first, len(starts))
            with np.errstate(all="ignore"):  # flat epochs, which are set aside later
                rows = [extractor(block) for extractor in extractors[lead.role]]
            results.append([statistics, quality.band_levels(block), block.amplitude, *rows])
        return results

    with ThreadPoolExecutor(n_threads()) as pool:
        blocks = list(pool.map(measure_block, range(0, len(onsets), _BLOCK_EPOCHS)))

    measured = []
    for lead, parts in zip(leads, zip(*blocks, strict=True), strict=True):
        statistics, levels, amplitude, *rows = map(np.concatenate, zip(*parts, strict=True))
        marks = bad_spans(raw, lead.channels)
        faults = quality.epoch_faults(lead.role, statistics, levels, amplitude, onsets, marks)
        microvolts, excess = quality.in_microvolts(lead.role, amplitude, faults == "")
        features = dict(zip(extractors[lead.role], rows, strict=True))
        measured.append(Measured(lead, features, microvolts, faults, excess))
    return measured
