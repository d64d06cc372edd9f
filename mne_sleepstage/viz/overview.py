"""The night at a glance."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from mne.io import BaseRaw

from ..core.stages import EPOCH_SECONDS
from ..core.timeline import duration, start_time
from ..events.breathing.traces import read_spo2
from ..features.extraction import Measured, measure
from ..features.newborn_markers import aeeg_margins
from ..results.staging import Staging
from ..results.study import Study
from ..signals.channels import find_channels
from ..signals.montage import candidate_leads, is_fast_enough, named_leads
from .event_plots import draw_events
from .hypnogram_plots import draw_hypnogram, title
from .signal_plots import draw_aeeg, draw_spectrogram, spectrum
from .style import GREY, finish, panels, time_axis


def measure_leads(raw: BaseRaw, staging: Staging | None) -> list[Measured]:
    """Measure the leads that a model staged from, as far as the Raw still has them, or else its best EEG."""
    leads = []
    for role, names in (staging.channels if staging else {}).items():
        for name in names:
            try:
                leads += named_leads(raw, role, name)
            except ValueError:
                continue
    leads = (
        leads
        or [
            lead
            for lead in candidate_leads(raw, find_channels(raw))["eeg"]
            if is_fast_enough(raw, lead)
        ][:1]
    )
    onsets = EPOCH_SECONDS * np.arange(duration(raw) // EPOCH_SECONDS)
    extractors = {"eeg": [spectrum, aeeg_margins], "eog": [], "emg": []}
    return measure(raw, leads, onsets, extractors) if leads and len(onsets) else []


def draw_night(
    raw: BaseRaw,
    study: Study,
    leads: list[Measured],
    axes: Any,
    *,
    show: bool,
) -> Figure:
    staging, events = study.staging, list(study.events.values())
    eeg = max(
        (one for one in leads if one.lead.role == "eeg"),
        key=lambda one: one.usable.sum(),
        default=None,
    )
    oximeters = [
        name
        for name in dict.fromkeys(name for one in events for name in one.channels.get("spo2", []))
        if name in raw.ch_names
    ]
    heights = (
        [1.5] * (eeg is not None)
        + [1.5] * (staging is not None)
        + [1.3] * len(events)
        + [1.1] * len(oximeters)
    )
    drawn = panels(axes, heights)
    unused = iter(drawn)
    if eeg is not None:
        newborn = staging is not None and not staging.is_adult
        (draw_aeeg if newborn else draw_spectrogram)(
            next(unused), eeg, EPOCH_SECONDS * np.arange(len(eeg.faults) + 1)
        )
    if staging is not None:
        draw_hypnogram(next(unused), staging)
    for one in events:
        draw_events(next(unused), one)
    whose = [title(staging)] if staging else []
    whose += [f"{name.capitalize()} by {one.provenance}" for name, one in study.events.items()]
    drawn[0].set_title(". ".join(whose), loc="left", fontsize=10, wrap=True, parse_math=False)
    for name, panel in zip(oximeters, unused, strict=True):
        try:
            panel.plot(read_spo2(raw, name), "black", linewidth=0.5)
        except ValueError:
            panel.set_title(
                "SpO2 has been filtered or re-referenced since it was scored", fontsize=9
            )
        panel.axhline(90, color=GREY, linewidth=0.8)
        panel.set_ylabel("SpO2 (%)")
    for panel in drawn:
        time_axis(panel, start_time(raw), 0, duration(raw), label=panel is drawn[-1])
    return finish(drawn[0], show=show)
