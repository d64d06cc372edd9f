"""The results that a Raw's annotations hold."""

from mne.io import BaseRaw

from ..results.breathing import Breathing
from ..results.staging import Staging
from .event_annotations import read_breathing
from .stage_annotations import read_staging


def results_on(raw: BaseRaw, purpose: str) -> tuple[Staging | None, Breathing | None]:
    """Give this package's results with any corrections, or where it has none, somebody else's."""
    staging = read_staging(raw)
    if staging is None or not staging.model:
        staging = read_staging(raw, "model") or staging
    breathing = read_breathing(raw, "model") or read_breathing(raw)
    if staging is None and breathing is None:
        raise ValueError(
            f"The Raw has no results to {purpose}. Run raw.sleep.stage() or raw.sleep.apnea() first."
        )
    return staging, breathing
