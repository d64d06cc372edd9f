"""
Compare with a scorer, and fine-tune
====================================

Measure how well the model agrees with your lab, and adapt it. Fine-tuning needs the extra
``train``.
"""

# %%
# The nights are simulated, and the simulation's own stages stand in for a scorer. With Sleep-EDF,
# each pair of a recording and its hypnogram can be passed as it is::
#
#     import mne
#     nights = mne.datasets.sleep_physionet.age.fetch_data(subjects=[0, 1, 2], recording=[1])
import mne_sleepstage

nights = []
for seed in range(3):
    raw, scoring, _ = mne_sleepstage.simulate_night(3, seed=seed, return_truth=True)
    nights.append(raw.set_annotations(scoring.to_annotations()))

# %%
agreement = mne_sleepstage.evaluate(nights, "adult", progress=False)
print(agreement)
agreement.plot(night=0)
agreement.plot_confusion()

# %%
# Intervals come from resampling nights, and three are very few.
print(agreement.intervals().head(8))

# %%
# Fine-tuning checks itself on held-out subjects, and keeps the pretrained model if it did not help.
# ``steps`` is low here to keep the tutorial quick.
bundle = mne_sleepstage.train(nights[:2], steps=20, progress=False)
print(mne_sleepstage.evaluate(nights[2:], bundle, progress=False))

# %%
# ``bundle.save("lab.zip")`` writes a file that ``raw.sleep.stage("lab.zip")`` runs without
# TensorFlow.
