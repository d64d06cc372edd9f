"""The results of one recording, as one view of it."""

from dataclasses import dataclass, field

from mne.io import BaseRaw

from .definitions import Statistics
from .events import Events
from .provenance import Scorer
from .staging import Staging

Result = Staging | Events


@dataclass(frozen=True, repr=False)
class Study:
    """The stages and events of one recording. All events are counted over these stages.

    Attributes
    ----------
    results : dict
        The result of each task that has one, by the task's name.
    skipped : list of str
        What was not scored, or is not shown, and why.
    """

    results: dict[str, Result]
    skipped: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n  ".join(["<Study", *map(repr, self.results.values())]) + ">"

    @property
    def staging(self) -> Staging | None:
        """The sleep stages."""
        return next((one for one in self.results.values() if isinstance(one, Staging)), None)

    @property
    def events(self) -> dict[str, Events]:
        """The result of each task that finds events."""
        return {name: one for name, one in self.results.items() if isinstance(one, Events)}

    @property
    def breathing(self) -> Events | None:
        """The respiratory events."""
        return self.events.get("breathing")

    @classmethod
    def from_annotations(cls, raw: BaseRaw, *, scorer: Scorer = None) -> "Study":
        """Read all that a Raw's annotations hold.

        Parameters
        ----------
        raw : mne.io.Raw
            An annotated recording.
        scorer : "human" | "model" | "corrected" | None
            Whose scoring to prefer. ``"model"`` and ``"corrected"`` are ours with any corrections,
            and None is a person's. What that scorer has not scored is taken from the other, unless
            ``"human"`` is asked for.

        Returns
        -------
        Study
            The results. Each one's ``provenance`` says whose it is.
        """
        from ..pipeline.recount import read_study

        return read_study(raw, scorer, "count")

    def in_one_view(self) -> "Study":
        """Count all events over this study's stages, where they were counted over others."""
        staging = self.staging
        recounted = {
            name: events.replace(staging=staging)
            for name, events in self.events.items()
            if staging is not None and events.staging is not staging
        }
        return Study(self.results | recounted, self.skipped)

    def statistics(self) -> Statistics:
        """Give the statistics of all results together."""
        return {
            key: value for one in self.results.values() for key, value in one.statistics().items()
        }
