"""How scoring programs spell stages, respiratory events, arousals and lights."""

import re
from functools import lru_cache

from .stages import NEONATAL_PATTERNS, UNSCORED
from .text import words

#: Goes before our descriptions where somebody else's scoring is on the Raw: auto/, auto2/, ...
BESIDE = re.compile(r"^auto\d*/")
APNEAS = ("Obstructive apnea", "Central apnea", "Mixed apnea", "Apnea")
HYPOPNEA, DESATURATION, AROUSAL = "Hypopnea", "Desaturation", "Arousal"
DISTURBED = "Disturbed breathing"
LIGHTS_OFF, LIGHTS_ON = "Lights off", "Lights on"

_NUMBERED = {"0": "W", "1": "N1", "2": "N2", "3": "N3", "4": "N4"}
#: The meaning of integer codes in some well-known sources.
SCHEMES: dict[str, dict[int, str]] = {
    "aasm": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "R", -1: "?"},
    "yasa": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "R", -1: "?", -2: "?"},
    "boas": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "R", 8: "?", -2: "?"},
    "nsrr": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "N4", 5: "R", 6: "?", 9: "?", 10: "?"},
    "ucddb": {0: "W", 1: "R", 2: "N1", 3: "N2", 4: "N3", 5: "N4", 6: "?", 7: "?", 8: "?"},
    "deltamed": {1: "W", 2: "R", 3: "N1", 4: "N2", 5: "N3"},
    "physip": {0: "N3", 1: "N2", 2: "N1", 3: "R", 4: "W"},
}
_SPELLINGS = {
    "W": "w wk wake awake wach wakefulness",
    "R": "r rem",
    "N3": "sws",
    "QS": "qs quiet",
    "AS": "as active",
    UNSCORED: "uns unscored notscored unscorable unstaged unknown undefined nostage none na nan u "
    "m mt mvt movement movementtime a art artefact artifact artefakt is indeterminate",
    **{pattern: pattern.lower() for pattern in NEONATAL_PATTERNS},
}
_STAGES = {word: stage for stage, spellings in _SPELLINGS.items() for word in spellings.split()}
_FILLER = re.compile(r"sleep|stages?|stadium|schlaf|uncertain")


def _name_part(label: str) -> str:
    """Drop our prefix, EDF's ``@@channel`` and NSRR's ``|code``."""
    return re.split(r"@@|\|", BESIDE.sub("", label))[0]


@lru_cache(maxsize=4096)
def says_stage(label: str) -> bool:
    """Tell whether a label declares itself a sleep stage, as ``Sleep stage X`` does."""
    return bool(re.match(r"(sleep[ _-]?)?stage[ _-]|sleep-s\d", _name_part(label).strip().lower()))


@lru_cache(maxsize=4096)
def stage_of(label: str) -> str | None:
    """Give the stage that a label names, or None. A bare number names none."""
    name = _name_part(label)
    text = words(name)
    core = _FILLER.sub("", text).replace(" ", "")
    if "unscorable" in text or (not core and "?" in name):
        return UNSCORED
    if numbered := re.fullmatch(r"(n|s|nrem|nonrem|nr)?([0-4])", core):
        return _NUMBERED[numbered[2]] if numbered[1] or re.search("sta[gd]", text) else None
    return _STAGES.get(core)


@lru_cache(maxsize=4096)
def event_of(label: str) -> str | None:
    """Give our name for a respiratory event, an arousal or a lights marker, or None."""
    text = words(_name_part(label))
    if lights := re.search(r"(?:lights?|licht) ?(off|out|aus|on|an)\b", text):
        return LIGHTS_ON if lights[1] in ("on", "an") else LIGHTS_OFF
    if re.search(r"hypopn|^hyp [ocm]$", text):
        return HYPOPNEA
    if re.search(r"apn(?:ea|oe)", text):
        types = (r"obstru[ck]t|\bo$", r"[cz]entral|\bc$", r"mixed|gemischt|\bm$", "")
        return next(name for name, kind in zip(APNEAS, types, strict=True) if re.search(kind, text))
    if re.search(r"desat|entsatt", text):
        return DESATURATION
    if "arousal" in text:
        return AROUSAL
    return DISTURBED if text == DISTURBED.lower() else None
