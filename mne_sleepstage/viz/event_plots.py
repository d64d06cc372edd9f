"""Respiratory events over a night."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mne.io import BaseRaw

from ..core.vocabulary import APNEAS, DESATURATION, HYPOPNEA
from ..results.breathing import Breathing
from .signal_plots import draw_traces
from .style import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, finish, panels, time_axis

EVENT_COLOURS = dict(
    zip(
        (*APNEAS, HYPOPNEA, DESATURATION),
        (VERMILION, BLUE, PURPLE, ORANGE, GREEN, SKY),
        strict=True,
    )
)


def draw_events(axes: Axes, breathing: Breathing) -> None:
    events = breathing.events
    kinds = [kind for kind in EVENT_COLOURS if (events["type"] == kind).any()]
    for level, kind in enumerate(kinds):
        spans = events.loc[events["type"] == kind, ["onset", "duration"]].to_numpy()
        axes.broken_barh(spans, (level - 0.35, 0.7), color=EVENT_COLOURS[kind], linewidth=0.3)
    if breathing.minute_proba is not None:
        edges = 60 * np.arange(len(breathing.minute_proba) + 1)
        floor = len(kinds) + 0.4
        heights = floor - 0.8 * np.nan_to_num(breathing.minute_proba)
        axes.stairs(heights, edges, baseline=floor, fill=True, color=GREY)
        kinds.append("P(disturbed)")
    axes.set_yticks(range(len(kinds)), kinds, fontsize=8)
    axes.set_ylim(max(len(kinds), 1) - 0.5, -0.5)


def plot_breathing(breathing: Breathing, *, axes: Axes | None, show: bool) -> Figure:
    (drawn,) = panels(axes, [2.4])
    draw_events(drawn, breathing)
    drawn.set_title(repr(breathing)[13:-1], loc="left", fontsize=9, wrap=True, parse_math=False)
    time_axis(drawn, breathing.start, 0, breathing.findings.seconds)
    return finish(drawn, show=show)


def plot_event(
    breathing: Breathing, raw: BaseRaw, index: int, *, axes: Axes | None, show: bool
) -> Figure:
    events = breathing.events
    if not -len(events) <= index < len(events):
        raise IndexError(
            f"There is no event {index}. Pass the index of one of the {len(events)} rows of events."
        )
    event, roles = events.iloc[index], ("airflow", "thorax", "abdomen", "spo2")
    names = [
        name for role in roles for name in breathing.channels.get(role, []) if name in raw.ch_names
    ]
    if not names:
        raise ValueError(
            f"The Raw has none of the channels {breathing.channels}. Pass the Raw that was scored."
        )
    (drawn,) = panels(axes, [0.8 * len(names) + 0.4])
    tmin, tmax = max(event["onset"] - 40, 0), event["onset"] + event["duration"] + 60
    draw_traces(drawn, raw, [(name,) for name in names], tmin, tmax)
    near = events[(events["onset"] < tmax) & (events["onset"] + events["duration"] > tmin)]
    for onset, length, kind in near[["onset", "duration", "type"]].to_numpy():
        # SpO2 is the last row, and gets the desaturations.
        split = len(names) - 0.5 - ("spo2" in breathing.channels)
        rows = (split, len(names) - 0.4) if kind == DESATURATION else (-0.6, split)
        drawn.fill_betweenx(
            rows, onset, onset + length, color=EVENT_COLOURS[kind], alpha=0.25, linewidth=0
        )
    evidence = {"flow drop": event["flow_drop"], "desaturation": event["desaturation"]}
    facts = [
        f"{event['duration']:.0f} s",
        *(f"{name} {value:.0f} %" for name, value in evidence.items() if np.isfinite(value)),
    ]
    drawn.set_title(f"{event['type']}: {', '.join(facts)}", loc="left", fontsize=10)
    time_axis(drawn, breathing.start, tmin, tmax)
    return finish(drawn, show=show)
