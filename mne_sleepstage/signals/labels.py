"""What a channel's label says by itself."""

import re

from ..core.text import words

MASTOIDS = {"a1": "m1", "a2": "m2", "m1": "m1", "m2": "m2"}
#: Roles that the rest of the montage has to settle.
SOME_FLOW, SOME_PRESSURE, SOME_EEG, OTHER = "flow?", "pressure?", "eeg?", "other"

_SCALP = r"(?:fp|af|ft|fc|tp|cp|po|[ftcpo])(?:z|10|[1-9])h?"
_EYE = r"e[12]|[lr]oc|[lr] ?eog|eog ?[lr12]?"
_COMMON = r"ref\w*|ler|cle|le|ar|avg?|average|car|gnd|g[12]|org"
_ELECTRODES = re.compile(
    rf"({_SCALP}|[am][12]|{_EYE}) ?({_SCALP}|[am][12](?: ?[am][12])?|{_EYE}|{_COMMON})?"
)
_PREFIX = re.compile(r"^(?:(?:eeg|eog|psg|pol|exg|ch) )+|^eeg(?=[a-z]+\d)")
_PAP = (
    r"(?:\b|flow)(?:[abcvx]|bi)?pap|\b(?:[abcvx]|bi)pap|mask|therapy|\bc ?(?:flow|pres)|\b[ie]pap"
)

# The first rule that matches decides. Labels are lower-case words by now.
_RULES = [
    (OTHER, r"\boff\b|\bimp(?:ed|\b)|qual|stat(?:us|\b)|rate\b|\bvol|limit|\bb ?b\b|\bbeat|spare"),
    (OTHER, r"\bsum|\bx ?(?:flow|sum)|rip ?flow|phase|leak|tidal|pleth|\bppg|puls|\bd?hr\b|heart"),
    (OTHER, r"co2|capno|\btemp|batt|\bimu\b|\bacc|gyro|gravity|axis|event|marker|annot|trigger"),
    (
        OTHER,
        r"\$a\d|flatten|index|freq|\brr\b|blood|\b[oe]+soph|\bpes\b|deltoid|\barm\b|masset|\bfds\b",
    ),
    ("airflow_pap", rf"(?=.*(?:flow|flu[sxj]|debit))(?=.*(?:{_PAP}))"),
    (OTHER, _PAP),
    ("ecg", r"e[ck]g"),
    ("spo2", r"s[ap] ?[o0]2|\bo2? ?sat|\bsat(?:ur|\b|o2)|sattig|\boxygen\b|\boximet"),
    ("snore", r"snor|schnarc|ronfl|ronq|russa|snurk|sound|\bmic(?:ro|\b)|audio"),
    ("position", r"pos(?:\b|i[tzc]|tur|ang)|^body$|lage\b"),
    ("thorax", r"\btho(?:r|\b)|thorax|thrx|\bthx|tora[cx]|chest|rib ?cage|brust|\bborst"),
    ("abdomen", r"\babd|abdo|\bad+ome|bauch|\bbuik|belly"),
    ("airflow_thermal", r"th?erm|\bflow ?th\b|\bt ?flow|(?:oro|naso) ?(?:nas|oral|buc)|\boral"),
    ("airflow_pressure", r"can+ul|ptaf|nasal|\bnaf|\bn ?pres|\bp ?flow|(?=.*flow).*(?:pres|druck)"),
    (SOME_PRESSURE, r"^(?:resp )?(?:pres(?:s|sure|sion)?|druck)\b"),
    (SOME_FLOW, r"flow|\bair\b|fluss|\bflu[xj]|debit|^(?:resp(?:iration)?|atmung)(?: ?\d)?$"),
    ("emg_leg", r"leg|\btib|\bplm|\bbein|jambe|gamba|pierna|\b[lr]at ?\d?\b|\b[ds]x ?\d"),
    ("emg_chin", r"chin|ment(?:al|o|\b)|\bsubm|\bmilo|mylo|\bkinn?\b|\bjaw|emg"),
    ("eog", r"eog|eye|\b[lr]oc\b|\b[lr]oc[am][12]|\bauge|\boeil|ocul"),
]
_COMPILED = [(role, re.compile(pattern)) for role, pattern in _RULES]


def electrodes(label: str) -> tuple[str, str | None] | None:
    """Split ``"EEG C4-A1"`` into ``("c4", "m1")``. A common reference gives None as the second."""
    # MNE numbers labels that occur twice.
    text = _PREFIX.sub("", words(re.sub(r"(?<=\w)-\d$", "", label)))
    match = _ELECTRODES.fullmatch(re.sub(r" (?:eeg|eog)$", "", text))
    if not match:
        return None
    active, reference = match.groups()
    if reference and re.fullmatch(_COMMON, reference):
        reference = None
    return MASTOIDS.get(active, active), reference and MASTOIDS.get(reference[:2], reference)


def role_of_label(label: str) -> str | None:
    """Give the role that a label names, `OTHER` for a known signal of no use, else None."""
    text = words(label)
    spaced = words(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{3})(?=[A-Z][a-z]{2})", " ", label))
    for role, pattern in _COMPILED:
        if pattern.search(text) or pattern.search(spaced):
            return role
    if pair := electrodes(label):
        if pair[0] in MASTOIDS:
            return "eeg" if pair[1] and pair[1] not in MASTOIDS else "reference"
        return "eog" if re.fullmatch(_EYE, pair[0]) else "eeg"
    if re.search(r"mastoid|^(?:eeg )?[lr]pa$", text):
        return "reference"
    if re.match(rf"(?:eeg |psg )?{_SCALP}\b", text):
        return "eeg"
    return SOME_EEG if re.search(r"eeg|^(?:hb|headband) ?\d$", text) else None
