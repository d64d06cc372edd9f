"""Give each channel of a recording its role."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from mne.io import BaseRaw

from ..core.text import words
from .edf import sensor_and_unit
from .labels import OTHER, SOME_EEG, SOME_FLOW, SOME_PRESSURE, role_of_label

#: The roles whose channels hold no electrode's voltage.
SENSOR_ROLES = (
    *("airflow_thermal", "airflow_pressure", "airflow_pap"),
    *("thorax", "abdomen", "spo2", "snore", "position"),
)
ROLES = ("eeg", "eog", "emg_chin", "emg_leg", "ecg", *SENSOR_ROLES, "reference")
#: A name or several; None to find the channels; False to do without.
Pick = str | Sequence[str] | Literal[False] | None

_ROLE_OF_TYPE = {"eog": "eog", "emg": "emg_chin", "ecg": "ecg"}
_ELECTRODE_TYPES = {"eeg", "misc", "bio", "resp", "temperature", *_ROLE_OF_TYPE}
_SPARE_INPUT = re.compile(r"(?:pol |eeg )?(?:x|dc|dif|aux|exg?|erg|gsr|ain?|bip|misc) ?\d*")
_NET_SIZE = 24


def find_channels(raw: BaseRaw) -> dict[str, list[str]]:
    """Find the role of each channel from names, types, units and the rest of the montage.

    No samples are read, and channels in ``info["bads"]`` are listed too.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording.

    Returns
    -------
    dict
        The channels of each role, in the order of the recording: ``eeg``, ``eog``, ``emg_chin``,
        ``emg_leg``, ``ecg``, ``airflow_thermal``, ``airflow_pressure``, ``airflow_pap``,
        ``thorax``, ``abdomen``, ``spo2``, ``snore``, ``position`` and ``reference``.
        A role that no channel has maps to an empty list.
    """
    types = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    roles = {name: role_of_label(name) for name in types if types[name] in _ELECTRODE_TYPES}
    # A net numbers its electrodes E1, E2, ... or A1 ... D32, which are not eyes or mastoids.
    for name in _net_electrodes([name for name in roles if types[name] == "eeg"]):
        roles[name] = "eeg"
    for name, role in roles.items():
        # Readers call everything EEG, so only other types were chosen by somebody.
        if types[name] in _ROLE_OF_TYPE and role in (None, "eeg", SOME_EEG):
            roles[name] = _ROLE_OF_TYPE[types[name]]
        elif role in (None, SOME_FLOW, SOME_PRESSURE):
            roles[name] = _role_of_sensor(raw, name, role)
    _settle_airflow(roles)
    _settle_numbered_chin(roles)
    _settle_unnamed_eeg(raw, roles, types)
    return {role: [name for name in roles if roles[name] == role] for role in ROLES}


def _net_electrodes(names: list[str]) -> list[str]:
    banks = {
        name: match[1]
        for name in names
        if (match := re.fullmatch(r"([a-h]|ch|eeg) ?\d+", words(name)))
    }
    sizes = Counter(banks.values())
    named = sum(role_of_label(name) == "eeg" for name in names if name not in banks)
    return [name for name, bank in banks.items() if sizes[bank] >= _NET_SIZE and named < 3]


def _role_of_sensor(raw: BaseRaw, name: str, role: str | None) -> str | None:
    """Let an EDF's transducer and unit fields speak where the label is vague."""
    sensor, unit = map(words, sensor_and_unit(raw, name))
    if role is None:
        named = role_of_label(sensor)
        return named if named in ROLES and named != "reference" else None
    if role == SOME_FLOW:
        if re.search(r"pap|therapy|device", sensor):
            return "airflow_pap"
        if "therm" in sensor:
            return "airflow_thermal"
        if re.search(r"pres|can+ul", sensor) or re.fullmatch(r"[cm]m ?h2o|[mu]?bar|h?pa", unit):
            return "airflow_pressure"
        if re.fullmatch(r"m?l ?(?:s|sec|m|min|pm)", unit):
            return "airflow_pap"
    return role


def _settle_airflow(roles: dict[str, str | None]) -> None:
    present = set(roles.values())
    on_pap = "airflow_pap" in present or any(re.search(r"leak|mask", words(n)) for n in roles)
    diagnostic = bool(present & {"airflow_thermal", "airflow_pressure"})
    for name, role in roles.items():
        if role == SOME_PRESSURE:
            roles[name] = OTHER if on_pap else "airflow_pressure"
        elif role == SOME_FLOW and on_pap and not diagnostic and "airflow_pap" not in present:
            roles[name] = "airflow_pap"
        elif role == SOME_FLOW:  # beside a thermistor, it is the other sensor
            roles[name] = "airflow_pressure" if "airflow_thermal" in present else "airflow_thermal"


def _settle_numbered_chin(roles: dict[str, str | None]) -> None:
    """Some recorders call the three chin electrodes 1, 2 and F."""
    if any(re.fullmatch(r"[12] f", words(name)) for name in roles):
        roles.update({n: "emg_chin" for n in roles if re.fullmatch(r"[12f]( [12f])?", words(n))})


def _settle_unnamed_eeg(raw: BaseRaw, roles: dict[str, str | None], types: dict[str, str]) -> None:
    """Where no label names an electrode, fall back on ``EEG`` in a label, then on the type."""
    vague = [name for name, role in roles.items() if role == SOME_EEG]
    if "eeg" in roles.values():
        vague = [name for name in vague if re.fullmatch(r"eeg( ?\d| sec| [lr])?", words(name))]
    elif not vague:
        typed_by_hand = bool(set(types.values()) & set(_ROLE_OF_TYPE))
        nothing_else = not set(roles.values()) & set(ROLES)
        vague = [
            name
            for name, channel in zip(raw.ch_names, raw.info["chs"], strict=True)
            if types[name] == "eeg"
            and roles[name] is None
            and not _SPARE_INPUT.fullmatch(words(name))
            and (typed_by_hand or nothing_else or np.nan_to_num(channel["loc"][:3]).any())
        ]
    roles.update(dict.fromkeys(vague, "eeg"))


def listed(raw: BaseRaw) -> str:
    """List a recording's channels for an error message."""
    names = [repr(name) + " (marked bad)" * (name in raw.info["bads"]) for name in raw.ch_names]
    return ", ".join(names[:60]) + f" and {len(names) - 60} more" * (len(names) > 60)


def picked_names(pick: Pick, argument: str) -> list[str]:
    """Turn a channel argument that is not None into a list of names."""
    names = [pick] if isinstance(pick, str) else [] if pick is False else pick
    if not isinstance(names, Sequence | np.ndarray) or not all(isinstance(n, str) for n in names):
        raise TypeError(
            f"{argument}={pick!r} is not a channel. Pass a name, a list of names, None or False."
        )
    return list(dict.fromkeys(map(str, names)))


def unknown_channel(raw: BaseRaw, name: str, argument: str) -> ValueError:
    return ValueError(
        f"{argument}={name!r} is not a channel of this recording. Pass one of: {listed(raw)}."
    )
