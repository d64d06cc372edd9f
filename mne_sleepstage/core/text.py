"""Compare labels however they are spelled."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=4096)
def words(label: str) -> str:
    """Spell a label as lower-case words without accents or punctuation."""
    plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    return " ".join(re.findall(r"[a-z0-9$]+", plain.lower()))
