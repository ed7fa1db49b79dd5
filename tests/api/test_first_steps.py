"""What a newcomer meets first: the demo. test_manual.py follows the README."""

import subprocess

import h5py
import pytest

from support.product import BINARY, ROOT


@pytest.mark.heavy
def test_the_demo_says_where_its_grids_are(tmp_path):
    folder = tmp_path / "a folder"
    said = subprocess.check_output([ROOT / "scripts" / "demo", BINARY, folder], text=True)
    assert str(folder / "grids.h5") in said
    with h5py.File(folder / "grids.h5") as file:
        assert file["events"][0] == 10000
        assert file["grids"].shape[:2] == (len(file["events"]), 1)
        assert 0 < file["grids"][0].max() <= 1
