"""
Spindles by stage, with YASA
============================

``to_yasa()`` hands the stages to YASA's detectors.
"""

# %%
# The night is simulated. For a real one from Sleep-EDF, use these lines instead, and pick
# ``"EEG Fpz-Cz"`` below::
#
#     import mne
#     files = mne.datasets.sleep_physionet.age.fetch_data(subjects=[0], recording=[1])
#     raw = mne.io.read_raw_edf(files[0][0])
import yasa

import mne_sleepstage

raw = mne_sleepstage.simulate_night(4, seed=2)
staging = raw.sleep.stage()

# %%
eeg = raw.copy().pick("C4-M1").load_data()
spindles = yasa.spindles_detect(eeg, hypno=staging.to_yasa(), include=(2, 3))
print(spindles.summary(grp_stage=True)[["Count", "Density", "Frequency"]])

# %%
spindles.plot_average(hue="Stage")
