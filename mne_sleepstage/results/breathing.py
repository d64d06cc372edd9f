"""The result of scoring breathing."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from mne import Annotations
from mne.io import BaseRaw

from ..core.intervals import runs
from ..core.vocabulary import DISTURBED
from .breathing_indices import breathing_statistics, placed, sleep_stages
from .findings import Findings
from .sleep_statistics import Statistics
from .staging import Staging

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Breathing:
    """Respiratory events, and the indices that rest on them.

    Attributes
    ----------
    events : pandas.DataFrame
        One row per apnea, hypopnea and desaturation that is not wholly in wake: ``onset``,
        ``duration``, ``type`` and the evidence, as described in :doc:`/breathing`.
    ahi : float | None
        Events an hour. `basis` says whether this is an AHI, an REI, an apnea index or an estimate.
        None from SpO2 alone.
    ahi_interval : tuple | None
        The 90 % interval of an AHI that is estimated from heartbeats.
    severity : str | None
        ``"normal"``, ``"mild"``, ``"moderate"`` or ``"severe"``; None without an AHI or REI.
    odi : float | None
        Desaturations of 3 % or more an hour.
    minute_proba : ndarray | None
        The probability of disturbed breathing in each minute from the first sample, NaN where
        there was no signal. None without SpO2 or heartbeats.
    basis : str
        What the index rests on.
    channels : dict
        The channels used for each role.
    model : str | None
        The name of the bundle, or None for somebody else's scoring.
    model_sha256 : str | None
        The hash of the bundle.
    validation : str
        How far this kind of result has been checked against experts.
    """

    def __init__(
        self,
        events: pd.DataFrame,
        findings: Findings,
        staging: Staging | None = None,
        start: datetime | None = None,
    ) -> None:
        stages = sleep_stages(staging, findings)
        events = placed(events, stages, findings)
        awake = (events["stage"] == "W").to_numpy(bool)
        self.events = events[~awake].reset_index(drop=True)
        self.events_in_wake = events[awake].reset_index(drop=True)
        self.findings, self.staging, self.start = findings, staging, start
        self._statistics: dict[str, Any] = breathing_statistics(
            self.events, findings, staging, stages
        )

        def number(key: str) -> float | None:
            return value if np.isfinite(value := self._statistics.get(key, np.nan)) else None

        self.ahi, self.odi = number("ahi"), number("odi_3")
        self.ahi_interval = (
            None if number("ahi_low") is None else (number("ahi_low"), number("ahi_high"))
        )
        self.severity = self._statistics["severity"]
        self.basis = str(self._statistics["basis"])
        proba = findings.minute_proba
        self.minute_proba = None if proba is None else np.array(proba, float)
        self.channels, self.validation = findings.channels, findings.validation
        self.model, self.model_sha256 = findings.model, findings.model_sha256

    def __repr__(self) -> str:
        index = self.odi if self.ahi is None else self.ahi
        value = "no index" if index is None else f"{index:.1f}/h"
        return (
            f"<Breathing | {value}{f', {self.severity}' if self.severity else ''} | {self.basis}>"
        )

    @classmethod
    def from_annotations(
        cls, raw: BaseRaw, *, scorer: Literal["human", "model"] | None = None
    ) -> "Breathing":
        """Read respiratory events from a Raw's annotations, and count them against its staging.

        Parameters
        ----------
        raw : mne.io.Raw
            An annotated recording.
        scorer : "human" | "model" | None
            Whose events to read: only somebody else's, or this package's with any corrections.
            None takes somebody else's scoring if there is one, or else ours.

        Returns
        -------
        Breathing
            The events and their indices, which follow any edits of events and of stages.
        """
        from ..io.event_annotations import read_breathing

        breathing = read_breathing(raw, scorer)
        if breathing is None:
            raise ValueError(
                f"The Raw has no respiratory scoring{f' by a {scorer}' if scorer else ''}. Run "
                "raw.sleep.apnea(), again if the Raw was cropped or joined since, or add "
                "read_hypnogram(path).to_annotations()."
            )
        return breathing

    @property
    def disturbed(self) -> np.ndarray:
        """The (start, stop) seconds of each stretch of minutes that are probably disturbed."""
        proba = np.empty(0) if self.minute_proba is None else self.minute_proba
        return np.minimum(60.0 * runs(proba > 0.5), self.findings.seconds)

    def statistics(self) -> Statistics:
        """Give the indices and the oximetry values, as defined in :doc:`/breathing`."""
        return dict(self._statistics)

    def to_data_frame(self) -> pd.DataFrame:
        """Give `events` in order of time, and without airflow, the disturbed stretches too."""
        if self.findings.flow or not len(self.disturbed):
            return self.events.copy()
        starts, stops = self.disturbed.T
        stretches = pd.DataFrame(
            {"onset": starts, "duration": stops - starts, "type": DISTURBED, "arousal": False}
        )
        rows = self.events.to_dict("records") + stretches.to_dict("records")
        return pd.DataFrame(rows, columns=self.events.columns).sort_values(
            "onset", ignore_index=True
        )

    def to_annotations(self) -> Annotations:
        """Give the events, or without airflow the disturbed stretches, as annotations."""
        from ..io.event_annotations import event_annotations

        return event_annotations(self)

    def plot(self, *, axes: Any = None, show: bool = True) -> "Figure":
        """Plot the events of the night, and the probability of disturbed breathing.

        Parameters
        ----------
        axes : matplotlib.axes.Axes | None
            Where to draw. None makes a figure.
        show : bool
            Whether to show the figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        from ..viz.event_plots import plot_breathing

        return plot_breathing(self, axes=axes, show=show)

    def plot_event(
        self, raw: BaseRaw, index: int, *, axes: Any = None, show: bool = True
    ) -> "Figure":
        """Plot the row `index` of `events` with its traces from `raw`. See `plot` for the rest."""
        from ..viz.event_plots import plot_event

        return plot_event(self, raw, index, axes=axes, show=show)
