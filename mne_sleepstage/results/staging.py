"""The result of sleep staging."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..core.stages import ADULT_STAGES, EPOCH_SECONDS, RK_STAGES, UNSCORED, classes_of, to_codes
from .sleep_statistics import Lights, Statistics, sleep_statistics

if TYPE_CHECKING:
    import pandas as pd
    import yasa
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..staging.ensemble import Evidence
    from ..staging.explanation import Explanation

# Stands for a field that `__post_init__` derives from the stages.
_DERIVED: Any = None


@dataclass(eq=False, repr=False)
class Staging:
    """Sleep stages on a grid of epochs, from a model or from somebody's scoring.

    Attributes
    ----------
    stages : ndarray of str, shape (n_epochs,)
        One of `classes` for each epoch, or ``"?"``.
    onsets : ndarray, shape (n_epochs,)
        Seconds from the first sample of the Raw.
    classes : tuple of str
        The stages that the scorer tells apart.
    proba : ndarray, shape (n_epochs, n_classes)
        The probability of each class: NaN for ``"?"``, and 0 or 1 where a person scored.
    channels : dict
        The derivations used for each role.
    model : str | None
        The name of the bundle, or None for somebody else's scoring.
    model_sha256 : str | None
        The hash of the bundle.
    validation : str | None
        How far the model has been checked against experts.
    reasons : ndarray of str, shape (n_epochs,)
        Why a model left an epoch unscored; empty for other epochs.
    edited : ndarray of bool, shape (n_epochs,)
        Where a person has overruled the model.
    epoch_seconds : float
        The length of an epoch.
    start : datetime | None
        The clock time at which `onsets` are zero.
    lights : tuple
        The (lights off, lights on) seconds of each time in bed.
    timed_by_clock : bool
        Whether `onsets` count from `start` and not from a known first sample, as in a file that
        gives times of day. `to_annotations` then lets MNE align them by the clock.
    events : mne.Annotations
        Respiratory events, arousals and lights that came with somebody's scoring.
    """

    stages: np.ndarray
    onsets: np.ndarray = _DERIVED
    _: KW_ONLY
    classes: tuple[str, ...] = _DERIVED
    proba: np.ndarray = _DERIVED
    channels: dict[str, list[str]] = field(default_factory=dict)
    model: str | None = None
    model_sha256: str | None = None
    validation: str | None = None
    reasons: np.ndarray = _DERIVED
    edited: np.ndarray = _DERIVED
    epoch_seconds: float = float(EPOCH_SECONDS)
    start: datetime | None = None
    lights: Lights = ()
    timed_by_clock: bool = False
    events: Annotations = field(default_factory=lambda: Annotations([], [], []))
    _evidence: "Evidence | None" = None

    def __post_init__(self) -> None:
        # Wide enough that assigning a longer name to an epoch does not cut it.
        self.stages = np.array([str(stage) for stage in self.stages], "U16")
        count = len(self.stages)
        if self.onsets is None:
            self.onsets = self.epoch_seconds * np.arange(count)
        self.onsets = np.asarray(self.onsets, float)
        if not count or len(self.onsets) != count:
            raise ValueError(
                f"Got {count} stages and {len(self.onsets)} onsets. "
                "Pass at least one stage, and one onset for each."
            )
        self.classes = self.classes or classes_of(self.stages)
        if self.proba is None:
            chosen = self.stages[:, None] == np.array(self.classes)
            self.proba = np.where(chosen.any(1, keepdims=True), chosen, np.nan)
        if self.reasons is None:
            self.reasons = np.full(count, "", object)
        if self.edited is None:
            self.edited = np.zeros(count, bool)

    def __len__(self) -> int:
        return len(self.stages)

    def __repr__(self) -> str:
        counts = [f"{name} {(self.stages == name).sum()}" for name in (*self.classes, UNSCORED)]
        note = f" | {self.validation}" if (self.validation or "").startswith("Not") else ""
        return (
            f"<Staging | {len(self)} epochs by {self.model or 'a scorer'}: "
            f"{', '.join(counts)}{note}>"
        )

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each epoch's stage, NaN for ``"?"``."""
        return self.proba.max(1)

    @classmethod
    def from_annotations(
        cls,
        raw: BaseRaw,
        *,
        scorer: Literal["human", "model"] | None = None,
        mapping: Mapping[str, str | None] | None = None,
    ) -> "Staging":
        """Read the staging from a Raw's annotations.

        Parameters
        ----------
        raw : mne.io.Raw
            An annotated recording.
        scorer : "human" | "model" | None
            Whose stages to read: only somebody else's, or only this package's. None takes
            somebody else's scoring if there is one, or else ours with any corrections made to it.
        mapping : dict | None
            The stage for descriptions that are not understood, such as integer codes. None as a
            value ignores a description.

        Returns
        -------
        Staging
            The stages on the scorer's own grid, with R&K stage 4 merged into N3.
        """
        from ..io.stage_annotations import read_staging

        named = {str(label): stage for label, stage in (mapping or {}).items()}
        staging = read_staging(raw, scorer, named)
        if staging is None:
            seen = sorted(set(map(str, raw.annotations.description)))
            raise ValueError(
                f"The Raw has no sleep stages{f' by a {scorer}' if scorer else ''}; its annotations "
                f"are {seen[:20]}. Run raw.sleep.stage(), add read_hypnogram(path).to_annotations(), "
                "or say what the descriptions mean, as in mapping={'1': 'N1'}."
            )
        return staging.in_aasm_stages()

    def in_aasm_stages(self) -> "Staging":
        """Give a person's R&K scoring with stage 4 merged into N3, and any other as it is."""
        if self.classes != RK_STAGES or self.model:
            return self
        stages = np.where(self.stages == "N4", "N3", self.stages)
        return replace(self, stages=stages, classes=ADULT_STAGES, proba=_DERIVED)

    def statistics(self) -> Statistics:
        """Give the values of a sleep report, as defined in :doc:`/results`."""
        return sleep_statistics(self)

    def uncertain(self, share: float = 0.1, *, mark: BaseRaw | None = None) -> "pd.DataFrame":
        """List the epochs that are most worth a person's look, least confident first.

        Parameters
        ----------
        share : float
            The share of the model's scored epochs to list.
        mark : mne.io.Raw | None
            A Raw to which to add a ``Check stage`` annotation for each, for ``raw.plot()``. They
            replace those of an earlier call.

        Returns
        -------
        pandas.DataFrame
            The rows of `to_data_frame`, indexed by epoch, with the ``runner_up`` stage.
        """
        from ..io.ownership import Mark, replace_own

        if not self.model or not 0 <= share <= 1:
            raise ValueError(
                f"Cannot list the share {share} of stages by {self.model or 'a scorer'}. "
                "Call uncertain() on a model's staging, with a share from 0 to 1."
            )
        table = self.to_data_frame().rename_axis("epoch")
        table.insert(3, "runner_up", np.array(self.classes)[self.proba.argsort(1)[:, -2]])
        table = table[(self.stages != UNSCORED) & ~self.edited]
        table = table.nsmallest(round(share * len(table)), "confidence")
        if mark is not None:
            marks = [Mark(onset, self.epoch_seconds, "Check stage", {}) for onset in table["onset"]]
            replace_own(mark, "review", marks, lambda _: False)
        return table

    def explain(self, epoch: int) -> "Explanation":
        """Show why the model gave an epoch its stage.

        Parameters
        ----------
        epoch : int
            The epoch's index.

        Returns
        -------
        Explanation
            Each expert's vote, what the HMM changed, and which evidence mattered.
        """
        from ..staging.explanation import explain

        if self._evidence is None:
            raise ValueError(
                "Only the result of raw.sleep.stage() can be explained. Score the Raw again."
            )
        if not -len(self) <= epoch < len(self):
            raise IndexError(f"There is no epoch {epoch}. Pass an index from 0 to {len(self) - 1}.")
        if self.stages[epoch] == UNSCORED:
            raise ValueError(
                f"Epoch {epoch} has no stage to explain ({self.reasons[epoch]}). Pass another."
            )
        return explain(self._evidence, epoch % len(self), float(self.onsets[epoch]))

    def plot_transitions(self, *, axes: "Axes | None" = None, show: bool = True) -> "Figure":
        """Plot how often each stage follows each other. See `plot` for the parameters."""
        from ..viz.matrices import plot_transitions

        return plot_transitions(self, axes=axes, show=show)

    def to_data_frame(self) -> "pd.DataFrame":
        """Give one row per epoch: onset, duration, stage, confidence and each probability."""
        import pandas as pd

        columns = {"onset": self.onsets, "duration": self.epoch_seconds, "stage": self.stages}
        proba = {f"p_{name}": self.proba[:, code] for code, name in enumerate(self.classes)}
        return pd.DataFrame({**columns, "confidence": self.confidence, **proba})

    def to_annotations(self) -> Annotations:
        """Give one annotation per epoch, and any `events`, for ``raw.set_annotations``."""
        from ..io.stage_annotations import stage_annotations

        both = stage_annotations(self) + self.events
        origin = self.start if self.timed_by_clock else None
        return Annotations(both.onset, both.duration, both.description, origin, extras=both.extras)

    def to_yasa(self) -> "yasa.Hypnogram":
        """Give a `yasa.Hypnogram` from the first sample on, for YASA's detectors and plots."""
        import pandas as pd
        import yasa

        if not set(self.classes) <= set(RK_STAGES):
            raise ValueError(
                f"YASA knows adult stages only, and these are {', '.join(self.classes)}. "
                "Use to_data_frame() or to_annotations()."
            )
        # YASA's epochs start at the first sample, so any other grid goes over in single seconds.
        offset = self.onsets[0] / self.epoch_seconds
        step = self.epoch_seconds if abs(offset - round(offset)) < 0.01 else 1
        middles = np.arange(step / 2, self.onsets[-1] + self.epoch_seconds, step)
        epochs = np.searchsorted(self.onsets, middles, "right") - 1
        codes = np.where(epochs < 0, -1, to_codes(self.stages, ADULT_STAGES)[epochs])
        complete = self.model and self.classes == ADULT_STAGES and (codes >= 0).all()
        return yasa.Hypnogram(
            np.array([*ADULT_STAGES, "UNS"])[codes].tolist(),
            freq=f"{step:g}s",
            start=self.start and pd.Timestamp(self.start),
            scorer=self.model,
            proba=pd.DataFrame(self.proba[epochs], columns=ADULT_STAGES) if complete else None,
        )

    def plot(self, *, axes: "Axes | None" = None, show: bool = True) -> "Figure":
        """Plot the hypnogram in clock time, over a model's stage probabilities.

        A newborn's states, fresh from `stage`, are drawn under an aEEG trend.

        Parameters
        ----------
        axes : matplotlib.axes.Axes | None
            Where to draw the hypnogram alone. None makes a figure with all panels.
        show : bool
            Whether to show the figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        from ..viz.hypnogram_plots import plot_staging

        return plot_staging(self, axes=axes, show=show)
