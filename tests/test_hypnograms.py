from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mne_sleepstage import Breathing, Staging, read_hypnogram
from mne_sleepstage.io.hypnogram import reader

STAGES = ["W", "N1", "N2", "N2", "N3", "R", "?"]
NSRR = """<?xml version="1.0"?><PSGAnnotation><EpochLength>30</EpochLength><ScoredEvents>
<ScoredEvent><EventType/><EventConcept>Recording Start Time</EventConcept><Start>0</Start><Duration>210</Duration></ScoredEvent>
{}</ScoredEvents></PSGAnnotation>""".format(
    "".join(
        f"<ScoredEvent><EventType>{kind}</EventType><EventConcept>{name}</EventConcept>"
        f"<Start>{start}</Start><Duration>{length}</Duration></ScoredEvent>"
        for kind, name, start, length in [
            ("Respiratory|Respiratory", "Obstructive apnea|Obstructive Apnea", 65, 12.5),
            ("Respiratory|Respiratory", "Unsure|Unsure", 100, 15),
            ("Arousals|Arousals", "Arousal|Arousal ()", 116, 4),
            *(
                ("Stages|Stages", *row)
                for row in [
                    ("Wake|0", 0, 30),
                    ("Stage 1 sleep|1", 30, 30),
                    ("Stage 2 sleep|2", 60, 60),
                ]
            ),
            *(
                ("Stages|Stages", *row)
                for row in [
                    ("Stage 4 sleep|4", 120, 30),
                    ("REM sleep|5", 150, 30),
                    ("Unscored|9", 180, 30),
                ]
            ),
        ]
    )
)
PROFUSION = """<CMPStudyConfig><EpochLength>30</EpochLength><ScoredEvents>{}</ScoredEvents><SleepStages>{}</SleepStages></CMPStudyConfig>""".format(
    "".join(
        f"<ScoredEvent><Name>{name}</Name><Start>{start}</Start><Duration>{length}</Duration></ScoredEvent>"
        for name, start, length in [
            ("Obstructive Apnea", 65, 12.5),
            ("Hypopnea", 100, 15),
            ("Arousal (ASDA)", 116, 4),
        ]
    ),
    "".join(f"<SleepStage>{code}</SleepStage>" for code in "0122459"),
)
REMLOGIC = """RemLogic Event Export
Patient:\tMüller
Recording Date:\t31/12/2020

Events Included:
SLEEP-S0
SLEEP-REM
APNEA-OBSTRUCTIVE

Sleep Stage\tPosition\tTime [hh:mm:ss]\tEvent\tDuration[s]\tLocation
W\tLeft\t23:58:30\tSLEEP-S0\t30\tC3-A2
S1\tLeft\t23:59:00\tSLEEP-S1\t30\tC3-A2
S2\tLeft\t23:59:30\tSLEEP-S2\t30\tC3-A2
S2\tLeft\t23:59:35\tAPNEA-OBSTRUCTIVE\t12.5\tFlow
S2\tLeft\t00:00:00\tSLEEP-S2\t30\tC3-A2
S2\tLeft\t00:00:04\tMCAP-A1\t5\tC3-A2
S2\tLeft\t00:00:10\tHYPOPNEA\t15\tFlow
S2\tLeft\t00:00:26\tAROUSAL\t4\tC3-A2
S4\tLeft\t00:00:30\tSLEEP-S4\t30\tC3-A2
R\tLeft\t00:01:00\tSLEEP-REM\t30\tC3-A2
N/A\tLeft\t00:01:30\tSLEEP-UNSCORED\t30\tC3-A2
"""
DOMINO_HEADER = "Signal ID: SchlafProfil\\profil\nStart Time: 31.12.2020 23:58:30\nUnit: \nSignal Type: Discret\nEvents list: N4,N3,N2,N1,Rem,Wake,Movement\nRate: 30 s\n\n"
DOMINO = DOMINO_HEADER + "".join(
    f"{time},000; {stage}\n"
    for time, stage in zip(
        ["23:58:30", "23:59:00", "23:59:30", "00:00:00", "00:00:30", "00:01:00", "00:01:30"],
        ["Wake", "N1", "N2", "N2", "N4", "Rem", "A"],
        strict=True,
    )
)
DOMINO_EVENTS = DOMINO_HEADER + (
    "23:59:35,000-23:59:47,500; 12,5;Obstruktive Apnoe\n00:00:10,000-00:00:25,000; 15;Hypopnoe\n00:00:26,000-00:00:30,000; 4;Arousal\n"
)


@pytest.fixture
def write(tmp_path):
    def write(text, name="scoring.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "options", "n_epochs", "n_rem"),
    [
        ("SC4001EC-Hypnogram.edf", {}, 2880, 125),
        ("SN001_sleepscoring.edf", {}, 854, 141),
        ("ucddb002_stage.txt", {"scheme": "ucddb"}, 748, 155),
        ("boas/sub-1_task-Sleep_acq-psg_events.tsv", {"scheme": "boas"}, 915, 87),
        ("ds003768_sub-01-sleep-stage.tsv", {"select": {"session": "task-rest_run-1"}}, 20, 0),
    ],
)
def test_real_files(data, name, options, n_epochs, n_rem):
    found = read_hypnogram(data / "formats" / name, **options)
    assert (len(found), (found.stages == "R").sum()) == (n_epochs, n_rem)
    if options:
        with pytest.raises(ValueError, match=f"{next(iter(options))}="):
            read_hypnogram(data / "formats" / name)


def test_lights_and_stage_4_of_real_files(data):
    assert read_hypnogram(data / "formats/SN001_sleepscoring.edf").lights == ((33.43, 25618.74),)
    assert "N4" in read_hypnogram(data / "formats/SC4001EC-Hypnogram.edf", keep_stage_4=True).stages


@pytest.mark.parametrize(
    ("text", "name"),
    [(NSRR, "a.xml"), (PROFUSION, "a.xml"), (REMLOGIC, "a.txt"), (DOMINO, "a.txt")],
    ids=["NSRR", "Profusion", "RemLogic", "Domino"],
)
def test_vendor_formats_with_their_events(write, text, name):
    events = [write(DOMINO_EVENTS, "flow.txt")] * (text is DOMINO)
    found = read_hypnogram(write(text, name, "latin-1"), events=events)
    assert (found.stages.tolist(), found.onsets.tolist()) == (STAGES, list(range(0, 210, 30)))
    rows = zip(found.events.onset, found.events.duration, found.events.description, strict=True)
    assert list(rows) == [
        (65, 12.5, "Obstructive apnea"),
        (100, 15, "Hypopnea"),
        (116, 4, "Arousal"),
    ]


@pytest.mark.parametrize("by_start", [True, False])
def test_clock_times_land_on_the_recordings_clock(write, raw, by_start):
    raw.set_meas_date(datetime(2020, 12, 31, 23, 50, tzinfo=UTC))
    found = read_hypnogram(write(REMLOGIC), start=raw.info["meas_date"] if by_start else None)
    raw.set_annotations(found.to_annotations())
    assert Staging.from_annotations(raw).onsets[0] == 510
    assert Breathing.from_annotations(raw).events["onset"].tolist() == [575, 610]


@settings(max_examples=120)
@given(
    stages=st.lists(st.sampled_from(STAGES[:-1]), min_size=3, max_size=20),
    columns=st.sampled_from(
        ["onset duration stage", "stage onset", "epoch stage", "stage", "start end label"]
    ),
    separator=st.sampled_from(",;\t|"),
    case=st.sampled_from([str, str.upper, str.lower]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Sleep stages of Zoë", "# exported 2020-01-01"]),
    blank=st.booleans(),
)
def test_a_table_reads_the_same_however_it_is_saved(
    write, stages, columns, separator, case, newline, encoding, title, blank
):
    rows = [columns.split()]
    for n, stage in enumerate(stages):
        cells = {
            "onset": 30 * n,
            "start": 30 * n,
            "end": 30 * n + 30,
            "duration": 30,
            "epoch": n + 1,
        }
        rows += [[str(cells.get(name, stage)) for name in rows[0]]] + [[""] * len(rows[0])] * blank
    text = newline.join([title, *(case(separator.join(row)) for row in rows)])
    found = read_hypnogram(write(text, encoding=encoding))
    assert found.stages.tolist() == stages
    np.testing.assert_array_equal(found.onsets, 30 * np.arange(len(stages)))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Wake\nStage 1\nNREM2\nN2\nS3\nREM\nArtefact", {}),
        ("0\n1\n2\n2\n3\n5\n9", {"mapping": {0: "W", 1: "N1", 2: "N2", 3: "N3", 5: "REM", 9: "?"}}),
        ("0 W\n30 N1\n60 N2\n120 N3\n150 R\n180 ?", {}),
        (
            "onset;duration;stage\n0,0;30,0;W\n30,0;30,0;N1\n60,0;60,0;N2\n120;30;N3\n150;30;R\n180;30;?",
            {},
        ),
        ("Time (min),Stage\n0,W\n0.5,1\n1,2\n2,3\n2.5,R\n3,?", {}),
        (
            "onset\tduration\ttrial_type\n0\t30\tW\n30\t30\tN1\n35\t1\tspindle\n60\t60\tN2\n120\t30\tN3\n150\t30\tR\n180\t30\t?",
            {},
        ),
        ("\n".join(np.repeat(STAGES, 30)), {"epoch_seconds": 1}),
    ],
    ids=["words", "codes", "changes", "decimal commas", "minutes", "BIDS", "seconds"],
)
def test_other_layouts(write, text, options):
    assert read_hypnogram(write(text), **options).stages.tolist() == STAGES


def test_epochs_of_20_s_are_kept(write):
    found = read_hypnogram(write("W\nW\nN1\nN2\nN2"), epoch_seconds=20)
    assert (found.epoch_seconds, found.statistics()["total_sleep_time_min"]) == (20, 1)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("stage\nW\n\nN2\nbanana", "a.csv", "line 5.*'banana'"),
        ("banana\nW\nN2", "a.csv", "line 1.*'banana'"),
        ("onset,duration,trial_type\n0,30,W\n30,30,N5\n60,30,R", "a.csv", "line 3.*'N5'"),
        ("onset,stage\n0,W\n30,清醒", "a.csv", "line 3.*清醒"),
        ("onset,stage\n#REF!,W\n30,N1", "a.csv", "line 2.*#REF"),
        ("0\n1\n2\n4", "a.txt", "integer code.*scheme="),
        ("W\n1\n4", "a.txt", "integer code"),
        ("onset,stage\n0,W\nsoon,N1", "a.csv", "line 3.*'soon'"),
        ("onset,duration,stage\n0,60,W\n30,30,N1", "a.csv", "two stages"),
        ("onset,stage_a,stage_b\n0,W,W", "a.csv", "column="),
        ("onset,duration,stage\n0,1e12,W", "a.csv", "limit is 14"),
        ("\n".join(np.repeat(STAGES, 30)), "a.txt", "epoch_seconds=1"),
        ("", "a.csv", "no sleep stages"),
        ('<!DOCTYPE a [<!ENTITY e "0">]><a><SleepStage>&e;</SleepStage></a>', "a.xml", "entities"),
        ("<a><SleepStage>", "a.xml", "well-formed"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_cause(write, text, name, message):
    with pytest.raises(ValueError, match=message):
        read_hypnogram(write(text, name))


def test_an_oversized_file_is_refused(write, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 5)
    with pytest.raises(ValueError, match="limit"):
        read_hypnogram(write("W\nW\nW\nW"))
