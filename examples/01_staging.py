"""
Sleep staging in one line
=========================

Score a night, read its statistics, and look at the epochs that the model is least sure of.
"""

# %%
# The night is simulated. For a real one from Sleep-EDF, use these lines instead::
#
#     import mne
#     files = mne.datasets.sleep_physionet.age.fetch_data(subjects=[0], recording=[1])
#     raw = mne.io.read_raw_edf(files[0][0])
import mne_sleepstage

raw = mne_sleepstage.simulate_night(seed=0)

# %%
# Importing the package gave every Raw a ``sleep``. This call finds the channels, scores the night,
# and adds one annotation per epoch.
staging = raw.sleep.stage()
staging.plot()

# %%
for name, value in staging.statistics().items():
    print(name, value)

# %%
# The least confident epochs hold most of the errors. ``mark=raw`` flags them for ``raw.plot()``,
# where you can draw another stage over them.
doubtful = staging.uncertain(mark=raw)
print(doubtful[["onset", "stage", "runner_up", "confidence"]].head())

# %%
# Why did the first of them get its stage?
staging.explain(doubtful.index[0]).plot(raw)

# %%
# This line stands for a correction in ``raw.plot()``. ``accept()`` takes it in, and leaves one label
# for each epoch.
onset, stage = doubtful.iloc[0][["onset", "runner_up"]]
raw.annotations.append(raw.first_time + onset, 30, f"Sleep stage {stage}")
print(raw.sleep.accept().staging)
