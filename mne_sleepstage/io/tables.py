"""Write tab-separated tables."""

import re
from pathlib import Path

import pandas as pd

from ..core.files import write_whole

MISSING = "n/a"
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe goes first.
_FORMULA = re.compile(r"""^(?='*\s*[=+\-@"])""")


def _as_text(value: object) -> object:
    return _FORMULA.sub("'", re.sub(r"[\t\r\n]+", " ", value)) if isinstance(value, str) else value


def from_text(value: object) -> object:
    """Take off the apostrophe that `write_table` put before a text."""
    guarded = isinstance(value, str) and value.startswith("'") and _FORMULA.match(value[1:])
    return value[1:] if guarded and isinstance(value, str) else value


def table_text(table: pd.DataFrame) -> str:
    safe = table.rename(columns=_as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_as_text)
    return safe.to_csv(sep="\t", index=False, na_rep=MISSING, lineterminator="\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_whole(path, table_text(table))
