"""Calibrate the AHI from heartbeats on cohorts that the networks never saw, and score it."""

import numpy as np
import pandas as pd

from mne_sleepstage.core.rules import ADULT
from mne_sleepstage.results.breathing_estimate import estimate_ahi, supported_severity

# SLPDB states no AHI. Its events are listed by epoch, so that one may be counted twice, which is
# good enough to widen the interval but not to move the line.
_COUNTED_BY_US = "slpdb"


def nightly(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each scored night's disturbed minutes an hour, in sleep where it has stages."""
    rows = rows[rows["ahi"].notna()].fillna({"asleep": 1})
    nights = rows.assign(proba=rows["proba"] * rows["asleep"]).groupby(["cohort", "name"])
    means = nights[["proba", "asleep", "ahi"]].mean().reset_index()
    return means.assign(disturbed=60 * means["proba"] / means["asleep"])


def _line(nights: pd.DataFrame) -> np.ndarray:
    """Regress the root of the AHI on the root of the disturbed minutes, with cohorts alike in say."""
    nights = nights[nights["cohort"] != _COUNTED_BY_US]
    sizes = nights.groupby("cohort")["ahi"].transform("size")
    return np.polyfit(np.sqrt(nights["disturbed"]), np.sqrt(nights["ahi"]), 1, w=sizes**-0.5)


def ahi_calibration(nights: pd.DataFrame) -> dict:
    """Fit the line, and an interval that is wide enough for each cohort by itself."""
    line = _line(nights)
    errors = np.sqrt(nights["ahi"]) - np.polyval(line, np.sqrt(nights["disturbed"]))
    ends = errors.groupby(nights["cohort"]).quantile(np.array([0.05, 0.95]), "nearest")
    interval = np.array([np.floor(100 * ends.min()), np.ceil(100 * ends.max())]) / 100
    return {"line": line.round(4).tolist(), "interval_90": interval.tolist()}


def ahi_scores(nights: pd.DataFrame, calibration: dict) -> dict[str, float]:
    estimate, low, high = np.transpose(
        [
            estimate_ahi(one, calibration["line"], calibration["interval_90"])
            for one in nights["disturbed"]
        ]
    )
    scored = nights["ahi"].to_numpy()
    given = [supported_severity(*ends, ADULT) for ends in zip(low, high, strict=True)]
    found = {
        "nights": len(nights),
        "mean absolute error": np.abs(estimate - scored).mean(),
        "bias": (estimate - scored).mean(),
        "correlation": np.corrcoef(estimate, scored)[0, 1],
        "within the 90 % interval": np.mean((low <= scored) & (scored <= high)),
        "severities given": sum(one is not None for one in given),
        "right": sum(one == ADULT.severity(ahi) for one, ahi in zip(given, scored, strict=True)),
    }
    return {name: round(float(value), 2) for name, value in found.items()}


def cohort_scores(nights: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Score each cohort by the shipped calibration, and by one that has not seen it either."""
    results = {}
    for cohort, own in nights.groupby("cohort"):
        left_out = f"{cohort}, estimated AHI, left out of the networks"
        results[left_out] = ahi_scores(own, ahi_calibration(nights))
        results[f"{left_out} and the calibration"] = ahi_scores(
            own, ahi_calibration(nights.drop(own.index))
        )
    return results
