"""
Quiet and active sleep in a newborn
===================================

The ``neonatal`` model has not been validated against expert scoring, so check its states against
the aEEG trend.
"""

# %%
# The recording is simulated. Sleep-EDF holds adults only; open a recording of your own with::
#
#     import mne
#     raw = mne.io.read_raw_edf("newborn.edf")
import mne_sleepstage

raw = mne_sleepstage.simulate_night(4, kind="neonatal", seed=4)

# %%
# The bipolar montage is built from whatever electrodes exist. In quiet sleep, the bursts and pauses
# of tracé alternant widen the aEEG band.
staging = raw.sleep.stage("neonatal")
staging.plot()

# %%
for name, value in staging.statistics().items():
    print(name, value)
