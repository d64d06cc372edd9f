"""Estimate an AHI from the minutes in which the heartbeats are disturbed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..core.rules import Rules
from .breathing_method import MINUTES
from .findings import WHOLE, Findings, without_totals

if TYPE_CHECKING:
    from .breathing import Breathing

#: The statistics of an estimate. Each is a fact too, after `WHOLE`.
ESTIMATE = ("ahi", "ahi_low", "ahi_high")
#: The fact that an estimate was counted over sleep.
OVER_SLEEP = WHOLE + "sleep"

# The estimate was calibrated on hours of heartbeats, and says little of less than one.
_LEAST_SECONDS = 3600


def estimate_ahi(
    disturbed_per_hour: float, line: Sequence[float], interval: Sequence[float]
) -> list[float]:
    """Turn expected disturbed minutes an hour into an AHI, and the ends of its 90 % interval."""
    root = np.polyval(line, np.sqrt(disturbed_per_hour))
    return (np.maximum(root + np.array([0, *interval]), 0) ** 2).tolist()


def supported_severity(low: float, high: float, rules: Rules) -> str | None:
    """Give the severity that holds from one end of an interval to the other, if there is one."""
    return rules.severity(low) if rules.severity(low) == rules.severity(high) else None


def with_estimate(breathing: "Breathing") -> Findings:
    """Add the estimate to the findings, as facts that outlive the minutes in an export."""
    findings = breathing.findings
    if (proba := findings.series.get("disturbed_by_beats")) is None:
        return findings
    facts = without_totals(findings.facts)
    counted = proba[breathing.counted_seconds(MINUTES) & np.isfinite(proba)]
    if len(counted) >= _LEAST_SECONDS:
        constants = findings.constants
        estimate = estimate_ahi(60 * counted.mean(), constants["line"], constants["interval_90"])
        facts |= {WHOLE + key: f"{one:.2f}" for key, one in zip(ESTIMATE, estimate, strict=True)}
        if breathing.counts_sleep:
            facts[OVER_SLEEP] = "1"
    return replace(findings, facts=facts)
