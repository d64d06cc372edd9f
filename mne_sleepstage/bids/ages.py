"""Read a participant's age, in the unit that the dataset gives it in."""

import json
import re
from pathlib import Path

import pandas as pd

from .layout import Source

_DAYS = {"year": 365.25, "month": 365.25 / 12, "week": 7, "day": 1, "hour": 1 / 24}
_NUMBER = r"(\d+(?:[.,]\d+)?)"
# Such as "6", "0,5", "6 years", "18 mo", "10-12" and "89+".
_AGE = re.compile(rf"[<>]?\s*{_NUMBER}(?:\s*(?:[-\u2013]|to)\s*{_NUMBER})?\s*\+?\s*([a-z]*)")


def _days_in(unit: str, path: Path) -> float:
    for name, days in _DAYS.items():
        if name.startswith(unit[:1]):
            return days
    raise ValueError(f"{path} gives ages in {unit!r}. Give them in one of {list(_DAYS)}.")


def participant_days(source: Source) -> float | None:
    """Give the age in days, the middle of a range of ages, or None if there is none."""
    path, sidecar = source.root / "participants.tsv", source.root / "participants.json"
    if not path.exists():
        return None
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, encoding_errors="replace")
    table.columns = table.columns.str.strip().str.lower()
    if "participant_id" not in table:
        raise ValueError(
            f"{path} has no column participant_id, so no age can be read. Save it with tabs between "
            "the columns, and their names in the first line."
        )
    ages = dict(zip(table["participant_id"].str.strip(), table.get("age", ()), strict=False))
    if not (age := _AGE.match(ages.get(source.name.partition("_")[0], "").strip().lower())):
        return None
    columns = json.loads(sidecar.read_bytes()) if sidecar.exists() else {}
    lowest, highest, unit = age.groups()
    about_age: dict[str, str] = next(
        (one for name, one in columns.items() if name.lower() == "age"), {}
    )
    unit = unit or about_age.get("Units", "year").lower()
    middle = sum(float(one.replace(",", ".")) for one in (lowest, highest or lowest)) / 2
    return middle * _days_in(unit, path)
