"""The model card of the apnea bundle."""


def apnea_card(meta_learner: str, results: dict[str, dict[str, float]]) -> dict:
    return {
        "summary": "minutes of disturbed breathing from SpO2, heartbeats or both, by four networks "
        f"(dense, RNN, LSTM, GRU) and {meta_learner}",
        "validation": "Checked minute by minute against expert scoring.",
        "training_data": [
            "HuGCDN2014-OXI: 61 nights of SpO2 and heartbeats.",
            "Heartbeats of Apnea-ECG (70 nights), UCDDB (25) and MIT-BIH SLPDB (16 records).",
        ],
        "credit": [
            "HuGCDN2014-OXI: Juliá-Serdá, Navarro-Esteva and Ravelo-García, "
            "doi:10.17632/cdxs63gdzc.1 (CC BY 4.0).",
            "Apnea-ECG: Penzel et al. 2000. UCDDB: St. Vincent's University Hospital and UCD. "
            "MIT-BIH Polysomnographic Database. All on PhysioNet (ODC-By 1.0).",
        ],
        "scores": {
            what: ", ".join(f"{name} {value:g}" for name, value in found.items())
            for what, found in results.items()
        },
        "limits": [
            "The model finds disturbed minutes, not single events, and cannot tell their type.",
            "With airflow, events come from the AASM rules and not from this model. Those rules were "
            "checked against experts' AHIs and minutes in six adults, but not event by event.",
            "SpO2 was learnt from one laboratory, whose subjects had an AHI under 5 or over 25.",
            "The AHI from heartbeats is a rough estimate: read its interval, which is wide because "
            "laboratories differ, and may be too narrow for another one. It does not hold in "
            "atrial fibrillation or with a pacemaker.",
            "Adults only. Research software, not a medical device.",
        ],
        "licence": "BSD-3-Clause",
    }
