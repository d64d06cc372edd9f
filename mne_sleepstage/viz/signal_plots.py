"""Recorded signals: a few traces, and the trends of a whole night."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from mne.io import BaseRaw

from ..features.extraction import Measured
from ..features.newborn_markers import aeeg_margins
from ..signals.blocks import WELCH_FREQS, Block
from ..signals.reading import Reader
from .style import BLUE


def spectrum(block: Block) -> np.ndarray:
    return block.welch


def draw_traces(
    axes: Axes, raw: BaseRaw, leads: Sequence[Sequence[str]], tmin: float, tmax: float
) -> None:
    """Draw each channel, or difference of two, in a row of its own and on its own scale."""
    tmin = max(tmin, 0)
    for row, names in enumerate(leads):
        reader = Reader(raw, names)
        data = reader.read(tmin, tmax)
        samples = data[names[0]] - (data[names[1]] if len(names) > 1 else 0)
        finite = samples[np.isfinite(samples)]
        low, high = np.quantile(finite, (0.002, 0.998)) if len(finite) else (0, 1)
        times = tmin + np.arange(len(samples)) / reader.sfreq(names[0])
        axes.plot(
            times,
            row - 0.85 * (samples - (low + high) / 2) / (high - low or 1),
            "black",
            linewidth=0.6,
        )
    axes.set_yticks(range(len(leads)), ["-".join(names) for names in leads], parse_math=False)
    axes.set_ylim(len(leads) - 0.4, -0.6)


def draw_spectrogram(axes: Axes, lead: Measured, edges: np.ndarray) -> None:
    power = lead.features[spectrum] * lead.microvolts[:, None] ** 2
    decibels = np.where(lead.usable[:, None], 10 * np.log10(power + 1e-12), np.nan)
    low, high = np.quantile(decibels[lead.usable], (0.03, 0.99)) if lead.usable.any() else (0, 1)
    extent = (edges[0], edges[-1], WELCH_FREQS[0], WELCH_FREQS[-1])
    axes.imshow(
        decibels.T, "cividis", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high
    )
    axes.set_ylabel(f"{lead.lead.name} (Hz)", parse_math=False)


def draw_aeeg(axes: Axes, lead: Measured, edges: np.ndarray) -> None:
    """Draw the aEEG band on its usual scale: linear up to 10 µV, and logarithmic above."""
    margins = lead.features[aeeg_margins] * lead.declared_microvolts[:, None]
    lower, upper = np.where((lead.faults == "missing")[:, None], np.nan, margins).T
    axes.fill_between(
        (edges[1:] + edges[:-1]) / 2, lower, upper, color=BLUE, step="mid", linewidth=0
    )
    axes.set_yscale("symlog", linthresh=10)
    axes.set_yticks([0, 5, 10, 25, 50, 100], ["0", "5", "10", "25", "50", "100"])
    axes.set_ylim(0, 150)
    axes.grid(axis="y", linewidth=0.4)
    axes.set_ylabel(f"aEEG {lead.lead.name} (µV)", parse_math=False)
