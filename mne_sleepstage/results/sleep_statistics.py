"""The values of a sleep report. The manual defines each."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ..core.intervals import covered, merge, runs
from ..core.stages import STATE_OF_PATTERN, UNSCORED
from ..core.timeline import Timeline
from ..core.vocabulary import LIGHTS_OFF, LIGHTS_ON, event_of
from .definitions import Statistics

if TYPE_CHECKING:
    from .staging import Staging

#: Each span of darkness as (lights off, lights on) in seconds; None where a marker is missing.
Lights = tuple[tuple[float | None, float | None], ...]

#: The value of ``counted_from`` where a marker starts the time in bed.
FROM_LIGHTS_OFF = "lights off"
# A newborn's state is taken to have changed once the change has lasted this long.
_SHORTEST_STATE_MIN = 3
# With less of a cycle scored, a period of quiet sleep could hide in the rest.
_CYCLE_SCORED = 0.75


def pair_lights(onsets: Iterable[float], descriptions: Iterable[str]) -> Lights:
    """Pair each lights-off marker with the next lights-on marker."""
    spans: list[tuple[float | None, float | None]] = []
    for onset, name in zip(map(float, onsets), map(event_of, descriptions), strict=True):
        dark = bool(spans) and spans[-1][1] is None
        if name == LIGHTS_OFF and not dark:
            spans.append((onset, None))
        elif name == LIGHTS_ON and (dark or not spans):
            spans[-1:] = [(spans[-1][0] if dark else None, onset)]
    # Lights on before the first lights off is the evening's set-up.
    return tuple(spans[1:] if len(spans) > 1 and spans[0][0] is None else spans)


def lights_on(timeline: Timeline) -> Lights:
    order = np.argsort(timeline.starts, kind="stable")
    return pair_lights(timeline.starts[order], timeline.texts[order])


def in_bed(staging: "Staging") -> np.ndarray:
    """Mark the epochs that lie mostly between lights off and lights on."""
    spans = [(-1 if off is None else off, 1e9 if on is None else on) for off, on in staging.lights]
    onsets, epoch = staging.onsets, staging.epoch_seconds
    dark = covered(np.array(spans, float), onsets, onsets + epoch) >= epoch / 2
    return dark if dark.any() else np.ones(len(staging), bool)


def _first(mask: np.ndarray) -> float:
    return float(np.argmax(mask)) if mask.any() else np.nan


def _percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else np.nan


def sleep_statistics(staging: "Staging") -> Statistics:
    bed = in_bed(staging)
    stages, minutes = staging.stages[bed], staging.epoch_seconds / 60
    if not staging.is_adult:
        return _neonatal_statistics(stages, staging.classes, minutes)
    wake = stages == "W"
    sleep = ~wake & (stages != UNSCORED)
    since_onset, until_waking = np.cumsum(sleep) > 0, np.cumsum(sleep[::-1])[::-1] > 0
    period = since_onset & until_waking
    marked = bool(staging.lights) and not (
        bed.all() and (staging.lights[0][0] or 0) > staging.onsets[-1]
    )
    start = "recording start" if staging.onsets[0] < staging.epoch_seconds else "first scored epoch"
    values = {
        "time_in_bed_min": len(stages) * minutes,
        "total_sleep_time_min": sleep.sum() * minutes,
        "sleep_efficiency_pct": _percent(sleep.sum(), sleep.sum() + wake.sum()),
        "sleep_latency_min": _first(sleep) * minutes,
        "rem_latency_min": (_first(stages == "R") - _first(sleep)) * minutes,
        "waso_min": (wake & since_onset).sum() * minutes if sleep.any() else np.nan,
        "sleep_period_min": period.sum() * minutes,
        "wake_in_sleep_period_min": (wake & period).sum() * minutes,
        "awakenings": len(runs((wake & period)[sleep | wake])),
        "unscored_min": (stages == UNSCORED).sum() * minutes,
    }
    values |= {f"{name}_min": (stages == name).sum() * minutes for name in staging.classes}
    values |= {
        f"{name}_pct": _percent((stages == name).sum(), sleep.sum())
        for name in staging.classes
        if name != "W"
    }
    return {
        **{key: float(value) for key, value in values.items()},
        "counted_from": FROM_LIGHTS_OFF if marked and staging.lights[0][0] is not None else start,
        "counted_to": "lights on"
        if marked and staging.lights[-1][1] is not None
        else "recording end",
    }


def _neonatal_statistics(
    stages: np.ndarray, classes: tuple[str, ...], minutes: float
) -> Statistics:
    def mean_minutes(lengths: np.ndarray) -> float:
        return float(np.mean(lengths) * minutes) if len(lengths) else np.nan

    scored = stages != UNSCORED
    values: Statistics = {
        "recording_min": len(stages) * minutes,
        "unscored_min": float((~scored).sum() * minutes),
    }
    for name in classes:
        # A short artefact does not end a bout.
        bouts = runs((stages == name)[scored])
        values[f"{name}_min"] = float((stages == name).sum() * minutes)
        values[f"{name}_pct"] = float(_percent((stages == name).sum(), scored.sum()))
        values[f"{name}_bouts"] = float(len(bouts))
        values[f"{name}_mean_bout_min"] = mean_minutes(bouts[:, 1] - bouts[:, 0])
    quiet = np.array([STATE_OF_PATTERN.get(stage, stage) == "QS" for stage in stages])
    shortest = _SHORTEST_STATE_MIN / minutes
    starts, stops = merge(runs(quiet), gap=shortest).T
    # A period that is under way when the recording starts has no known onset.
    starts = starts[(stops - starts >= shortest) & (starts > 0)]
    cycles = [b - a for a, b in itertools.pairwise(starts) if scored[a:b].mean() > _CYCLE_SCORED]
    values["cycle_length_min"] = mean_minutes(np.array(cycles))
    return values
