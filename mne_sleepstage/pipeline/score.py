"""Score all that a recording allows, as the command line and cohorts do."""

from collections.abc import Mapping
from typing import Any

from mne.io import BaseRaw

from ..bundles.registry import Model, bundle_for, fetch_needs
from ..core.errors import MissingSignal
from ..results.study import Study
from .tasks import TASKS


def prepare_models(models: Mapping[str, Model]) -> None:
    """Fail early on a bad model, and download what any needs."""
    for task, model in models.items():
        fetch_needs(bundle_for(task, model))


def score_study(raw: BaseRaw, models: Mapping[str, Model], options: Mapping[str, Any]) -> Study:
    """Run each task that has a model and its signals, and say what was not run."""
    study = Study({})
    for task in (task for task in TASKS if task.name in models or not task.model):
        own = task.own_options(options)
        try:
            result = task.load("score")(raw, models.get(task.name), study, own)
        except MissingSignal as error:
            if any(own.get(role) for role in task.channels):
                raise
            result = str(error)
        if isinstance(result, str):
            study.skipped.append(f"{task.skipped}: {result}")
        else:
            study.results[task.name] = result
    if not study.results:
        raise ValueError(" ".join(study.skipped) or "Every model is None. Name at least one.")
    return study.in_one_view()
