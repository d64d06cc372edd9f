"""Self-contained HTML reports of a night and of a cohort."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from mne.io import BaseRaw

from .._version import __version__
from ..bids.columns import describe_statistic
from ..bundles.registry import bundle_names, load_bundle
from ..core.files import PathLike, refuse_overwrite, replacing
from ..core.vocabulary import DESATURATION
from ..features.extraction import Measured
from ..io.results import results_on
from ..results.breathing import Breathing
from ..results.staging import Staging
from ..staging.night import describe_faults
from .overview import draw_night, measure_leads
from .style import BLUE

_NOTICE = f"<p>Made by mne-sleepstage {__version__}: research software, not a medical device.</p>"
_OVERVIEW = (
    "total_sleep_time_min",
    "sleep_efficiency_pct",
    "N3_pct",
    "R_pct",
    "QS_pct",
    "ahi",
    "odi_3",
)


def _html(table: pd.DataFrame) -> str:
    """Make an HTML table, in which all text is escaped."""
    cells = table.astype(object).map(
        lambda v: "n/a" if pd.isna(v) else f"{round(v, 2):g}" if isinstance(v, float) else v
    )
    markup = cells.to_html(
        index=False, border=0, justify="left", classes="table table-sm table-striped"
    )
    return f'<div class="table-responsive">{markup}</div>'


def _statistics(statistics: Mapping[str, Any]) -> str:
    rows = [
        (name, value, describe_statistic(name)["Description"]) for name, value in statistics.items()
    ]
    return _html(pd.DataFrame(rows, columns=["Statistic", "Value", "Meaning"]))


def _signals(leads: list[Measured], breathing: Breathing | None) -> str:
    rows = [
        (one.lead.name, one.lead.role.upper(), 100 * one.usable.mean(), describe_faults(one.faults))
        for one in leads
    ]
    for role, names in (breathing.channels if breathing else {}).items():
        assert breathing is not None
        spans = {"airflow": breathing.findings.flow, "spo2": breathing.findings.oximeter}.get(role)
        share = 100 * np.diff(spans).sum() / breathing.findings.seconds if spans else np.nan
        rows.append((", ".join(names), role, share, ""))
    return _html(
        pd.DataFrame(rows, columns=["Channel", "Role", "Usable (%)", "Epochs that are not"])
    )


def _models(results: list[Staging | Breathing]) -> str:
    parts = []
    for result in results:
        name, packaged = result.model or "Somebody else's scoring", result.model in bundle_names()
        parts.append(
            f"<h5>{escape(name)}</h5><p><strong>{escape(result.validation or '')}</strong></p>"
        )
        if packaged and load_bundle(name).sha256 == result.model_sha256:
            parts.append(
                f'<pre style="white-space: pre-wrap">{escape(load_bundle(name).card())}</pre>'
            )
        elif result.model:
            parts.append(
                f"<p>SHA-256 {escape(str(result.model_sha256))}. Its card is in its bundle.</p>"
            )
    cite = "<p>Please cite MNE-Python (Gramfort et al. 2013), and the works that each card credits.</p>"
    return "".join(parts) + cite + _NOTICE


def _add_figure(page: mne.Report, figure: Figure, title: str, section: str) -> None:
    page.add_figure(figure, title, section=section, tags="sleep", image_format="png", replace=True)
    plt.close(figure)


def _save(page: mne.Report, path: Path) -> None:
    with replacing(path) as partial:
        page.save(partial.with_suffix(".html"), open_browser=False, verbose="error")


def report(
    raw: BaseRaw,
    path: PathLike | mne.Report,
    *,
    title: str = "Sleep report",
    overwrite: bool = False,
) -> mne.Report:
    """Write one self-contained HTML page on the results that a Raw holds.

    It has the statistics, plots, signal quality, channels, and the models with their limits and
    what to cite.

    Parameters
    ----------
    raw : mne.io.Raw
        A recording with stages, events or both in its annotations.
    path : path-like | mne.Report
        The ``.html`` file to write, or a report to add the sections to.
    title : str
        The title of a new page.
    overwrite : bool
        Whether to replace a file that exists.

    Returns
    -------
    mne.Report
        The report.
    """
    if not isinstance(path, mne.Report):
        if Path(path).suffix != ".html":
            raise ValueError(
                f"{path} is not an HTML file. Pass a path that ends in .html, or an mne.Report."
            )
        refuse_overwrite(Path(path), overwrite=overwrite)
    staging, breathing = results_on(raw, "report")
    page = path if isinstance(path, mne.Report) else mne.Report(title=title, verbose="error")
    leads = measure_leads(raw, staging)

    def add_html(markup: str, name: str, section: str) -> None:
        page.add_html(markup, name, section=section, tags="sleep", replace=True)

    results = [result for result in (staging, breathing) if result is not None]
    caveats = [
        result.validation for result in results if (result.validation or "").startswith("Not")
    ]
    if caveats:
        add_html(
            "".join(f'<p class="alert alert-warning">{escape(str(text))}</p>' for text in caveats),
            "Validation",
            "Night",
        )
    _add_figure(
        page, draw_night(raw, staging, breathing, leads, None, show=False), "At a glance", "Night"
    )
    if staging is not None:
        add_html(_statistics(staging.statistics()), "Sleep statistics", "Stages")
        _add_figure(page, staging.plot(show=False), "Hypnogram", "Stages")
        _add_figure(page, staging.plot_transitions(show=False), "Transitions", "Stages")
    if breathing is not None:
        add_html(_statistics(breathing.statistics()), "Breathing statistics", "Breathing")
        events = breathing.events[breathing.events["type"] != DESATURATION]
        if len(events) and any(
            name in raw.ch_names for names in breathing.channels.values() for name in names
        ):
            _add_figure(
                page,
                breathing.plot_event(raw, events["duration"].idxmax(), show=False),
                "The longest event",
                "Breathing",
            )
    add_html(_signals(leads, breathing), "Channels and signal quality", "Methods")
    add_html(_models(results), "Models, limits and citations", "Methods")
    if not isinstance(path, mne.Report):
        _save(page, Path(path))
    return page


def cohort_report(table: pd.DataFrame, path: Path) -> None:
    page = mne.Report(title="Sleep in the cohort", verbose="error")
    shown = [name for name in _OVERVIEW if name in table and table[name].notna().any()]
    if shown:
        figure, axes = plt.subplots(
            1,
            len(shown),
            figsize=(2 * len(shown), 2.2),
            layout="constrained",
            sharey=True,
            squeeze=False,
        )
        for panel, name in zip(axes[0], shown, strict=True):
            panel.hist(table[name].dropna().astype(float), bins=12, color=BLUE)
            panel.set_xlabel(name)
        axes[0, 0].set_ylabel("Recordings")
        _add_figure(page, figure, "Distributions", "Cohort")
    columns = [
        name
        for name in ("recording", "quality_flags", *shown, "index_name", "severity", "validation")
        if name in table
    ]
    page.add_html(_html(table[columns]) + _NOTICE, "Recordings", section="Cohort")
    _save(page, path)
