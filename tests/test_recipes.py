import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np


def test_training_tables_are_rebuilt_from_sleep_edfs_own_files(data, tmp_path):
    shutil.copy(data / "formats/short_psg.edf", tmp_path / "SC4001E0-PSG.edf")
    shutil.copy(data / "formats/SC4001EC-Hypnogram.edf", tmp_path)
    recipe = Path(__file__).parents[1] / "recipes/sleepedf_tables.py"
    subprocess.run([sys.executable, recipe, tmp_path, tmp_path / "tables"], check=True)
    with np.load(tmp_path / "tables/SC4001E0.npz") as table:
        np.testing.assert_allclose(
            table["features"], np.load(data / "checks/short_psg_fpzcz_features.npy"), rtol=1e-6
        )
        assert (table["stages"].tolist(), table["subject"]) == ([0] * 10, "SC400")
